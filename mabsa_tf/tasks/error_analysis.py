"""A model's errors on labelled rows: the confusion matrix, the calibration, and the worst errors of each kind."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.records import Record, Span
from mabsa_tf.reporting.excerpts import Excerpt, make_excerpt
from mabsa_tf.tasks.metrics import ScoredRow
from mabsa_tf.tasks.results import Aspect, Result

MAX_LISTED_ERRORS = 10


class PredictionError(NamedTuple):
    severity: tuple[float, ...]
    source_location: str
    excerpt: Excerpt
    label: str
    prediction: str


class CalibrationBin(NamedTuple):
    """Predictions of similar confidence or score: their mean, and their accuracy or mean label."""

    size: int
    mean_prediction: float
    mean_observation: float


class ErrorAnalysis[RecordType: Record](ABC):
    """Collects the errors of one task. The class attributes are those of a classifier.

    Args:
        label_set: The model's label set.

    Attributes:
        confusion: The count of each (label, prediction) pair, in which None is "no aspect".
        points: A (confidence, is correct) or (score, label) pair for each prediction.
        errors: The errors of each kind.
        error_descriptions: The meaning and the order of each kind.
    """

    confusion_description = "The diagonal holds the correct predictions."
    calibration_titles = ("Mean confidence", "Accuracy")
    scale, bin_count = (0.0, 1.0), 10

    def __init__(self, label_set: LabelSet) -> None:
        self.label_set = label_set
        self.confusion = Counter[tuple[str | None, str | None]]()
        self.points: list[tuple[float, float]] = []
        self.errors: dict[str, list[PredictionError]] = {}
        self.error_descriptions: dict[str, str] = {}
        self.class_error_kind = "wrong polarity" if label_set.class_field == "polarity" else "wrong class"
        self._declare_kind(self.class_error_kind, "The predicted class differs from the label. Most confident first.")

    def _declare_kind(self, kind: str, description: str) -> None:
        self.errors.setdefault(kind, [])
        self.error_descriptions[kind] = description

    @abstractmethod
    def _add_row(self, row: ScoredRow[RecordType]) -> None: ...

    def add_rows(self, rows: Iterable[ScoredRow[RecordType]]) -> None:
        """Analyze `rows`, except those that could not be predicted."""
        for row in rows:
            if not row.result.error:
                self._add_row(row)

    def _add_error(
        self, kind: str, severity: tuple[float, ...], record: Record, span: Span | None, label: str, prediction: str
    ) -> None:
        # The directory is left out, since a report is sent to other people.
        location = Path(record.source_location).name if record.id is None else f"id {record.id}"
        self.errors[kind].append(
            PredictionError(severity, location, make_excerpt(record.text, span), label, prediction)
        )

    def _add_classification(self, record: Record, span: Span | None, label: str, predicted: Aspect | Result) -> None:
        name, confidence = predicted.class_name, predicted.confidence
        self.confusion[label, name] += 1
        if confidence is not None:
            self.points.append((confidence, label == name))
        if label != name:
            description = f"{name}" if confidence is None else f"{name} ({confidence:.2f})"
            self._add_error(self.class_error_kind, (confidence or 0,), record, span, label, description)

    def get_confusion_axes(self) -> tuple[list[str | None], list[str | None]]:
        """Get the labelled and the predicted classes. Both have every class that occurs, in the label set's order."""
        occurring = {name for pair in self.confusion for name in pair if name is not None}
        ordered = dict.fromkeys([*self.label_set.class_names, *sorted(occurring)])
        names: list[str | None] = [name for name in ordered if name in occurring]
        labelled, predicted = (names + [None] * any(pair[axis] is None for pair in self.confusion) for axis in (0, 1))
        return labelled, predicted

    def get_scale_fraction(self, value: float) -> float:
        """Get the position of a confidence or score on its scale, from 0 to 1."""
        return (value - self.scale[0]) / (self.scale[1] - self.scale[0])

    def compute_calibration_bins(self) -> list[CalibrationBin]:
        """Group `points` into bins of equal width, and get those that are not empty."""
        bins = defaultdict(list)
        for point in sorted(self.points):
            bins[min(int(self.get_scale_fraction(point[0]) * self.bin_count), self.bin_count - 1)].append(point)
        return [CalibrationBin(len(points), *np.mean(points, axis=0)) for points in bins.values()]

    def compute_calibration_error(self) -> float:
        """Compute the expected calibration error."""
        bins = self.compute_calibration_bins()
        return sum(one.size * abs(one.mean_prediction - one.mean_observation) for one in bins) / len(self.points)

    def get_worst_errors(self, kind: str) -> list[PredictionError]:
        """Get the most severe errors of one kind, worst first."""
        return heapq.nlargest(MAX_LISTED_ERRORS, self.errors[kind], key=lambda error: error.severity)
