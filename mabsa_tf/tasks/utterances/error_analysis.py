"""The errors on utterances, in their score or class."""

from mabsa_tf.data.labels import LabelSet, get_score_polarity
from mabsa_tf.reporting.formatting import format_score
from mabsa_tf.tasks.error_analysis import ErrorAnalysis
from mabsa_tf.tasks.metrics import ScoredRow
from mabsa_tf.tasks.utterances.schema import Utterance

_WRONG_STRENGTH = "wrong strength"


class UtteranceErrorAnalysis(ErrorAnalysis[Utterance]):
    """Scores are compared in steps of a sixth of their range, which is 1 on the scale from -3 to 3."""

    def __init__(self, label_set: LabelSet) -> None:
        super().__init__(label_set)
        if label_set.names:
            return
        low, high = label_set.bounds
        step = label_set.score_unit
        self.scale, self.bin_count = (low - step / 2, high + step / 2), 7
        self.calibration_titles = ("Mean score", "Mean label")
        self.confusion_description = (
            f"Scores range from {low:g} to {high:g}. A score or label within {step / 2:.3g} of {(low + high) / 2:g} "
            "is neutral."
        )
        self._declare_kind(self.class_error_kind, "The score's polarity differs from the label's. Largest error first.")
        self._declare_kind(
            _WRONG_STRENGTH, f"The polarity is correct, but the error exceeds {step:.3g}. Largest error first."
        )

    def _add_row(self, row: ScoredRow[Utterance]) -> None:
        label, result = row.record.label, row.result
        if isinstance(label, str) and result.class_name:
            self._add_classification(row.record, None, label, result)
        elif isinstance(label, float) and result.score is not None:
            self._add_score(row.record, label, result.score)

    def _add_score(self, utterance: Utterance, label: float, score: float) -> None:
        expected, predicted = (get_score_polarity(self.label_set.normalize_score(one)) for one in (label, score))
        self.confusion[expected, predicted] += 1
        self.points.append((score, label))
        if expected != predicted or abs(label - score) > self.label_set.score_unit:
            kind = _WRONG_STRENGTH if expected == predicted else self.class_error_kind
            scores = (format_score(one, self.label_set.bounds) for one in (label, score))
            self._add_error(kind, (abs(label - score),), utterance, None, *scores)
