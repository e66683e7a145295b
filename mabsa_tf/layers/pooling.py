"""Layers that select or average positions of a sequence."""

import keras
from keras import ops

from mabsa_tf.layers.base import Tensor, gather_steps, get_last_indices, register_serializable, zero_padding


@register_serializable
class WordPooling(keras.Layer):
    """Represents each word by its first token (CHIFN eq. 1).

        output[word] = states[word_starts[word]]

    Call arguments:
        states: (batch, tokens, hidden_dim).
        word_starts: The index of each word's first token, (batch, words).
        word_mask: (batch, words).

    Returns:
        (batch, words, hidden_dim), zero at padding.
    """

    def call(self, states: Tensor, word_starts: Tensor, word_mask: Tensor) -> Tensor:
        return zero_padding(gather_steps(states, word_starts), word_mask)


@register_serializable
class LastStep(keras.Layer):
    """Selects the last unmasked step of a sequence.

        output = states[sum(step_mask) - 1]

    Call arguments:
        states: (batch, steps, hidden_dim), padded on the right.
        step_mask: (batch, steps).

    Returns:
        (batch, hidden_dim), zero for an empty sequence.
    """

    def call(self, states: Tensor, step_mask: Tensor) -> Tensor:
        return gather_steps(states, get_last_indices(step_mask))[:, 0]


@register_serializable
class MaskedMean(keras.Layer):
    """Averages the unmasked steps of a sequence.

        output = sum_t(step_mask[t] * states[t]) / sum(step_mask)

    Call arguments:
        states: (batch, steps, hidden_dim), padded on the right.
        step_mask: (batch, steps).

    Returns:
        (batch, hidden_dim), zero for an empty sequence.
    """

    def call(self, states: Tensor, step_mask: Tensor) -> Tensor:
        count = ops.sum(ops.cast(step_mask, states.dtype), axis=1, keepdims=True)
        return ops.sum(zero_padding(states, step_mask), axis=1) / ops.maximum(count, 1)
