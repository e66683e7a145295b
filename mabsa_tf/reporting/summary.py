"""The most frequent aspects of a dataset, and the distribution of their predicted classes."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.records import Span
from mabsa_tf.data.rows import Values
from mabsa_tf.reporting.excerpts import Excerpt, make_excerpt
from mabsa_tf.reporting.formatting import get_prediction_fields
from mabsa_tf.reporting.pages import write_page

_MAX_ASPECTS = 50


@dataclass(slots=True)
class ClassStatistics:
    """The class counts of one aspect or of whole texts, and the highest-ranked example of each class."""

    name: str
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Excerpt] = field(default_factory=dict)
    ranks: dict[str, float] = field(default_factory=dict)

    def add_prediction(self, class_name: str, rank: float, text: str, span: Span | None = None) -> None:
        self.counts[class_name] += 1
        if class_name not in self.ranks or rank > self.ranks[class_name]:
            self.ranks[class_name], self.examples[class_name] = rank, make_excerpt(text, span)

    def get_ordered_counts(self) -> list[tuple[str, int]]:
        """Get each class with its count: polarities from negative to positive, others most frequent first."""
        return sorted(self.counts.items()) if self.counts.keys() <= set(POLARITIES) else self.counts.most_common()


def _get_class_name(fields: Values) -> str | None:
    name = fields.get("polarity", fields.get("label"))
    return None if name is None else str(name)


class Summary:
    """Accumulates output records. Its memory grows only with the number of distinct aspects."""

    def __init__(self) -> None:
        self.texts = ClassStatistics("")
        self.aspects: dict[str, ClassStatistics] = {}
        self._neutral_score_sum = self._neutral_example_score = 0.0

    def _rank_score(self, polarity: str, score: float) -> float:
        """A record does not state its scale, so the mean of the neutral scores stands for the midpoint."""
        if polarity != "neutral":
            return -score if polarity == "negative" else score
        self._neutral_score_sum += score
        count = self.texts.counts[polarity] + 1
        midpoint = self._neutral_score_sum / count
        if count > 1 and abs(score - midpoint) >= abs(self._neutral_example_score - midpoint):
            return 0
        self._neutral_example_score = score
        return count

    def add_result(self, result: Values) -> None:
        """Count one result.

        Args:
            result: An output record, as `Result.to_dict` gives it.
        """
        prediction = get_prediction_fields(result)
        for aspect in prediction.get("aspects", ()):
            name, class_name = " ".join(aspect["text"].split()), _get_class_name(aspect) or "unclassified"
            statistics = self.aspects.setdefault(name.casefold().lstrip("#@ "), ClassStatistics(name))
            span = Span(aspect["start"], aspect["end"], class_name)
            statistics.add_prediction(class_name, aspect["confidence"], result["text"], span)
        if text_class := _get_class_name(prediction):
            rank = prediction.get("confidence") or self._rank_score(text_class, prediction.get("score", 0))
            self.texts.add_prediction(text_class, rank, result["text"])

    def get_top_aspects(self) -> list[ClassStatistics]:
        """Get the most frequent aspects, most frequent first."""
        return heapq.nlargest(_MAX_ASPECTS, self.aspects.values(), key=lambda aspect: aspect.counts.total())

    def save(self, path: Path, source_name: str, totals: str, overwrite: bool = False) -> None:
        """Write the summary as a self-contained HTML page.

        Args:
            path: The page's file.
            source_name: The name of the input, for the title.
            totals: A sentence with the run's row counts.
            overwrite: Whether it may replace a file that is not an earlier output.
        """
        write_page(path, overwrite, "summary.html", f"Summary of {source_name}", summary=self, totals=totals)
