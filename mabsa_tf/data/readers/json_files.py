"""JSON Lines and JSON documents, and the formats that are built on them."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import (
    find_encoding_error,
    parse_line,
    read_lines,
    read_nonblank_lines,
    read_sample_lines,
)
from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError

MAX_DEPTH = 64
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SAMPLE_ITEMS = 20
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"


def _parse_json(text: str) -> object:
    try:
        # Concatenating files leaves byte-order marks inside the result.
        document = json.loads(text.lstrip("\ufeff"), strict=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        level = [document]
        for _ in range(MAX_DEPTH):
            children = (
                item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
            )
            level = [child for items in children for child in items if isinstance(child, dict | list)]
        if level:
            raise ValueError(_TOO_DEEP)
    return document


def _get_values(item: object) -> Values:
    if not isinstance(item, dict | str):
        raise ValueError(f'expected an object such as {{"text": "..."}}. Received: {item!r:.60}')
    return {"text": item} if isinstance(item, str) else item


def _parse_json_line(line: str) -> Values:
    try:
        return _get_values(_parse_json(line))
    except json.JSONDecodeError as error:
        raise ValueError(f"invalid JSON ({error.msg}, column {error.colno}); write one object on each line") from None


def _is_document(path: Path, options: ReadOptions) -> bool:
    """Whether the file is one JSON value. The extension does not tell, as people use each for both."""
    lines = [line.strip() for _, line in islice(read_nonblank_lines(path, options), 3)]
    if not lines or lines[0].startswith("["):
        return bool(lines)
    return lines[0].startswith("{") and not any(line.startswith("{") and line.endswith("}") for line in lines)


def read_json_items(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Yield a row for each line of JSON Lines, each item of a JSON list, or a document's one object."""
    if not _is_document(path, options):
        return (parse_line(path, number, line, _parse_json_line) for number, line in read_nonblank_lines(path, options))
    text = "".join(line for _, line in read_lines(path, options))
    try:
        if encoding_error := find_encoding_error(text):
            raise ValueError(encoding_error)
        document = _parse_json(text)
    except json.JSONDecodeError as error:
        raise MabsaError(f"{path}, line {error.lineno}: invalid JSON ({error.msg}).") from None
    except ValueError as error:
        raise MabsaError(f"{path}: {error}.") from None
    items = enumerate(document if isinstance(document, list) else [document], 1)
    return (Row.parse(f"{path}, item {number}", path.parent, _get_values, item) for number, item in items)


def match_json_items(
    keys: Iterable[str], matches_item: Callable[[Values], object]
) -> Callable[[Path, ReadOptions], bool]:
    """Make a `matches_file` for formats in which one of the first items satisfies `matches_item`.

    A file is parsed only if its first lines mention one of `keys`, as a large document takes long to parse.
    """

    def matches_file(path: Path, options: ReadOptions) -> bool:
        sample = "".join(read_sample_lines(path, options))
        if not any(f'"{key}"' in sample for key in keys):
            return False
        return any(matches_item(row.values) for row in islice(read_json_items(path, options), _SAMPLE_ITEMS))

    return matches_file


def convert_json_items(
    convert: Callable[[Row], Iterable[Row]], expected: str
) -> Callable[[Path, ReadOptions], Iterator[Row]]:
    """Make a `read` that applies `convert` to each item. `expected` describes an item, for one that does not fit."""

    def read(path: Path, options: ReadOptions) -> Iterator[Row]:
        for row in read_json_items(path, options):
            try:
                converted = [row] if row.error else list(convert(row))
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                reason = str(error) if type(error) is ValueError else f"expected {expected}"
                converted = [Row(row.source_location, directory=row.directory, error=reason)]
            yield from converted

    return read


JSON = Reader("json", JSON_SUFFIXES, read_json_items)
JSON_LINES = Reader("jsonl", (), read_json_items)
