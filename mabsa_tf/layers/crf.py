"""A linear-chain conditional random field."""

from typing import Any

import keras
from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, register_serializable, zero_padding


class _BackwardRecursionCell(keras.Layer):
    """One step of the backward recursion. Each input is a word's tag scores, followed by its mask."""

    def __init__(self, num_tags: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size = self.output_size = num_tags

    def build(self, input_shape: Shape) -> None:
        self.transitions = self.add_weight((self.state_size, self.state_size), "zeros", name="transitions")

    def call(self, word: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        backward_scores = word[:, :-1] + states[0]
        return backward_scores, [ops.logsumexp(self.transitions + backward_scores[:, None, :], axis=-1) * word[:, -1:]]


@register_serializable
class ChainCrf(CompositeLayer):
    """A CRF (Lafferty et al., 2001), factorized into the equivalent chain of conditional distributions.

        P(y) ~ exp(sum_t s_t[y_t] + A[y_t-1, y_t])
        logits[t, i, j] = A[i, j] + s_t[j] + b_t[j]

    b_t[j] is the log backward score of tag j at word t, so the softmax over j is P(y_t = j | y_t-1 = i). The
    cross-entropies of those distributions sum to the CRF's loss. Tag 0 precedes the first word.

    Call arguments:
        scores: The emission scores s, (batch, words, tags), padded on the right.
        word_mask: (batch, words).

    Returns:
        Logits of shape (batch, words, tags, tags), in float32.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})  # sums over a sequence lose precision in bfloat16

    def build(self, scores_shape: Shape) -> None:
        cell = _BackwardRecursionCell(scores_shape[-1], name="cell", **self.sublayer_kwargs)
        options = {"return_sequences": True, "go_backwards": True}
        self.lookahead = self.make_sublayer(keras.layers.RNN, "lookahead", scores_shape[-1] + 1, cell, **options)

    def call(self, scores: Tensor, word_mask: Tensor) -> Tensor:
        words = zero_padding(ops.concatenate([scores, ops.ones_like(scores[..., :1])], axis=-1), word_mask)
        return self.lookahead.cell.transitions + ops.flip(self.lookahead(words), axis=1)[:, :, None, :]

    def compute_output_shape(self, scores_shape: Shape) -> Shape:
        return (*scores_shape, scores_shape[-1])
