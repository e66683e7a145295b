"""Conversion of an explicit mask to a Keras mask."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from keras import ops

from mabsa_tf.layers.base import Shape, Tensor, register_serializable


@register_serializable
class AttachMask(keras.Layer):
    """Attaches a Keras mask to per-word outputs, so that Keras's losses and metrics ignore padding.

        output = values, with the Keras mask (word_mask != 0)

    Call arguments:
        inputs: The pair [values, word_mask], of shapes (batch, words, ...) and (batch, words).

    Returns:
        The values, in the layer's dtype.
    """

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return tf.identity(inputs[0])  # Keras stores the mask on the tensor object, so it must be a new one

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: object = None) -> Tensor:
        return ops.not_equal(inputs[1], 0)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[0]
