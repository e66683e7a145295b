"""A table's header, and the rows under it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mabsa_tf.data.columns import FULL_TEXT_NAME, TEXT_NAMES, format_column_option, normalize_column_name
from mabsa_tf.data.labels import parse_number
from mabsa_tf.data.readers.lines import find_encoding_error
from mabsa_tf.data.rows import ReadOptions, Row, is_blank
from mabsa_tf.errors import MabsaError, format_count

MAX_COLUMNS = 2000
HEADER_SEARCH_ROWS = 50
_COMMON_NAMES = {"id", "label", "score", "sentiment", "polarity", "aspect", "brand", "image", "audio", "date"}


class TableLine(NamedTuple):
    """A row's first line number, and its cells or the reason that it has none."""

    number: int
    cells: Sequence[object] = ()
    error: str | None = None

    @property
    def width(self) -> int:
        """The number of cells up to the last one that is not blank."""
        return next((index for index in range(len(self.cells), 0, -1) if not is_blank(self.cells[index - 1])), 0)

    @property
    def names(self) -> list[str]:
        return [normalize_column_name(cell) for cell in self.cells if not is_blank(cell)]


def get_requested_text_columns(options: ReadOptions) -> set[str]:
    columns = options.columns.items()
    return {normalize_column_name(column) for name, column in columns if normalize_column_name(name) in TEXT_NAMES}


def _is_header(line: TableLine, width_above: int) -> bool:
    """A data cell may say "Tweet" too, so the rows above a header must be narrower, as a title is."""
    names = set(line.names)
    if names.isdisjoint((*TEXT_NAMES, FULL_TEXT_NAME)):
        return False
    if names & _COMMON_NAMES or names == {"text"}:
        return line.width >= width_above or len(names & _COMMON_NAMES) > 1
    has_numbers = any(parse_number(name) is not None for name in names)
    return line.width > width_above and (not has_numbers or ("text" in names and not width_above))


def find_header(lines: Iterable[TableLine], options: ReadOptions) -> TableLine | None:
    """Find the row that names the text's column. A single cell above a wider such row is a title."""
    requested, candidates, width_above = get_requested_text_columns(options), [], 0
    for line in islice(lines, HEADER_SEARCH_ROWS):
        if not requested.isdisjoint(line.names) if requested else _is_header(line, width_above):
            candidates.append(line)
        width_above = max(width_above, line.width)
    return next((line for line in candidates if len(line.names) > 1), candidates[0] if candidates else None)


def describe_missing_header(lines: Iterable[TableLine], options: ReadOptions) -> str:
    widest = max(islice(lines, HEADER_SEARCH_ROWS), key=lambda line: line.width, default=TableLine(1))
    expected = next(iter(get_requested_text_columns(options)), "text")
    columns = ", ".join(str(cell).strip() for cell in widest.cells[: widest.width])
    return (
        f"no column is named '{expected}'. The header seems to be row {widest.number}: {columns:.600}. "
        f"Name the text's column with {format_column_option('text')}, or add a header"
    )


def _make_unique(titles: list[str]) -> list[str]:
    """A repeated title gets trailing spaces, so that two text columns are still seen to be ambiguous."""
    counts, names = Counter[str](), []
    for number, title in enumerate(titles, 1):
        name = title or f"column {number}"
        names.append(name + " " * counts[name])
        counts[name] += 1
    return names


def make_table_rows(
    header: TableLine,
    lines: Iterable[TableLine],
    location: str,
    directory: Path,
    options: ReadOptions,
    missing_value: str | None = None,
) -> Iterator[Row]:
    """Name the cells of `lines`, and skip empty rows and repeats of the header. `location` precedes a row's number."""
    if header.width > MAX_COLUMNS:
        raise MabsaError(f"{location} {header.number}: {header.width:,} columns are over the limit of {MAX_COLUMNS:,}.")
    titles = [str(cell).strip() for cell in header.cells[:MAX_COLUMNS]]
    names, header_cells, repeat_count = _make_unique(titles), list(header.cells[: header.width]), 0
    for line in lines:
        row = Row(f"{location} {line.number}", directory=directory, error=line.error, is_tabular=True)
        if not line.error:
            if not (width := line.width):
                continue
            if list(line.cells[:width]) == header_cells:
                repeat_count += 1
                continue
            padded = [*line.cells, *[missing_value] * (len(names) - len(line.cells))]
            cells = zip(names, titles, padded, strict=False)
            row.values = {name: cell for name, title, cell in cells if title or not is_blank(cell)}
            row.error = find_encoding_error("".join(map(str, line.cells)))
            if width > len(names):
                row.error = f"{width} cells under {len(names)} columns; put text with the separator in quotes"
        yield row
    if repeat_count:
        options.on_warning(
            f"{location} {header.number}: skipped {format_count(repeat_count, 'repeat')} of this header."
        )


def warn_about_title_rows(header: TableLine, lines: Iterable[TableLine], location: str, options: ReadOptions) -> None:
    above = [line for line in islice(lines, HEADER_SEARCH_ROWS) if line.number < header.number]
    if count := sum(bool(line.width or line.error) for line in above):
        options.on_warning(f"{location} {header.number} is the header; skipped {format_count(count, 'row')} above it.")
