"""Encoders for image regions and audio frames."""

from typing import Any

import keras
from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, gelu, register_serializable, zero_padding
from mabsa_tf.layers.recurrent import LSTM, BiLSTM


@register_serializable
class RegionEncoder(CompositeLayer):
    """A BiLSTM over an image's regions in row-major order (CHIFN eq. 8-10).

        output = BiLSTM(LN(regions))

    The layer normalization is not in the paper; raw VGG activations saturate an LSTM.

    Args:
        units: The state dimension of each direction.
        last_only: Whether to return only the final states, as published. Attention over one key is constant.

    Call arguments:
        regions: (batch, regions, channels).

    Returns:
        (batch, regions, 2 * units), or (batch, 1, 2 * units) with `last_only`.
    """

    def __init__(self, units: int, last_only: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.last_only = units, last_only

    def build(self, input_shape: Shape) -> None:
        self.norm = self.make_layer_norm("norm", input_shape[-1])
        self.lstm = self.make_sublayer(BiLSTM, "lstm", input_shape[-1], self.units)

    def call(self, regions: Tensor) -> Tensor:
        states = self.lstm(self.norm(regions))
        if self.last_only:
            return ops.concatenate([states[:, -1:, : self.units], states[:, :1, self.units :]], axis=-1)
        return states

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1 if self.last_only else input_shape[1], 2 * self.units)


@register_serializable
class RegionProjection(CompositeLayer):
    """A position-wise projection of an image's regions: a cheaper alternative to `RegionEncoder`.

        output = gelu(LN(regions) W + b)

    Args:
        units: The output dimension.

    Call arguments:
        regions: (batch, regions, channels).

    Returns:
        (batch, regions, units).
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape: Shape) -> None:
        self.norm = self.make_layer_norm("norm", input_shape[-1])
        self.project = self.make_dense("project", input_shape[-1], self.units, activation=gelu)

    def call(self, regions: Tensor) -> Tensor:
        return self.project(self.norm(regions))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.units)


@register_serializable
class AudioEncoder(CompositeLayer):
    """LG-BERT's audio branch (its section 3.1).

        output = tanh(LSTM(LSTM(frames)) W + b)

    Args:
        units: The dimension of the LSTM states and of the output.

    Call arguments:
        frames: (batch, steps, features), padded on the right.
        frame_mask: (batch, steps).

    Returns:
        (batch, steps, units), zero at padding.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, frames_shape: Shape) -> None:
        self.lower = self.make_sublayer(LSTM, "lower", frames_shape[-1], self.units)
        self.upper = self.make_sublayer(LSTM, "upper", self.units, self.units)
        self.project = self.make_dense("project", self.units, self.units, activation="tanh")

    def call(self, frames: Tensor, frame_mask: Tensor) -> Tensor:
        return zero_padding(self.project(self.upper(self.lower(frames))), frame_mask)

    def compute_output_shape(self, frames_shape: Shape) -> Shape:
        return (*frames_shape[:2], self.units)


@register_serializable
class MediaDropout(CompositeLayer):
    """Modality dropout: masks the image or audio of random training rows, so that a model also predicts without it.

        output[row] = step_mask[row] * Bernoulli(1 - dropout)       in training only

    Args:
        dropout: The probability that a row is masked.

    Call arguments:
        step_mask: (batch, steps).

    Returns:
        A mask of shape (batch, steps).
    """

    def __init__(self, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, step_mask: Tensor, training: bool = False) -> Tensor:
        if not training:
            return step_mask
        samples = keras.random.uniform((ops.shape(step_mask)[0], 1), seed=self.seed_generator, dtype="float32")
        return step_mask * ops.cast(samples >= self.dropout, step_mask.dtype)
