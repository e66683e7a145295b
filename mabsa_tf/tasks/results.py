"""A model's prediction for one input."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mabsa_tf.data.rows import Values
from mabsa_tf.data.writers import RESULT_FIELDS, order_columns
from mabsa_tf.reporting.pages import render

# It ends the warning of a row whose media file could not be read.
TEXT_ONLY_SUFFIX = "; predicted from the text alone"
_MAX_DISPLAYED_RESULTS = 50
_PREDICTION_FIELDS = ("score", "polarity", "label", "confidence", "probabilities")


def _format_class(name: str | None, confidence: float | None, probabilities: dict[str, float] | None) -> str:
    distribution = ", ".join(f"{class_name} {value:.2f}" for class_name, value in (probabilities or {}).items())
    return f"{name} ({distribution or format(confidence, '.2f')})"


@dataclass(frozen=True)
class Aspect:
    """A span of the text and its class: `polarity` if the model's classes are polarities, else `label`.

    `confidence` is the probability of that class, given the span. `probabilities` has all classes', on request.
    """

    text: str
    start: int
    end: int
    polarity: str | None = None
    confidence: float = 1.0
    label: str | None = None
    probabilities: dict[str, float] | None = None

    @property
    def class_name(self) -> str | None:
        return self.polarity or self.label

    def to_dict(self) -> Values:
        values = {name: getattr(self, name, None) for name in ("text", "start", "end", *_PREDICTION_FIELDS)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(kw_only=True)
class Result:
    """The prediction for one input, or the `error` that prevented it. What the model does not predict is None.

    Attributes:
        aspects: The aspects that were extracted, or the requested targets.
        score: An utterance's score.
        polarity: The class of the whole text, if the model's classes are polarities; or the sign of `score`.
        label: The class of the whole text, with other classes.
        confidence: The probability of that class.
        probabilities: The probability of each class, on request.
        outputs: The fields of output heads that users registered.
        extra: The input's other columns.
    """

    id: int | str | None = None
    text: str | None = None
    error: str | None = None
    aspects: list[Aspect] | None = None
    score: float | None = None
    polarity: str | None = None
    label: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    outputs: Values = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    extra: Values = field(default_factory=dict, repr=False)
    used_modalities: tuple[str, ...] = field(default=(), repr=False)
    # The fields that this model's other results may have, so that error rows name the input's columns alike.
    output_fields: tuple[str, ...] = field(default=(), repr=False)

    @property
    def class_name(self) -> str | None:
        return self.polarity or self.label

    def get_prediction(self) -> Values:
        """Get the fields of `to_dict` that the model predicted."""
        if self.error:
            return {"error": self.error}
        aspects = {} if self.aspects is None else {"aspects": [aspect.to_dict() for aspect in self.aspects]}
        values = {name: value for name in _PREDICTION_FIELDS if (value := getattr(self, name)) is not None}
        return aspects | values | self.outputs

    def to_dict(self) -> Values:
        """Get the documented output record, followed by the input's other columns."""
        record = {"id": self.id, "text": self.text, **self.get_prediction(), "warnings": self.warnings}
        for column, value in self.extra.items():
            name = str(column)
            while name.lower() in (*RESULT_FIELDS, *self.output_fields) or name in record:
                name = f"input_{name}"
            record[name] = value
        return record

    def format_summary(self) -> str:
        """Format the prediction for a terminal."""
        if self.error:
            return f"error: {self.error}"
        lines = [
            f"{one.text} [{one.start}:{one.end}]: {_format_class(one.class_name, one.confidence, one.probabilities)}"
            for one in self.aspects or ()
        ]
        if self.score is not None:
            lines.append(f"{self.score:+.2f} ({self.polarity})")
        elif self.class_name:
            lines.append(f"whole text: {_format_class(self.class_name, self.confidence, self.probabilities)}")
        return "\n".join(lines + [f"{name}: {value}" for name, value in self.outputs.items()]) or "no aspects found"

    def _repr_html_(self) -> str:
        return render("fragment.html", body="result.html", result=self.to_dict())


def has_unreadable_media(warnings: list[str]) -> bool:
    return any(warning.endswith(TEXT_ONLY_SUFFIX) for warning in warnings)


class Results(list[Result]):
    """A list of results that converts to a data frame, and that a notebook displays as highlighted text."""

    input_frame: Any = None  # the narwhals frame that they were predicted from

    def to_frame(self, backend: Literal["pandas", "polars"] | None = None) -> Any:
        """Convert to a data frame with one row for each result, and the columns of `Result.to_dict`.

        Args:
            backend: "pandas" or "polars". The default is the library of the input, whose index is kept, or else pandas.

        Returns:
            A data frame of that library.
        """
        import narwhals

        rows, source = [result.to_dict() for result in self], self.input_frame
        columns = {name: [row.get(name) for row in rows] for name in order_columns(rows)}
        frame = narwhals.from_dict(columns, backend=backend or ("pandas" if source is None else source.implementation))
        native = frame.to_native()
        if source is not None and frame.implementation.is_pandas_like() and len(source) == len(rows):
            index = narwhals.maybe_get_index(source)
            native.index = native.index if index is None else index
        return native

    def _repr_html_(self) -> str:
        displayed = [result.to_dict() for result in self[:_MAX_DISPLAYED_RESULTS]]
        return render("fragment.html", body="results.html", results=displayed, total=len(self))
