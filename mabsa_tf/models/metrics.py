"""The tasks' metrics as Keras metrics, for the logs of a plain `fit` or `evaluate`.

They score each window of a long text separately and apply no calibration, so they can differ slightly from
`Model.evaluate`, which scores decoded results.
"""

from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from mabsa_tf.configs import POLARITIES, SCORE_LIMIT, ChifnConfig, Config, UtteranceConfig
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.layers.base import Tensor, register_serializable
from mabsa_tf.models.losses import apply_sample_weight, convert_to_distributions, get_keras_mask
from mabsa_tf.preprocessing.tags import (
    BEGIN,
    BOUNDARIES,
    BOUNDED_LOGIT_SCALE,
    END,
    INSIDE,
    OUTSIDE,
    SINGLE,
    get_tag_boundaries,
)
from mabsa_tf.preprocessing.tensor_names import CHAIN_LOGITS, CLASS_LOGITS, SCORE, TAG_LOGITS


class _TaskMetric(keras.Metric):
    """A metric that is a function of summed counts, and is logged under exactly its name."""

    def __init__(self, name: str, shape: tuple[int, ...], direction: Literal["up", "down"], **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.totals = self.add_variable(shape, "zeros", name="totals")
        self._direction = direction  # for mode="auto" in EarlyStopping and ModelCheckpoint

    def _compute_row_counts(self, y_true: Tensor, y_pred: Tensor, mask: Tensor | None) -> Tensor:
        """Compute each row's contribution to `totals`."""
        raise NotImplementedError

    def _compute_value(self, totals: Tensor) -> Tensor:
        raise NotImplementedError

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        counts = self._compute_row_counts(y_true, tf.cast(y_pred, tf.float32), get_keras_mask(y_pred))
        self.totals.assign_add(tf.reduce_sum(apply_sample_weight(counts, sample_weight), axis=0))

    def result(self) -> dict[str, Tensor]:
        # With several outputs, Keras prefixes a scalar's name with the output's name, but logs a dict's keys unchanged.
        return {self.name: self._compute_value(tf.convert_to_tensor(self.totals))}


def _compute_chain_marginals(transitions: Tensor) -> Tensor:
    """Compute (batch, words, tags) marginals from a CRF's (batch, words, tags, tags) conditional distributions."""
    initial = tf.one_hot(tf.fill(tf.shape(transitions)[:1], OUTSIDE), transitions.shape[-1])
    marginals = tf.scan(
        lambda previous, step: tf.einsum("bi,bij->bj", previous, step), tf.transpose(transitions, (1, 0, 2, 3)), initial
    )
    return tf.transpose(marginals, (1, 0, 2))


def _decode_boundaries(probabilities: Tensor, mask: Tensor) -> Tensor:
    """Decode (batch, words) boundaries from (batch, words, 5) probabilities.

    This is the Viterbi search of `decode_spans`, batched in TensorFlow operations so that XLA can compile it.
    """
    boundaries = np.arange(len(BOUNDARIES))
    is_open, continues_span = np.isin(boundaries, (BEGIN, INSIDE)), np.isin(boundaries, (INSIDE, END))
    penalties = np.where(is_open[:, None] == continues_span, 0, -np.inf).astype(np.float32)  # [previous, next]
    # Padding is O, which also closes the last span.
    scores = tf.where(
        mask[..., None],
        tf.math.log(probabilities + 1e-37),
        penalties[OUTSIDE] - 1e30 * (boundaries != OUTSIDE).astype(np.float32),
    )
    outside = tf.fill(tf.shape(mask)[:1], OUTSIDE)
    path_scores = tf.scan(
        lambda previous, word: tf.reduce_max(previous[..., None] + penalties, axis=1) + word,
        tf.transpose(scores, (1, 0, 2)),
        tf.one_hot(outside, len(BOUNDARIES), 0.0, -np.inf),
    )
    path = tf.scan(
        lambda following, word: tf.argmax(word + tf.gather(penalties.T, following), axis=1, output_type=tf.int32),
        path_scores,
        outside,
        reverse=True,
    )
    return tf.transpose(path)


def _is_span_start(boundaries: Tensor) -> Tensor:
    return tf.equal(boundaries, BEGIN) | tf.equal(boundaries, SINGLE)


@register_serializable
class JointF1(_TaskMetric):
    """The micro F1 of aspects whose span and class are both exact. It takes tag logits or a CRF's chain logits.

    A row counts only if all of its words have labels. Without a Keras mask, its last label marks its last word.

    Args:
        is_bounded: Whether the logits come from `boundary_guidance="product"`.
        name: The name in the logs.
    """

    def __init__(self, is_bounded: bool = False, name: str = "joint_f1", **kwargs: Any) -> None:
        super().__init__(name, (2,), "up", **kwargs)
        self.is_bounded = is_bounded

    def _compute_row_counts(self, y_true: Tensor, y_pred: Tensor, mask: Tensor | None) -> Tensor:
        num_tags = y_pred.shape[-1]
        num_classes = num_tags // (len(BOUNDARIES) - 1)
        tag_boundaries = get_tag_boundaries(num_classes)
        targets = convert_to_distributions(y_true, 3, num_tags)
        gold_tags, label_counts = tf.argmax(targets, axis=-1, output_type=tf.int32), tf.reduce_sum(targets, axis=-1)
        mask = tf.cumsum(label_counts, axis=1, reverse=True) > 0 if mask is None else tf.cast(mask, tf.bool)
        is_labelled = tf.reduce_all((label_counts > 0) | ~mask, axis=1, keepdims=True)

        probabilities = tf.nn.softmax(BOUNDED_LOGIT_SCALE * y_pred if self.is_bounded else y_pred)
        if len(y_pred.shape) == 4:
            probabilities = _compute_chain_marginals(probabilities)
        boundaries = _decode_boundaries(probabilities @ tf.one_hot(tag_boundaries, len(BOUNDARIES)), mask)
        starts = _is_span_start(boundaries)
        span_ids = tf.cumsum(tf.cast(starts, tf.int32), axis=1) * tf.sign(boundaries)
        in_same_span = tf.cast(tf.equal(span_ids[..., None], span_ids[:, None]), tf.float32)
        class_probabilities = probabilities[..., 1:] @ tf.tile(tf.eye(num_classes), (len(BOUNDARIES) - 1, 1))
        classes = tf.argmax(in_same_span @ class_probabilities, axis=-1, output_type=tf.int32)

        is_wrong = tf.not_equal(1 + num_classes * (boundaries - 1) + classes, gold_tags)
        is_correct = starts & tf.equal(tf.linalg.matvec(in_same_span, tf.cast(is_wrong, tf.float32)), 0)
        correct, predicted, gold = (
            tf.reduce_sum(tf.cast(flags & mask & is_labelled, tf.float32), axis=1)
            for flags in (is_correct, starts, _is_span_start(tf.gather(tag_boundaries, gold_tags)))
        )
        return tf.stack([2 * correct, predicted + gold], axis=1)

    def _compute_value(self, totals: Tensor) -> Tensor:
        return tf.math.divide_no_nan(totals[0], totals[1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"is_bounded": self.is_bounded}


@register_serializable
class ClassificationMetric(_TaskMetric):
    """The accuracy or macro F1 of (batch, classes) logits, over the rows that have a label.

    Args:
        statistic: "accuracy", or "macro_f1" for the mean F1 of the classes that are gold or predicted at least once.
        num_classes: The number of classes.
        name: The name in the logs; by default `statistic`.
    """

    def __init__(
        self, statistic: Literal["accuracy", "macro_f1"], num_classes: int, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name or statistic, (2, num_classes), "up", **kwargs)
        self.statistic, self.num_classes = statistic, num_classes

    def _compute_row_counts(self, y_true: Tensor, y_pred: Tensor, mask: Tensor | None) -> Tensor:
        targets = convert_to_distributions(y_true, 2, self.num_classes)
        is_labelled = tf.sign(tf.reduce_sum(targets, axis=1, keepdims=True))
        gold, predicted = (is_labelled * tf.one_hot(tf.argmax(x, axis=1), self.num_classes) for x in (targets, y_pred))
        return tf.stack([2 * gold * predicted, gold + predicted], axis=1)

    def _compute_value(self, totals: Tensor) -> Tensor:
        if self.statistic == "accuracy":
            return tf.math.divide_no_nan(tf.reduce_sum(totals[0]), tf.reduce_sum(totals[1]))
        class_f1 = tf.math.divide_no_nan(totals[0], totals[1])
        return tf.math.divide_no_nan(tf.reduce_sum(class_f1), tf.reduce_sum(tf.sign(totals[1])))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"statistic": self.statistic, "num_classes": self.num_classes}


@register_serializable
class ScoreMetric(_TaskMetric):
    """The mean absolute error or binary accuracy of (batch,) scores, which are first clipped to [-3, 3].

    Args:
        statistic: "mae", or "acc2" for the agreement on whether the score is greater than 0.
        scale: The factor that converts the error to the unit of the data's labels.
        name: The name in the logs; by default `statistic`.
    """

    def __init__(
        self, statistic: Literal["mae", "acc2"], scale: float = 1.0, name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name or statistic, (2,), "down" if statistic == "mae" else "up", **kwargs)
        self.statistic, self.scale = statistic, scale

    def _compute_row_counts(self, y_true: Tensor, y_pred: Tensor, mask: Tensor | None) -> Tensor:
        gold = tf.reshape(tf.cast(y_true, tf.float32), (-1,))
        predicted = tf.clip_by_value(tf.reshape(y_pred, (-1,)), -SCORE_LIMIT, SCORE_LIMIT)
        if self.statistic == "mae":
            values = self.scale * tf.abs(predicted - gold)
        else:
            values = tf.cast(tf.equal(predicted > 0, gold > 0), tf.float32)
        return tf.stack([values, tf.ones_like(values)], axis=1)

    def _compute_value(self, totals: Tensor) -> Tensor:
        return tf.math.divide_no_nan(totals[0], totals[1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"statistic": self.statistic, "scale": self.scale}


def _make_class_metrics(config: Config, prefix: str = "") -> list[keras.Metric]:
    num_classes = len(config.class_names)
    return [ClassificationMetric(statistic, num_classes, prefix + statistic) for statistic in ("accuracy", "macro_f1")]


def make_metrics(config: Config) -> dict[str, list[keras.Metric]]:
    """Make the task's metrics, for the `metrics` argument of `compile`.

    Args:
        config: The config of the codec that makes the dataset.

    Returns:
        The metrics of each output, by its name: `joint_f1` for tags; `post_accuracy` and `post_macro_f1` for the
        polarity of a post; `accuracy` and `macro_f1` for other classes; `mae` and `acc2` for a score.
    """
    metrics: dict[str, list[keras.Metric]] = {}
    if isinstance(config, ChifnConfig):
        if config.predicts_aspects:
            output_name = CHAIN_LOGITS if config.tagger == "crf" else TAG_LOGITS
            metrics[output_name] = [JointF1(config.boundary_guidance == "product")]
        if config.predicts_polarity:
            has_polarities = set(config.class_names) <= set(POLARITIES)
            metrics[CLASS_LOGITS] = _make_class_metrics(config, "post_" if has_polarities else "")
    elif isinstance(config, UtteranceConfig):
        if config.labels:
            metrics[CLASS_LOGITS] = _make_class_metrics(config)
        else:
            metrics[SCORE] = [ScoreMetric("mae", LabelSet.from_config(config).score_unit), ScoreMetric("acc2")]
    return metrics
