"""The metrics for utterances."""

from collections.abc import Sequence

import numpy as np

from mabsa_tf.configs import SCORE_LIMIT
from mabsa_tf.data.columns import match_columns
from mabsa_tf.data.labels import LabelSet, parse_label, parse_number
from mabsa_tf.data.rows import Row
from mabsa_tf.tasks.metrics import Metrics, ScoredRow, compute_accuracy_and_f1, compute_class_metrics
from mabsa_tf.tasks.results import Result
from mabsa_tf.tasks.utterances.schema import Utterance


def _compute_score_metrics(labels: np.ndarray, scores: np.ndarray, label_set: LabelSet) -> Metrics:
    """`mae` is on the label set's scale; the accuracies are on the network's, where 0 is the middle."""
    has_score, metrics = ~np.isnan(scores), {}
    gold, predicted = (np.vectorize(label_set.normalize_score, [float])(values) for values in (labels, scores))
    for suffix, is_positive, selected in (
        ("", np.greater, np.ones(len(gold), bool)),
        ("_has0", np.greater_equal, np.ones(len(gold), bool)),
        ("_non0", np.greater, gold != 0),
    ):
        if selected.any():
            signs = np.where(has_score, is_positive(predicted, 0), np.array(None))
            metrics[f"acc2{suffix}"], metrics[f"f1{suffix}"] = compute_accuracy_and_f1(
                is_positive(gold, 0)[selected].tolist(), signs[selected].tolist(), weighted=True
            )
    metrics["acc7"] = float(np.mean(np.round(np.clip(predicted, -SCORE_LIMIT, SCORE_LIMIT)) == np.round(gold)))
    if has_score.any():
        metrics["mae"] = float(np.mean(np.abs(scores - labels)[has_score]))
        if np.ptp(scores[has_score]) and np.ptp(labels[has_score]):
            metrics["corr"] = float(np.corrcoef(scores[has_score], labels[has_score])[0, 1])
    return metrics


def compute_metrics(rows: Sequence[ScoredRow[Utterance]], label_set: LabelSet) -> Metrics:
    if not (rows := [row for row in rows if row.record.label is not None]):
        return {}
    if label_set.names:
        return compute_class_metrics([(row.record.label, row.result.class_name) for row in rows])
    labels, scores = np.array([(row.record.label, row.result.score) for row in rows], float).T
    return _compute_score_metrics(labels, scores, label_set)


def read_prediction(row: Row, gold: Utterance, label_set: LabelSet) -> ScoredRow[Utterance]:
    name = label_set.class_field if label_set.names else "score"
    value = row.values.get(match_columns(tuple(row.values), ((name, "prediction", "label"),)).get(name, ""))
    if label_set.names:
        return ScoredRow(gold, Result(label=label_set.resolve_class(parse_label(value))))
    if (score := parse_number(value)) is None:
        raise ValueError(f"a prediction needs a number as its 'score'. Received: {value!r:.60}")
    return ScoredRow(gold, Result(score=score))
