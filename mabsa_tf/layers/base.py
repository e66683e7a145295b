"""The base class and tensor helpers of the layers. Keras itself records constructor arguments for `get_config`.

Saved models refer to a sublayer by its `name` (model directories) and by the attribute that holds it (`.keras`
files), so neither may change.
"""

from collections.abc import Callable
from typing import Any, Self

import keras
import tensorflow as tf
from keras import ops

type Tensor = tf.Tensor | keras.KerasTensor
Shape = tuple[Any, ...]  # None for a dimension that varies between batches

register_serializable = keras.saving.register_keras_serializable(package="mabsa_tf")

# The constructor arguments that `.keras` files of format 1 store under another name.
_FORMAT_1_ARGUMENTS = {
    "heads": "num_heads",
    "inner_width": "intermediate_dim",
    "positions": "max_sequence_length",
    "rate": "dropout",
    "vocabulary": "vocabulary_size",
    "width": "hidden_dim",
}


def register_format_1_name[LayerClass: type](name: str) -> Callable[[LayerClass], LayerClass]:
    """Make a class decorator with which `.keras` files that have the layer under its former `name` still load."""

    def register(layer_class: LayerClass) -> LayerClass:
        # It takes a subclass, because Keras derives the weights' location in the file from the class name.
        register_serializable(type(name, (layer_class,), {"__module__": layer_class.__module__}))
        return layer_class

    return register


def zero_padding(states: Tensor, mask: Tensor) -> Tensor:
    """Zero the (batch, steps, dim) `states` where the (batch, steps) `mask` is 0."""
    return states * ops.cast(ops.expand_dims(mask, -1), states.dtype)


@register_serializable
def gelu(x: Tensor) -> Tensor:
    """Compute the exact GELU, in the form that oneDNN and ONNX Runtime fuse into one kernel."""
    return (x * 0.5) * (ops.erf(x / 2**0.5) + 1)


def gather_steps(states: Tensor, indices: Tensor) -> Tensor:
    """Gather states[row, indices[row, i]] for (batch, n) `indices`. An index out of range gives zeros."""
    # A one-hot product, unlike a gather, has a dense and deterministic gradient on every device.
    one_hot = ops.equal(ops.expand_dims(indices, -1), ops.arange(ops.shape(states)[1], dtype="int32"))
    return ops.matmul(ops.cast(one_hot, states.dtype), states)


def get_last_indices(step_mask: Tensor) -> Tensor:
    """Get the (batch, 1) index of each row's last unmasked step."""
    return ops.sum(ops.cast(step_mask, "int32"), axis=1, keepdims=True) - 1


class _FusableDense(keras.layers.Dense):
    """Dense as one 2D matrix product, with which runtimes can fuse the bias and the activation."""

    def call(self, inputs: Tensor) -> Tensor:
        rows = super().call(ops.reshape(inputs, (-1, inputs.shape[-1])))
        return ops.reshape(rows, (*ops.shape(inputs)[:-1], self.units))


class _FusableLayerNormalization(keras.layers.LayerNormalization):
    """The textbook formula: half the operations of Keras's own, and the form that ONNX Runtime fuses."""

    def call(self, inputs: Tensor) -> Tensor:
        states = ops.cast(inputs, "float32")
        centered = states - ops.mean(states, axis=-1, keepdims=True)
        scaled = centered / ops.sqrt(ops.mean(ops.square(centered), axis=-1, keepdims=True) + self.epsilon)
        return ops.cast(scaled * self.gamma + self.beta, self.compute_dtype)


class CompositeLayer(keras.Layer):
    """A layer whose `build` creates and builds named sublayers with its own dtype policy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.has_generated_name = kwargs.get("name") is None

    @property
    def sublayer_kwargs(self) -> dict[str, Any]:
        """Keras propagates neither of these to a sublayer that is created in `build`."""
        return {"dtype": self.dtype_policy, "trainable": self.trainable}

    def make_sublayer(
        self, layer_class: type[keras.Layer], name: str, input_dim: int, *args: Any, **kwargs: Any
    ) -> keras.Layer:
        """Make a sublayer, built for (batch, steps, `input_dim`) inputs."""
        layer = layer_class(*args, name=name, **self.sublayer_kwargs, **kwargs)
        layer.build((None, None, input_dim))
        return layer

    def make_dense(self, name: str, input_dim: int, units: int, **kwargs: Any) -> keras.Layer:
        return self.make_sublayer(_FusableDense, name, input_dim, units, **kwargs)

    def make_layer_norm(self, name: str, input_dim: int, epsilon: float = 1e-5) -> keras.Layer:
        return self.make_sublayer(_FusableLayerNormalization, name, input_dim, epsilon=epsilon)

    def make_dropout(self, name: str, dropout: float) -> keras.Layer:
        return keras.layers.Dropout(dropout, name=name, dtype=self.dtype_policy)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config({_FORMAT_1_ARGUMENTS.get(key, key): value for key, value in config.items()})
