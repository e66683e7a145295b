"""What the metrics of all tasks share. Error rows count as misses; what cannot be computed is left out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mabsa_tf.data.records import Record
from mabsa_tf.tasks.results import Result

# Fractions and counts by name, and nested metrics by split or dataset.
type Metrics = dict[str, Any]


@dataclass(frozen=True)
class ScoredRow[RecordType: Record]:
    """A labelled record and its prediction. `target_result` is the prediction with its gold spans as targets."""

    record: RecordType
    result: Result
    target_result: Result | None = None


def compute_accuracy_and_f1(
    gold: Sequence[Hashable], predicted: Sequence[Hashable], weighted: bool = False
) -> tuple[float, float]:
    """F1 is the mean over the classes that occur, plain or `weighted` by gold count. A prediction of None is a miss."""
    gold_array, predicted_array = np.array(gold, object), np.array(predicted, object)
    classes = sorted({*gold, *predicted} - {None}, key=str)
    gold_counts = np.array([np.sum(gold_array == name) for name in classes])
    hit_counts = np.array([np.sum((gold_array == name) & (predicted_array == name)) for name in classes])
    f1 = 2 * hit_counts / (gold_counts + [np.sum(predicted_array == name) for name in classes])
    return float(hit_counts.sum() / len(gold)), float(np.average(f1, weights=gold_counts if weighted else None))


def compute_class_metrics(pairs: Sequence[tuple[Hashable, Hashable]], prefix: str = "") -> Metrics:
    """Compute accuracy and macro F1 of (gold, predicted) `pairs`."""
    accuracy, macro_f1 = compute_accuracy_and_f1([gold for gold, _ in pairs], [predicted for _, predicted in pairs])
    return {f"{prefix}accuracy": accuracy, f"{prefix}macro_f1": macro_f1}
