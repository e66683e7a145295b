"""Datasets for the `fit` of a model that the user builds."""

import keras
import tensorflow as tf

from mabsa_tf.configs import Config
from mabsa_tf.data.datasets import Data, raise_for_row_errors
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.data.splitting import check_split_name, ensure_dev_split, get_split_records
from mabsa_tf.errors import MabsaError
from mabsa_tf.evaluation.validation import load_data_for_model, log_warnings
from mabsa_tf.models import get_bundle
from mabsa_tf.preprocessing.tensor_names import IGNORE_INDEX
from mabsa_tf.tasks import TASKS, Codec
from mabsa_tf.training.cache import FeatureCache
from mabsa_tf.training.pipeline import Batches, encode_examples
from mabsa_tf.training.preparation import check_training_media, create_codec, describe_datasets, prepare_data
from mabsa_tf.training.store import FeatureStore

type Tensors = dict[str, tf.Tensor]


def _add_sample_weights(inputs: Tensors, labels: Tensors) -> tuple[Tensors, Tensors, Tensors]:
    """An ignored label becomes class 0 with weight 0, since Keras's own losses reject a negative one."""
    is_labelled = {
        name: tf.not_equal(tensor, IGNORE_INDEX) if tensor.dtype.is_integer else tf.ones(tf.shape(tensor)[:1], tf.bool)
        for name, tensor in labels.items()
    }
    labels = {name: tf.maximum(tensor, 0) if tensor.dtype.is_integer else tensor for name, tensor in labels.items()}
    return inputs, labels, {name: tf.cast(mask, tf.float32) for name, mask in is_labelled.items()}


def _check_config_fits(config: Config, adapted: Config) -> None:
    """A model that is already built cannot gain a branch; it can do without one."""
    settings, expected = config.model_dump(), adapted.model_dump(exclude={"label_codes"})
    if needed := {name: value for name, value in expected.items() if value and value != settings[name]}:
        raise MabsaError(f"This data needs the settings {needed}. Build the model from the config of `build_codec`.")


def make_dataset(
    source: Codec | Config,
    data: Data,
    split: str = "train",
    options: ReadOptions | None = None,
    *,
    model: keras.Model | None = None,
    sample_weights: bool = False,
) -> tf.data.Dataset:
    """Make batches of (inputs, labels) for `fit` and `evaluate`. Media files are decoded as their batch is read.

    Args:
        source: The codec from `build_codec` or of a loaded model; or the config that the model was built from.
        data: Files or directories, records, a data frame or a Hugging Face dataset.
        split: "train", which is shuffled in each epoch, "dev" or "test".
        options: How to read `data`.
        model: A model from `build_model(config, cache_features=True)`. Its frozen backbones then run once, into the
            feature cache, and the batches hold their outputs.
        sample_weights: Whether each batch has a third item, with weight 0 for padding and unlabelled positions. Keras's
            own losses and metrics need it in a network that has no mask.

    Returns:
        A dataset of dicts of tensors, named like the model's inputs and outputs.
    """
    split, options = check_split_name(split), options or ReadOptions()
    if isinstance(source, Codec):
        codec, datasets = source, ensure_dev_split(load_data_for_model(data, source.config, options).datasets)
        log_warnings(datasets, options)
        if not codec.is_loaded:
            datasets = TASKS[codec.config.task].prepare_new_model_data(datasets, options)
    else:
        config, datasets = prepare_data(source, data, options)
        _check_config_fits(source, config)
        codec = create_codec(source, datasets)
    if not (records := get_split_records(datasets, split)):
        raise MabsaError(f"The data has no {split} rows.")
    check_training_media(codec.config, records)
    codec.row_hashes.add_keys(split, map(codec.get_row_key, records))
    codec.training_data |= describe_datasets(datasets) if split == "train" else {}

    bundle = get_bundle(model) if model else None
    if bundle and model is not bundle.model:
        store = FeatureStore()
        caches = [FeatureCache(submodel, store) for submodel in bundle.frozen_submodels]
        batches = Batches(codec, encode_examples(codec, records, split, caches), split == "train", caches=caches)
    else:
        examples = codec.encode_text(records)
        raise_for_row_errors([example.error for example in examples if example.error])
        batches = Batches(codec, examples, split == "train", is_streamed=True)
    dataset = batches.make_dataset(tf.data.Dataset.random(codec.config.seed, rerandomize_each_iteration=True).take(1))
    return dataset.map(_add_sample_weights) if sample_weights else dataset
