"""Label sets: what the labels in the data mean."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pydantic import TypeAdapter, ValidationError

from mabsa_tf.configs import POLARITIES, SCORE_LIMIT, Config
from mabsa_tf.configs.base import MAX_CLASSES, ClassNames, ScoreRange
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.errors import MabsaError, describe_validation_errors

# A class name or a number.
type Label = str | float

_POLARITY_BY_NAME = {name: polarity for polarity in POLARITIES for name in (polarity, polarity[:3])}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DECLARE_CLASSES = "declare the classes in increasing order with `labels` (--set labels=[negative,positive])"
_DECLARE_RANGE = "the scale with `score_range` (--set score_range=[1,5])"


def parse_number(value: object) -> float | None:
    """Parse a finite number. Scores and seconds have no thousands separator, so a comma is a decimal comma."""
    text = str(value).replace(",", ".").replace("\N{MINUS SIGN}", "-").strip()
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def parse_label(value: object) -> Label:
    """Parse a number, a polarity in any of its spellings, or another class name."""
    if isinstance(value, list | tuple | dict):
        raise ValueError(f"expected one class name or number. Received: {value!r:.60}")
    number, name = parse_number(value), str(value).strip()
    return _POLARITY_BY_NAME.get(name.lower(), name) if number is None else number


def get_score_polarity(score: float) -> str:
    """Get the polarity of a score from -3 to 3, which is neutral if the score rounds to 0."""
    return POLARITIES[(round(score) > 0) - (round(score) < 0) + 1]


def _format_labels(counts: Counter[Label]) -> str:
    labels = sorted(counts, key=lambda label: (isinstance(label, str), label))
    shown = [f"{label:g}" if isinstance(label, float) else f"{label!r:.40}" for label in labels[:12]]
    return ", ".join(shown + ["..."] * (len(labels) > len(shown)))


@dataclass(frozen=True)
class LabelSet:
    """Either classes, with the integer `codes` that stand for them in data, or a range of scores.

    With neither, the meaning of the labels is undeclared, and `infer` settles it.
    """

    names: tuple[str, ...] | None = None
    codes: tuple[int, ...] | None = None
    score_range: tuple[float, float] | None = None

    @classmethod
    def from_config(cls, config: Config) -> Self:
        names = config.class_names if config.label_codes else config.labels
        names = names and tuple(_POLARITY_BY_NAME.get(name.lower(), name) for name in names)
        return cls(names, config.label_codes, getattr(config, "score_range", None))

    @classmethod
    def from_options(cls, options: ReadOptions) -> Self:
        try:
            names = options.labels and TypeAdapter(ClassNames).validate_python(options.labels)
            score_range = options.score_range and TypeAdapter(ScoreRange).validate_python(options.score_range)
        except ValidationError as error:
            raise MabsaError(f"Invalid label set{describe_validation_errors(error.errors())}.") from None
        names = tuple(_POLARITY_BY_NAME.get(name.lower(), name) for name in names or ())
        return cls(names or None, None, tuple(score_range or ()) or None)  # type: ignore[arg-type]

    @property
    def is_declared(self) -> bool:
        return bool(self.names or self.score_range)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.names or POLARITIES

    @property
    def class_field(self) -> str:
        """The name of a result's class."""
        return "polarity" if set(self.class_names) <= set(POLARITIES) else "label"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.score_range or (-SCORE_LIMIT, SCORE_LIMIT)

    @property
    def score_unit(self) -> float:
        """The length, in this range, of one unit of the network's."""
        low, high = self.bounds
        return (high - low) / (2 * SCORE_LIMIT)

    def normalize_score(self, score: float) -> float:
        """Map `score` linearly from this range to the network's, -3 to 3."""
        low, high = self.bounds
        return (score - (low + high) / 2) * (2 * SCORE_LIMIT / (high - low))

    def denormalize_score(self, score: float) -> float:
        low, high = self.bounds
        return score * self.score_unit + (low + high) / 2

    def infer(self, labels: Iterable[Label], allows_scores: bool) -> Self:
        """Complete this label set from the `labels` of a dataset. Raises MabsaError if they are ambiguous."""
        counts = Counter(labels)
        numbers = sorted(label for label in counts if isinstance(label, float))
        if self.names:
            return self if self.codes else replace(self, codes=self._infer_codes(numbers))
        if self.score_range or not counts:
            return self
        if 2 * sum(counts[number] for number in numbers) < counts.total():
            return replace(self, names=_infer_names(counts))
        if not allows_scores:
            raise MabsaError(
                f"The labels are the numbers {_format_labels(counts)}, whose meaning differs between datasets. "
                f"Replace them by names, or {_DECLARE_CLASSES}."
            )
        is_integral = all(number.is_integer() for number in numbers)
        if len(numbers) > 1 and numbers[0] >= 0 and (is_integral or numbers[-1] <= 1 or numbers[-1] > SCORE_LIMIT):
            raise MabsaError(
                f"The labels are {_format_labels(counts)}, which are not clearly scores from -3 to 3. "
                f"Either {_DECLARE_CLASSES}, or {_DECLARE_RANGE}."
            )
        return self

    def _infer_codes(self, numbers: list[float]) -> tuple[int, ...] | None:
        codes = [int(number) for number in numbers if number.is_integer()]
        indices = range(len(self.class_names))
        if not codes or all(f"{code}" in self.class_names for code in codes):
            return None
        return tuple(codes if len(codes) == len(indices) else indices)

    def resolve_class(self, label: Label) -> str:
        """Get the class that `label` names or encodes. Raises ValueError if there is none."""
        name = f"{label:g}" if isinstance(label, float) else label
        if self.codes and label in self.codes:
            return self.class_names[self.codes.index(int(label))]
        for class_name in self.class_names:
            if class_name.casefold() == name.casefold():
                return class_name
        advice = f"; correct it, or {_DECLARE_CLASSES}" if isinstance(label, float) and not self.codes else ""
        raise ValueError(f"the label {name!r:.60} is none of {', '.join(self.class_names)}{advice}")

    def resolve_score(self, label: Label) -> float:
        """Get `label` as a score in this range. Raises ValueError if it is none."""
        low, high = self.bounds
        if isinstance(label, str) or not low <= label <= high:
            advice = "" if self.score_range else f"; correct it, or declare {_DECLARE_RANGE}"
            raise ValueError(f"the label {label!r:.60} is not a score from {low:g} to {high:g}{advice}")
        return label


def _infer_names(counts: Counter[Label]) -> tuple[str, ...]:
    spellings = {label.casefold(): label for label, _ in reversed(counts.most_common()) if isinstance(label, str)}
    others = spellings.keys() - set(POLARITIES)
    # Beside two polarities, another name is more likely a typing error than a class. It then fails in its own rows.
    if not others or len(spellings) - len(others) >= 2:
        return POLARITIES
    if not 2 <= len(spellings) <= MAX_CLASSES:
        raise MabsaError(
            f"Expected 2 to {MAX_CLASSES} classes, and the labels have {len(spellings)}: {_format_labels(counts)}. "
            f"Check the label column, or {_DECLARE_CLASSES}."
        )
    return tuple(spellings[name] for name in sorted(spellings))
