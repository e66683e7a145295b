"""A model as frozen submodels and a trainable part, so that the latter can be fitted on cached features."""

import itertools
import string
from dataclasses import dataclass

import keras

from mabsa_tf.backbones.loading import Backbones
from mabsa_tf.configs import Config
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers import AttachMask
from mabsa_tf.layers.base import CompositeLayer, Tensor
from mabsa_tf.models.builder import CUSTOM_FUSION, BuildFunction, FrozenSubmodel, ModelBuilder, Output
from mabsa_tf.models.device import choose_precision
from mabsa_tf.models.metrics import make_metrics
from mabsa_tf.models.optimizer import is_pretrained, make_optimizer

_BUNDLE_ATTRIBUTE = "_mabsa_tf_bundle"


def _has_generated_name(layer: keras.Layer) -> bool:
    """Return whether the layer has a default name such as "dense_3", whose number differs between processes."""
    if isinstance(layer, CompositeLayer):
        return layer.has_generated_name
    name, class_name = (text.replace("_", "").rstrip(string.digits) for text in (layer.name, type(layer).__name__))
    return name == class_name.lower()


def _has_stable_paths(layer: keras.Layer) -> bool:
    if any(map(is_pretrained, layer.weights)):
        return True
    # Any other layer may have sublayers with generated names.
    is_known = isinstance(layer, CompositeLayer) or type(layer) is keras.layers.Dense
    return is_known and layer.name != CUSTOM_FUSION and not _has_generated_name(layer)


@dataclass(eq=False)
class ModelBundle:
    """The two Keras models of one config, which share their trainable layers.

    Attributes:
        config: The config.
        backbones: The backbones' architecture.
        model: The complete model, which takes the codec's tensors.
        trainable_model: The part that takes the outputs of `frozen_submodels`.
        frozen_submodels: The parts whose outputs can be cached.
        losses: The loss of each output, by name.
    """

    config: Config
    backbones: Backbones
    model: keras.Model
    trainable_model: keras.Model
    frozen_submodels: list[FrozenSubmodel]
    losses: dict[str, keras.Loss]

    def __post_init__(self) -> None:
        # Keras saves no attribute of this type, and the garbage collector frees the cycle.
        for model in (self.model, self.trainable_model):
            setattr(model, _BUNDLE_ATTRIBUTE, self)

    @property
    def weights(self) -> dict[str, keras.Variable]:
        """Each weight by a key that is the same in every process: its path, or its index in a user's layer."""
        keys: dict[int, str] = {}
        unnamed_prefixes = (f"unnamed_{index}" for index in itertools.count())
        for layer in self.trainable_model.layers:
            if layer.weights and not _has_stable_paths(layer):
                prefix = next(unnamed_prefixes) if _has_generated_name(layer) else layer.name
                keys |= {id(variable): f"{prefix}/{index}" for index, variable in enumerate(layer.weights)}
        weights = {keys.get(id(variable), variable.path): variable for variable in self.model.weights}
        assert len(weights) == len(self.model.weights), "two weights have the same path"
        return weights

    def compile(self, model: keras.Model, steps: int | None = None, learning_rate_factor: float = 1.0) -> keras.Model:
        """Compile one of the two models with the config's optimizer and the losses.

        Args:
            model: `self.model` or `self.trainable_model`.
            steps: The length of the learning rate schedule. If None, the learning rate is constant and the task's
                metrics are compiled in; `train`, which passes it, computes the metrics from decoded results instead.
            learning_rate_factor: The factor of both of the config's learning rates.

        Returns:
            `model`.
        """
        metrics = make_metrics(self.config) if steps is None else {}
        metrics = {name: output_metrics for name, output_metrics in metrics.items() if name in self.losses}
        # Skipping rows without an image gives shapes that XLA cannot infer.
        use_xla = self.config.xla and (model is self.trainable_model or self.backbones.image is None)
        rates = {
            name: learning_rate_factor * getattr(self.config, name)
            for name in ("learning_rate", "encoder_learning_rate")
        }
        optimizer = make_optimizer(self.config.replace(**rates), steps, model.trainable_weights)
        # With None, Keras would keep the metrics of a previous `compile`.
        model.compile(
            optimizer, self.losses, metrics=metrics if metrics or model.compiled else None, jit_compile=use_xla
        )
        return model


def get_bundle(keras_model: keras.Model) -> ModelBundle | None:
    """Get the bundle that a Keras model belongs to.

    Args:
        keras_model: Any Keras model.

    Returns:
        The bundle of a model from `build_model` or `Model.keras_model`. None for any other model, including one that
        was loaded from a `.keras` file.
    """
    return getattr(keras_model, _BUNDLE_ATTRIBUTE, None)


def _apply_output_layer(name: str, output: Output) -> Tensor:
    if output.mask is None:
        return keras.layers.Identity(name=name, dtype="float32")(output.tensor)
    return AttachMask(name=name, dtype="float32")([output.tensor, output.mask])


def _build_complete_model(builder: ModelBuilder, outputs: dict[str, Tensor]) -> keras.Model:
    submodels = {submodel.model.name: submodel.model for submodel in builder.frozen_submodels}
    templates = {name: tensor for name, tensor in builder.inputs.items() if name not in submodels}
    templates |= {name: tensor for model in submodels.values() for name, tensor in model.input.items()}
    inputs = {name: keras.Input(tensor.shape[1:], dtype=tensor.dtype, name=name) for name, tensor in templates.items()}
    tensors = inputs | {name: model({key: inputs[key] for key in model.input}) for name, model in submodels.items()}
    # `call` reapplies the layers one by one. Nesting the trainable model would hide them from `summary`.
    outputs = keras.Function(builder.inputs, outputs).call({name: tensors[name] for name in builder.inputs})
    return keras.Model(inputs, outputs, name=builder.config.model)


def _assign_initial_weights(bundle: ModelBundle, pretrained_variables: list[keras.Variable]) -> None:
    values = bundle.backbones.weights
    if missing := [variable.path for variable in pretrained_variables if variable.path not in values]:
        raise MabsaError(f"`text_encoder` '{bundle.config.text_encoder}' has no value for the weight {missing[0]}.")
    for key, variable in bundle.weights.items():
        if key not in values:
            continue
        if tuple(values[key].shape) != tuple(variable.shape):
            raise MabsaError(
                f"The initial value of the weight {key} must have shape {tuple(variable.shape)}. "
                f"Received: {tuple(values[key].shape)}."
            )
        variable.assign(values[key])


def build_functional_models(build_outputs: BuildFunction, config: Config, backbones: Backbones) -> ModelBundle:
    """Run `build_outputs` under the config's dtype policy, and initialize the models from `backbones.weights`."""
    builder, previous_policy = ModelBuilder(config, backbones), keras.config.dtype_policy()
    keras.config.set_dtype_policy(choose_precision(config.precision))
    try:
        outputs = build_outputs(config, builder)
    finally:
        keras.config.set_dtype_policy(previous_policy)
    tensors = {name: _apply_output_layer(name, output) for name, output in outputs.items()}
    bundle = ModelBundle(
        config,
        backbones,
        model=_build_complete_model(builder, tensors),
        trainable_model=keras.Model(builder.inputs, tensors, name="head"),
        frozen_submodels=builder.frozen_submodels,
        losses={name: output.loss for name, output in outputs.items()},
    )
    if backbones.weights:
        _assign_initial_weights(bundle, builder.pretrained_text_variables)
        backbones.weights = {}  # the model has its own copy
    return bundle
