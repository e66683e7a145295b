"""Cross-entropies that ignore unlabelled positions."""

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mabsa_tf.layers.base import Tensor, register_serializable
from mabsa_tf.preprocessing.tags import OUTSIDE


def get_keras_mask(tensor: Tensor) -> Tensor | None:
    """Get the mask that Keras propagated to `tensor`, if any."""
    return getattr(tensor, "_keras_mask", None)


def convert_to_distributions(labels: Tensor, rank: int, num_classes: int) -> Tensor:
    """Convert class indices or distributions to float32 distributions of `rank`, all zero where there is no label."""
    labels = ops.convert_to_tensor(labels, "float32")
    if len(labels.shape) < rank:
        labels = ops.equal(ops.expand_dims(labels, -1), ops.arange(num_classes, dtype="float32"))
    return ops.relu(ops.cast(labels, "float32"))


def apply_sample_weight(weights: Tensor, sample_weight: Tensor | None) -> Tensor:
    """Multiply (batch,) or (batch, words) `weights` by a scalar, per-row or per-position `sample_weight`."""
    if sample_weight is None:
        return weights
    sample_weight = ops.convert_to_tensor(sample_weight, weights.dtype)
    if len(sample_weight.shape) > len(weights.shape):
        sample_weight = ops.squeeze(sample_weight, -1)
    while len(sample_weight.shape) < len(weights.shape):
        sample_weight = ops.expand_dims(sample_weight, -1)
    return weights * sample_weight


@register_serializable
class LabelledCrossEntropy(keras.losses.Loss):
    """The cross-entropy of logits, averaged over the positions that have a label.

        loss = sum(sample_weight * cross_entropy) / (number of labelled, unmasked positions)

    `y_pred` holds (batch, classes) or (batch, words, classes) logits, and may carry a Keras mask. `y_true` holds class
    indices or, from a teacher, distributions; a negative value marks a position without a label. `sample_weight` has
    one weight for each row or for each position.

    Args:
        name: The name of the loss.
        reduction: As in `keras.losses.Loss`, with unlabelled positions treated as masked.
        dtype: The dtype of the computation.
    """

    def __init__(
        self, name: str | None = None, reduction: str | None = "sum_over_batch_size", dtype: str = "float32"
    ) -> None:
        super().__init__(name, reduction, dtype)

    @staticmethod
    def count_labels(labels: np.ndarray) -> float:
        """Count the positions of `labels` that the loss is averaged over."""
        return float(np.sum(np.maximum(labels, 0) if labels.dtype.kind == "f" else labels >= 0))

    def _get_targets(self, labels: Tensor, logits: Tensor) -> Tensor:
        return ops.cast(convert_to_distributions(labels, len(logits.shape), logits.shape[-1]), self.dtype)

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        # Keras cannot combine per-row weights with a per-position mask, so both are folded into one weight.
        mask = get_keras_mask(y_pred)
        logits = tf.identity(ops.convert_to_tensor(y_pred, self.dtype))  # a tensor without the mask
        label_counts = apply_sample_weight(ops.sum(self._get_targets(y_true, logits), axis=-1), mask)
        weights = apply_sample_weight(ops.sign(label_counts), sample_weight)
        if self.reduction in ("sum_over_batch_size", "mean"):  # these divide by the number of all positions
            weights *= ops.cast(ops.size(weights), self.dtype) / ops.maximum(ops.sum(label_counts), 1)
        return super().__call__(y_true, logits, weights)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return -ops.sum(self._get_targets(y_true, y_pred) * ops.log_softmax(y_pred), axis=-1)


@register_serializable
class ChainCrossEntropy(LabelledCrossEntropy):
    """`LabelledCrossEntropy` for the (batch, words, tags, tags) logits of `ChainCrf`.

    Each word's distribution is the one conditioned on the previous word's label, so the sum is the CRF's negative
    log-likelihood. The first word, and a word after one without a label, are conditioned on the tag O.
    """

    def _get_targets(self, labels: Tensor, logits: Tensor) -> Tensor:
        return super()._get_targets(labels, logits[:, :, 0])

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        targets = self._get_targets(y_true, y_pred)
        previous = ops.concatenate([ops.zeros_like(targets[:, :1]), targets[:, :-1]], axis=1)
        outside = ops.one_hot(OUTSIDE, y_pred.shape[-1], dtype=self.dtype)
        previous = ops.where(ops.sum(previous, axis=-1, keepdims=True) > 0, previous, outside)
        return -ops.sum(targets * ops.sum(previous[..., None] * ops.log_softmax(y_pred), axis=2), axis=-1)
