"""Mapping a row's columns to the fields of a record."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping

from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError

# Each field's name, followed by the column names that stand for it when its own is absent.
type FieldAliases = tuple[tuple[str, ...], ...]

TEXT_NAMES = ("text", "sentence", "tweet", "post", "utterance", "transcript", "review")
# Read as the text only if no column has one of TEXT_NAMES.
FULL_TEXT_NAME = "full_text"


@functools.lru_cache(maxsize=4096)
def normalize_column_name(column: object) -> str:
    """Remove differences of case and spacing."""
    return re.sub(r"[\s_-]+", "_", str(column).strip().lower())


def format_column_option(field: str) -> str:
    return f"`ReadOptions.columns` (--column {field}=NAME)"


@functools.lru_cache(maxsize=256)
def match_columns(
    columns: tuple[str, ...], fields: FieldAliases, requested: tuple[tuple[str, str], ...] = ()
) -> dict[str, str]:
    """Get the column of each field: the `requested` one, else the one of that name, else one with an alias."""
    field_by_name = {name: names[0] for names in fields for name in names}
    if unknown := [name for name, _ in requested if normalize_column_name(name) not in field_by_name]:
        raise MabsaError(f"there is no field '{unknown[0]}'; the fields are {', '.join(names[0] for names in fields)}")
    mapped = {field_by_name[normalize_column_name(name)]: normalize_column_name(column) for name, column in requested}
    unmapped = [column for column in columns if normalize_column_name(column) not in mapped.values()]

    def select(candidates: Iterable[str], *names: str) -> list[str]:
        return [column for column in candidates if normalize_column_name(column) in names]

    matched = {}
    for name, *aliases in fields:
        if name in mapped:
            candidates = select(columns, mapped[name])
        else:
            fallback = select(unmapped, FULL_TEXT_NAME) if name == "text" else []
            candidates = select(unmapped, name) or select(unmapped, *aliases) or fallback
        if len(set(map(normalize_column_name, candidates))) < len(candidates):
            numbers = " and ".join(str(columns.index(column) + 1) for column in candidates[:5])
            raise MabsaError(f"the columns {numbers} have the same name '{candidates[0]}'; rename all but one")
        if len(candidates) > 1:
            raise MabsaError(
                f"the columns {candidates} could each be the {name}; choose one with {format_column_option(name)}"
            )
        if candidates:
            matched[name] = candidates[0]
    return matched


def get_nested_value(values: Values, path: str) -> object:
    """Get the value of a column, or of a dotted path such as user.name or media.0.url. It is None if absent."""
    if path in values:
        return values[path]
    value: object = values
    for key in path.split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, Mapping):
            value = value.get(key)
        else:
            return None
    return value


def check_columns(rows: Iterable[Row], fields: FieldAliases, options: ReadOptions) -> Iterator[Row]:
    """Yield `rows` with the requested dotted paths as columns.

    Raises MabsaError at once if a table's columns cannot work, and at the end if no row had a requested column.
    """
    requested = tuple(options.columns.items())
    paths = [column for _, column in requested if "." in column]
    unseen = {normalize_column_name(column): column for _, column in requested if column}
    first_row = None
    for row in rows:
        row.values |= {path: value for path in paths if (value := get_nested_value(row.values, path)) is not None}
        if unseen:
            present = set(map(normalize_column_name, row.values))
            unseen = {name: column for name, column in unseen.items() if name not in present}
        if first_row is None and not row.error:
            first_row = row
            if row.is_tabular or requested:
                try:
                    match_columns(tuple(row.values), fields, requested)
                except MabsaError as error:
                    raise MabsaError(f"{row.source_location}: {error}.") from None
            if row.is_tabular and unseen:
                break
        yield row
    if first_row and unseen:
        columns = ", ".join(map(str, first_row.values))
        raise MabsaError(f"{first_row.source_location}: there is no column '{unseen.popitem()[1]}', only {columns}.")
