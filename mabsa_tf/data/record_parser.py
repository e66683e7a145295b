"""Rows to records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from mabsa_tf.data.columns import (
    FULL_TEXT_NAME,
    check_columns,
    format_column_option,
    get_nested_value,
    match_columns,
    normalize_column_name,
)
from mabsa_tf.data.records import ParseContext, Record
from mabsa_tf.data.rows import ReadOptions, Row, Values, is_blank
from mabsa_tf.errors import MabsaError, describe_validation_errors

# Where Twitter's APIs put a tweet whose `text` they truncate.
_FULL_TEXT_PATHS = ("extended_tweet.full_text", "note_tweet.text", FULL_TEXT_NAME)
_COMPARED_CHARACTERS = 20


def _get_untruncated_text(text: str, context: ParseContext) -> str:
    values = context.row.values
    candidates = [get_nested_value(values, path) for path in _FULL_TEXT_PATHS]
    if isinstance(retweeted := values.get("retweeted_status"), dict) and text.startswith("RT @"):
        originals = (get_nested_value(retweeted, path) for path in (*_FULL_TEXT_PATHS, "text"))
        candidates += [f"{text.partition(': ')[0]}: {original}" for original in originals if original]
    for candidate in candidates:
        if isinstance(candidate, str) and candidate != text and candidate.startswith(text[:_COMPARED_CHARACTERS]):
            return candidate if len(candidate) > len(text) or "…" in text else text
    if str(values.get("truncated")).lower() == "true" or (text.startswith("RT @") and text.endswith("…")):
        context.warnings.append("the text is truncated, and the row has no full text")
    return text


@dataclass(frozen=True)
class RecordParser:
    """Validates rows as records of `record_class`. Labels are read only if `labelled`."""

    record_class: type[Record]
    options: ReadOptions
    labelled: bool

    def check_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        return check_columns(rows, self.record_class.get_field_aliases(self.labelled), self.options)

    def match_columns(self, row: Row) -> dict[str, str]:
        """Get the column of `row` that holds each field."""
        fields = self.record_class.get_field_aliases(self.labelled)
        return match_columns(tuple(row.values), fields, tuple(self.options.columns.items()))

    def parse_row(self, row: Row) -> Record:
        """Validate `row`. Raises MabsaError, whose message starts with the row's location."""
        try:
            return self._parse_row(row)
        except ValidationError as error:
            raise MabsaError(f"{row.source_location}: {describe_validation_errors(error.errors())}") from None
        except ValueError as error:
            raise MabsaError(f"{row.source_location}: {error}") from None

    def _parse_row(self, row: Row) -> Record:
        if row.error:
            raise ValueError(row.error)
        columns = self.match_columns(row)
        if "text" not in columns:
            raise ValueError(f"no 'text' among {list(row.values)}; name its column with {format_column_option('text')}")
        unread = () if self.labelled else self.record_class.get_label_fields()
        fields = {
            name: value
            for name, column in columns.items()
            if name not in unread and not is_blank(value := row.values[column])
        }
        if "text" not in fields:
            raise ValueError("the text is empty")
        context = ParseContext(row, columns, self.options, self.labelled)
        if row.is_tabular:  # a spreadsheet stores a text such as 2024 as a number
            fields["text"] = str(fields["text"])
        if isinstance(fields["text"], str) and "text" not in self.options.columns:
            fields["text"] = _get_untruncated_text(fields["text"], context)
        fields = self.record_class.arrange_fields(fields, context)
        extra = _get_extra_values(row, columns)
        return self.record_class(**fields, source_location=row.source_location, extra=extra, warnings=context.warnings)

    def make_invalid_record(self, row: Row) -> Record:
        """Keep the id, the text and the other columns of a row that failed validation."""
        try:
            columns = self.match_columns(row)
        except MabsaError:
            columns = {}
        fields = {name: row.values.get(columns.get(name, "")) for name in ("id", "text")}
        extra = _get_extra_values(row, columns)
        return self.record_class.model_construct(**fields, source_location=row.source_location, extra=extra)


def _get_extra_values(row: Row, columns: dict[str, str]) -> Values:
    """Select the values that pass through to the result: all of a table's, else all but the native fields."""
    used = {
        column
        for name, column in columns.items()
        if name in ("id", "text") or (not row.is_tabular and name == normalize_column_name(column))
    }
    return {column: value for column, value in row.values.items() if column not in used}
