"""Layers that compute each word's tag logits. Positions are independent, so they need no mask."""

from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, register_serializable
from mabsa_tf.preprocessing.tags import BOUNDARIES, get_tag_boundaries


@register_serializable
class BoundaryModule(CompositeLayer):
    """CHIFN's boundary sentiment module (eq. 20-22).

        Y_T = softmax(W_t z + b_t)      over O, B, I, E and S
        guidance = Y_T W_TS             over the tags

    The trainable transition matrix W_TS is initialized to distribute each boundary uniformly over its tags.

    Args:
        num_classes: The number of classes of an aspect. There are 1 + 4 * `num_classes` tags.

    Call arguments:
        fused: z, (batch, words, hidden_dim).

    Returns:
        The boundary logits, (batch, words, 5), and the guidance, (batch, words, tags).
    """

    def __init__(self, num_classes: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_classes = num_classes

    def build(self, input_shape: Shape) -> None:
        self.classify = self.make_dense("classify", input_shape[-1], len(BOUNDARIES))
        allowed = np.arange(len(BOUNDARIES))[:, None] == get_tag_boundaries(self.num_classes)
        uniform = keras.initializers.Constant(allowed / allowed.sum(axis=1, keepdims=True))
        self.transitions = self.add_weight(allowed.shape, uniform, name="transitions")

    def call(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.classify(fused)
        return logits, ops.matmul(ops.softmax(logits), self.transitions)


@register_serializable
class PredictionModule(CompositeLayer):
    """CHIFN's sentiment prediction module (eq. 23-26).

        s = W_Z z + b_Z
        g = softmax(W guidance + b)
        logits = log(g) + s         product="log"
        logits = g * tanh(s)        product="product", as published

    Args:
        product: How g and s are combined. The published product is not a distribution; as logits it is bounded
            by 1, and trains poorly.
        num_classes: The number of classes of an aspect. There are 1 + 4 * `num_classes` tags.

    Call arguments:
        fused: z, (batch, words, hidden_dim).
        guidance: The second output of `BoundaryModule`, (batch, words, tags).

    Returns:
        The tag logits, (batch, words, tags).
    """

    def __init__(self, product: Literal["log", "product"] = "log", num_classes: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.product, self.num_classes = product, num_classes

    def build(self, fused_shape: Shape) -> None:
        num_tags = len(get_tag_boundaries(self.num_classes))
        self.classify = self.make_dense("classify", fused_shape[-1], num_tags)
        # The identity makes the gate favor the predicted boundary's tags from the first step.
        self.guide = self.make_dense("guide", num_tags, num_tags, kernel_initializer="identity")

    def call(self, fused: Tensor, guidance: Tensor) -> Tensor:
        scores, gate = self.classify(fused), self.guide(guidance)
        if self.product == "log":
            return ops.log_softmax(gate) + scores
        return ops.softmax(gate) * ops.tanh(scores)


@register_serializable
class FactoredTagger(CompositeLayer):
    """A tagger in which all words of all aspects train one polarity classifier.

        P(tag) = softmax(W_b x + b_b)[boundary] * softmax(W_p x + b_p)[class]       O has no class factor

    Args:
        num_classes: The number of classes of an aspect. There are 1 + 4 * `num_classes` tags.

    Call arguments:
        states: x, (batch, words, hidden_dim).

    Returns:
        The tag logits, (batch, words, tags).
    """

    def __init__(self, num_classes: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_classes = num_classes

    def build(self, input_shape: Shape) -> None:
        self.boundary = self.make_dense("boundary", input_shape[-1], len(BOUNDARIES))
        self.polarity = self.make_dense("polarity", input_shape[-1], self.num_classes)

    def call(self, states: Tensor) -> Tensor:
        boundary, polarity = self.boundary(states), ops.log_softmax(self.polarity(states))
        span_logits = [boundary[..., index : index + 1] + polarity for index in range(1, len(BOUNDARIES))]
        return ops.concatenate([boundary[..., :1], *span_logits], axis=-1)
