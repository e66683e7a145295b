"""The registered models, and the functions that build them from a config."""

import keras

from mabsa_tf.backbones.loading import Backbones, load_backbones
from mabsa_tf.configs import ChifnConfig, Config, LgBertConfig, LmfConfig, MultConfig, TfnConfig, register_config
from mabsa_tf.errors import MabsaError
from mabsa_tf.models.baselines import build_lmf_outputs, build_mult_outputs, build_tfn_outputs
from mabsa_tf.models.builder import BuildFunction
from mabsa_tf.models.bundle import ModelBundle, build_functional_models
from mabsa_tf.models.chifn import build_chifn_outputs
from mabsa_tf.models.lg_bert import build_lg_bert_outputs
from mabsa_tf.utils.registry import Registry

_BUILD_FUNCTIONS = Registry[BuildFunction]("model")


def register_model[ConfigType: Config](
    config_class: type[ConfigType], build_outputs: BuildFunction[ConfigType]
) -> None:
    """Register a model, so that `build_model`, `train` and model directories accept its config.

    Args:
        config_class: A subclass of `Config`. The default of its `model` field is the model's name.
        build_outputs: A function that takes the config and a `ModelBuilder`, applies Keras layers to the builder's
            tensors, and returns each `Output` by name.
    """
    _BUILD_FUNCTIONS[register_config(config_class)] = build_outputs


register_model(ChifnConfig, build_chifn_outputs)
register_model(LgBertConfig, build_lg_bert_outputs)
register_model(TfnConfig, build_tfn_outputs)
register_model(LmfConfig, build_lmf_outputs)
register_model(MultConfig, build_mult_outputs)


def build_bundle(config: Config, backbones: Backbones) -> ModelBundle:
    """Build a model without compiling it.

    Args:
        config: The config of a registered model.
        backbones: The backbones, whose `weights` initialize the model and are then released.

    Returns:
        The complete model together with its trainable and frozen parts.
    """
    return build_functional_models(_BUILD_FUNCTIONS[config.model], config, backbones)


def _check_config_type(config: object, expected: type[Config]) -> None:
    if not isinstance(config, expected):
        raise MabsaError(
            f"`config` must be a {expected.__name__}, such as `get_preset` returns. Received: {config!r:.60}."
        )


def build_model(config: Config, cache_features: bool = False) -> keras.Model:
    """Build any registered model on its pretrained backbones. This sets Keras's random seed to `config.seed`.

    Args:
        config: The config, from `get_preset` or a codec.
        cache_features: Whether to return only the trainable part, which takes the cached outputs of the frozen
            backbones in place of token ids and pixels.

    Returns:
        The model, compiled with its losses, optimizer and task metrics, to `fit` on `make_dataset`.
    """
    _check_config_type(config, Config)
    keras.utils.set_random_seed(config.seed)
    bundle = build_bundle(config, load_backbones(config))
    return bundle.compile(bundle.trainable_model if cache_features else bundle.model)


def build_chifn(config: ChifnConfig) -> keras.Model:
    """Build CHIFN on its pretrained backbones.

    Args:
        config: The config of a preset for posts.

    Returns:
        The compiled model, as from `build_model`.
    """
    _check_config_type(config, ChifnConfig)
    return build_model(config)


def build_lg_bert(config: LgBertConfig) -> keras.Model:
    """Build LG-BERT on its pretrained backbone.

    Args:
        config: The config of LG-BERT or of one of its ablations.

    Returns:
        The compiled model, as from `build_model`.
    """
    _check_config_type(config, LgBertConfig)
    return build_model(config)
