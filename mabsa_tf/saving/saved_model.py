"""Export to a SavedModel, and restoration from it. Its variables are a model directory's only copy of the weights."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mabsa_tf.backbones.loading import Backbones
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.base import Tensor
from mabsa_tf.models import ModelBundle, build_bundle
from mabsa_tf.saving.directory import ModelDirectory

SIGNATURE_NAME = "serving_default"
_SAVE_OPTIONS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)


def get_tensor_specs(tensors: Mapping[str, Tensor | tf.TensorSpec]) -> dict[str, tf.TensorSpec]:
    """Get a spec for each of `tensors`, named by its key."""
    return {name: tf.TensorSpec(tensor.shape, tensor.dtype, name) for name, tensor in tensors.items()}


def _trace_inference(model: keras.Model) -> tf.types.experimental.ConcreteFunction:
    function = tf.function(lambda **inputs: model(inputs, training=False), autograph=False)
    return function.get_concrete_function(**get_tensor_specs(model.input))


def trace_model(model: keras.Model) -> Callable[[Mapping[str, np.ndarray]], Any]:
    """Trace a model in inference mode, once for all batch sizes and lengths.

    Args:
        model: A functional model with a dict of inputs.

    Returns:
        A function from a batch that includes those inputs to the model's outputs.
    """
    traced = _trace_inference(model)
    return lambda inputs: traced(**{name: inputs[name] for name in model.input})


def _get_variables(bundle: ModelBundle) -> dict[str, tf.Variable]:
    return {key: variable.value for key, variable in bundle.weights.items()}


def extract_backbones(bundle: ModelBundle) -> Backbones:
    """Get backbones with which `build_bundle` initializes every weight that the new model shares with `bundle`."""
    return replace(bundle.backbones, weights=_get_variables(bundle))


def export_saved_model(bundle: ModelBundle, path: Path) -> None:
    """Write the float32 model of `bundle` to `path` as a SavedModel that `restore_bundle` can read."""
    module = tf.Module()
    module.weights = _get_variables(bundle)
    if bundle.backbones.image:
        for attribute, trackable in bundle.backbones.image.get_trackables().items():
            setattr(module, attribute, trackable)
    tf.saved_model.save(module, str(path), {SIGNATURE_NAME: _trace_inference(bundle.model)}, _SAVE_OPTIONS)


def _select_inputs(keras_model: keras.Model, inputs: dict[str, Tensor]) -> object:
    """Arrange the `inputs` that `keras_model` declares in its structure. A subclassed model gets the whole dict."""
    structure = getattr(keras_model, "input", None)
    if structure is None:
        return inputs
    names = structure if isinstance(structure, dict) else [tensor.name for tensor in keras.tree.flatten(structure)]
    if unknown := [name for name in names if name not in inputs]:
        raise MabsaError(f"The inputs of `keras_model` must be among {sorted(inputs)}. Received: {unknown}.")
    if isinstance(structure, dict):
        return {name: inputs[name] for name in names}
    return keras.tree.pack_sequence_as(structure, [inputs[name] for name in names])


def _name_outputs(keras_model: keras.Model, outputs: object) -> dict[str, Tensor]:
    if isinstance(outputs, Mapping):
        return dict(outputs)
    if not (names := getattr(keras_model, "output_names", None)):
        raise MabsaError(f"`keras_model` must return a dict of named outputs. Received: {type(outputs).__name__}.")
    return dict(zip(names, keras.tree.flatten(outputs), strict=True))


def export_keras_model(keras_model: keras.Model, path: Path, input_specs: Mapping[str, tf.TensorSpec]) -> None:
    """Write a user's own Keras model as a SavedModel with the signature of a model directory.

    Args:
        keras_model: A model whose inputs are named like some or all of `input_specs`. Its outputs are named by the
            keys of a dict, or else by their layers.
        path: The directory to create.
        input_specs: All of the codec's tensors, by name. The signature takes each one, and returns float32 outputs.
    """
    input_specs = get_tensor_specs(input_specs)
    _select_inputs(keras_model, input_specs)  # outside the trace, where TensorFlow cannot rewrap the error

    def predict_batch(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = _name_outputs(keras_model, keras_model(_select_inputs(keras_model, inputs), training=False))
        return {name: tf.cast(output, tf.float32) for name, output in outputs.items()}

    archive = keras.export.ExportArchive()
    archive.track(keras_model)
    archive.add_endpoint(SIGNATURE_NAME, tf.autograph.experimental.do_not_convert(predict_batch), [input_specs])
    archive.write_out(str(path), _SAVE_OPTIONS, verbose=False)


def is_restorable(directory: ModelDirectory) -> bool:
    """Return whether `directory` holds a registered model, as opposed to a user's own Keras model."""
    with directory.reading():
        return directory.manifest["encoders"] is not None


def restore_bundle(directory: ModelDirectory) -> ModelBundle:
    """Rebuild the trainable float32 model of a model directory.

    Args:
        directory: A directory that `export_saved_model` wrote the weights of. All of them must be present.

    Returns:
        The bundle, not compiled.
    """
    if not is_restorable(directory):
        raise MabsaError(
            f"{directory.path} was saved from a custom Keras model, whose layers cannot be rebuilt from its config. "
            "It supports prediction, evaluation, optimization and serving. To continue training, load the original "
            "model from a `.keras` file, or add its architecture with `register_model`."
        )
    with directory.reading():
        backbones = Backbones.from_config(directory.manifest["encoders"], directory.saved_model)
        bundle = build_bundle(directory.config.replace(precision="float32"), backbones)
        checkpoint = tf.train.Checkpoint(weights=_get_variables(bundle))
        status = checkpoint.read(str(directory.saved_model / "variables" / "variables"))
        status.expect_partial().assert_existing_objects_matched()
    return bundle
