"""Layers that fuse two modalities."""

from typing import Any, Literal

import keras
from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, gather_steps, register_serializable, zero_padding
from mabsa_tf.layers.pooling import MaskedMean


def _append_one(vectors: Tensor) -> Tensor:
    """Append a 1, so that a product of two modalities also contains the unimodal terms."""
    return ops.concatenate([vectors, ops.ones_like(vectors[:, :1])], axis=-1)


@register_serializable
class GatedFusion(CompositeLayer):
    """CHIFN's feature fusion module (eq. 16-19).

        g = gate(W_g [H; T] + b_g)
        z = tanh(W_z [g * H; T] + b_z)

    Args:
        gate: The gate's activation. The paper's is "softmax", whose mean of 1 / hidden_dim nearly suppresses H.

    Call arguments:
        attended: H, (batch, words, hidden_dim).
        text: T, (batch, words, hidden_dim).

    Returns:
        z, (batch, words, hidden_dim). Positions are independent, so no mask is needed.
    """

    def __init__(self, gate: Literal["sigmoid", "softmax"] = "sigmoid", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate = gate

    def build(self, attended_shape: Shape, text_shape: Shape) -> None:
        input_dim = attended_shape[-1] + text_shape[-1]
        self.weigh = self.make_dense("weigh", input_dim, attended_shape[-1], activation=self.gate)
        self.fuse = self.make_dense("fuse", input_dim, text_shape[-1], activation="tanh")

    def call(self, attended: Tensor, text: Tensor) -> Tensor:
        gate = self.weigh(ops.concatenate([attended, text], axis=-1))
        return self.fuse(ops.concatenate([gate * attended, text], axis=-1))


@register_serializable
class TensorFusion(CompositeLayer):
    """LG-BERT's tensor fusion (its section 3.3) of a text vector t and an audio vector a.

        f = relu(W flatten([P_t t; 1] (x) [P_a a; 1]) + b)
        output = [t; a; f]

    The projections P are not in the paper; they keep the outer product small.

    Args:
        units: The dimension of the projections and of f.

    Call arguments:
        text: (batch, text_dim).
        audio: (batch, audio_dim).

    Returns:
        (batch, text_dim + audio_dim + units).
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, text_shape: Shape, audio_shape: Shape) -> None:
        self.text_projection = self.make_dense("text_projection", text_shape[-1], self.units, use_bias=False)
        self.audio_projection = self.make_dense("audio_projection", audio_shape[-1], self.units, use_bias=False)
        self.fuse = self.make_dense("fuse", (self.units + 1) ** 2, self.units, activation=keras.activations.relu)

    def call(self, text: Tensor, audio: Tensor) -> Tensor:
        left, right = _append_one(self.text_projection(text)), _append_one(self.audio_projection(audio))
        outer = ops.reshape(left[:, :, None] * right[:, None, :], (-1, (self.units + 1) ** 2))
        return ops.concatenate([text, audio, self.fuse(outer)], axis=-1)


@register_serializable
class LowRankFusion(CompositeLayer):
    """LMF (Liu et al., 2018): a low-rank dense layer on the outer product of [t; 1] and [a; 1].

        output = sum_r (W_t^r [t; 1]) * (W_a^r [a; 1])

    Args:
        units: The output dimension.
        rank: The number of factors r.

    Call arguments:
        text: (batch, text_dim).
        audio: (batch, audio_dim).

    Returns:
        (batch, units).
    """

    def __init__(self, units: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.rank = units, rank

    def build(self, text_shape: Shape, audio_shape: Shape) -> None:
        self.text_factors = self.make_dense("text_factors", text_shape[-1] + 1, self.rank * self.units, use_bias=False)
        self.audio_factors = self.make_dense(
            "audio_factors", audio_shape[-1] + 1, self.rank * self.units, use_bias=False
        )

    def call(self, text: Tensor, audio: Tensor) -> Tensor:
        products = self.text_factors(_append_one(text)) * self.audio_factors(_append_one(audio))
        return ops.sum(ops.reshape(products, (-1, self.rank, self.units)), axis=1)


@register_serializable
class MaskedMultimodalAttention(CompositeLayer):
    """CM-BERT's fusion (Yang et al., 2020) at [CLS], for text states X, projected text t and projected audio a.

        w_i = softmax_i(w_t relu(t_0 . t_i) + w_a relu(a_0 . a_i))
        output = LN(W (X_0 + sum_i w_i X_i) + b)

    The dot products are divided by sqrt(units). The frames are aligned uniformly with the tokens, and a_0 is their
    mean. The audio only reweights tokens, so the output for a single frame depends only on the text.

    Args:
        units: The dimension of t and a.

    Call arguments:
        states: X, (batch, tokens, hidden_dim).
        frames: (batch, steps, features).
        padding_mask: (batch, tokens).
        frame_mask: (batch, steps).

    Returns:
        (batch, hidden_dim).
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, states_shape: Shape, frames_shape: Shape) -> None:
        self.text_projection = self.make_dense("text_projection", states_shape[-1], self.units, use_bias=False)
        self.audio_projection = self.make_dense("audio_projection", frames_shape[-1], self.units, use_bias=False)
        self.mean = MaskedMean(name="mean", **self.sublayer_kwargs)
        self.modality_weights = self.add_weight((2,), keras.initializers.Constant(0.5), name="shares")
        self.merge = self.make_dense("merge", states_shape[-1], states_shape[-1])
        self.norm = self.make_layer_norm("norm", states_shape[-1])

    def _compute_affinity(self, query: Tensor, keys: Tensor) -> Tensor:
        return ops.relu(ops.sum(query * keys, axis=-1)) * self.units**-0.5

    def call(self, states: Tensor, frames: Tensor, padding_mask: Tensor, frame_mask: Tensor) -> Tensor:
        token_count, step_count = (
            ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True) for mask in (padding_mask, frame_mask)
        )
        text, audio = self.text_projection(states), zero_padding(self.audio_projection(frames), frame_mask)
        aligned = gather_steps(audio, ops.arange(ops.shape(states)[1], dtype="int32") * step_count // token_count)
        mean = self.mean(audio, frame_mask)[:, None]
        text_scores, audio_scores = self._compute_affinity(text[:, :1], text), self._compute_affinity(mean, aligned)
        scores = self.modality_weights[0] * text_scores + self.modality_weights[1] * audio_scores
        weights = ops.softmax(scores + (ops.cast(padding_mask, scores.dtype) - 1) * 1e9)
        return self.norm(self.merge(states[:, :1] + ops.matmul(weights[:, None], states)))[:, 0]

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape[0], states_shape[-1]
