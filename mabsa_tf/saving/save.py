"""Saving a Keras model and its codec as a model directory."""

import os
import platform
import tempfile
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from mabsa_tf.errors import MabsaError
from mabsa_tf.models import build_bundle, get_bundle
from mabsa_tf.saving.data_source import save_data_source
from mabsa_tf.saving.directory import SAVED_MODEL, check_destination, write_manifest
from mabsa_tf.saving.saved_model import export_keras_model, export_saved_model, extract_backbones
from mabsa_tf.tasks import Codec
from mabsa_tf.utils.files import lock_path, replace_directory

_LIBRARIES = ("mabsa-tf", "tensorflow", "keras", "keras-nlp", "spektral", "spacy", "tokenizers", "librosa", "numpy")


def get_input_specs(codec: Codec) -> dict[str, tf.TensorSpec]:
    """Get the specs of the batches that `codec` encodes."""
    batch = codec.encode("text")
    return {
        name: tf.TensorSpec((None, *shape), batch[name].dtype, name) for name, shape in codec.get_input_shapes().items()
    }


def _export_network(keras_model: keras.Model, codec: Codec, path: Path) -> dict[str, Any] | None:
    """Write the SavedModel, and return what rebuilds the backbones; None for a network of the user's own."""
    if (bundle := get_bundle(keras_model)) is None:
        export_keras_model(keras_model, path, get_input_specs(codec))
        return None
    if bundle.config.replace(precision="float32") != codec.config.replace(precision="float32"):
        raise MabsaError("The model was built from another config than the codec's. Use build_model(codec.config).")
    layers = bundle.trainable_model.layers
    if any(layer.compute_dtype != "float32" for layer in layers if layer.weights):
        bundle = build_bundle(bundle.config.replace(precision="float32"), extract_backbones(bundle))
    export_saved_model(bundle, path)
    return bundle.backbones.get_config()


def write_model_files(keras_model: keras.Model, codec: Codec, directory: Path, metadata: dict[str, Any]) -> None:
    """Create `directory` with everything that a model needs. `metadata` is added to the manifest."""
    directory.mkdir()
    try:
        backbones = _export_network(keras_model, codec, directory / SAVED_MODEL)
    except tf.errors.OpError as error:
        raise OSError(f"cannot write {directory / SAVED_MODEL}: {error.message}") from error
    codec.save(directory)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    common = {"seed": codec.config.seed, "versions": versions, "data": codec.training_data, "encoders": backbones}
    write_manifest(directory, codec, common | metadata)


def save_model(keras_model: keras.Model, codec: Codec, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Save a model directory, which `load`, `optimize` and the server take. It appears atomically.

    Args:
        keras_model: A model from `build_model` or `Model.keras_model`; or any network that takes some of the codec's
            tensors by name, and returns a dict with the outputs that the codec decodes.
        codec: The codec that its data was encoded with.
        path: The directory to write.
        overwrite: Whether an existing model at `path` may be replaced.
    """
    path = Path(path).resolve()
    check_destination(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock_path(path), tempfile.TemporaryDirectory(prefix=f".{path.name}.saving", dir=path.parent) as parent:
        directory, run = Path(parent, "model"), uuid.uuid4().hex
        write_model_files(keras_model, codec, directory, {"run": run})
        _check_outputs(codec, directory)
        check_destination(path, overwrite)
        if codec.data_source:
            save_data_source(run, *codec.data_source)
        replace_directory(directory, path)


def _check_outputs(codec: Codec, directory: Path) -> None:
    batch = codec.encode("a short text")
    outputs = tf.saved_model.load(str(directory / SAVED_MODEL)).signatures["serving_default"](**batch)
    try:
        codec.decode(batch, outputs)
    except (KeyError, ValueError, IndexError, TypeError) as error:
        shapes = {name: tuple(tensor.shape) for name, tensor in outputs.items()}
        raise MabsaError(
            f"The codec cannot decode the model's outputs ({error!r}). They must be named and shaped like the logits "
            f"for the labels of `make_dataset`. Received: {shapes}."
        ) from error
