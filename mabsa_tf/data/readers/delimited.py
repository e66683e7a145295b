"""CSV and TSV files with a header."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from mabsa_tf.data.formulas import unescape_formula
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.header import (
    HEADER_SEARCH_ROWS,
    TableLine,
    describe_missing_header,
    find_header,
    make_table_rows,
    warn_about_title_rows,
)
from mabsa_tf.data.readers.lines import TEXT_SUFFIXES, read_lines
from mabsa_tf.data.rows import MAX_CHARACTERS, ReadOptions, Row
from mabsa_tf.errors import MabsaError, format_list

TABLE_SUFFIXES = (".tsv", ".csv")
# With one column, any delimiter fits the header; the tab comes first, as the least likely to occur in the text.
_DELIMITERS = "\t,;|"
csv.field_size_limit(max(csv.field_size_limit(), 10 * MAX_CHARACTERS))


class Layout(NamedTuple):
    delimiter: str
    header: TableLine


def _split_lines(
    lines: Iterator[tuple[int, str]], delimiter: str, is_quoted: bool = True, is_padded: bool = False
) -> Iterator[TableLine]:
    """Split lines into cells. After an unmatched quote, only its own line is invalid."""
    pending: deque[tuple[int, str]] = deque()
    consumed: list[tuple[int, str]] = []

    def feed_lines() -> Iterator[str]:
        while line := (pending.popleft() if pending else next(lines, None)):
            consumed.append(line)
            yield line[1]

    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    while True:
        try:
            for cells in csv.reader(
                feed_lines(), delimiter=delimiter, quoting=quoting, skipinitialspace=is_padded, strict=True
            ):
                yield TableLine(consumed[0][0], cells)
                consumed.clear()
            return
        except csv.Error as error:
            message = f"cannot split the row ({error}); put the cell in quotes and double those inside it"
            yield TableLine(consumed[0][0], error=message)
            pending.extendleft(reversed(consumed[1:]))
            consumed.clear()


def _has_merged_rows(line: TableLine, delimiter: str) -> bool:
    """Whether every line of a multi-line row would be a complete row by itself, as after two stray quotes."""
    if len(line.cells) < 2 or not any("\n" in str(cell) or "\r" in str(cell) for cell in line.cells):
        return False
    parts = [part for part in delimiter.join(map(str, line.cells)).splitlines() if part.strip()]
    return len(parts) > 1 and all(part.count(delimiter) >= len(line.cells) - 1 for part in parts)


def _is_quoted_tsv(path: Path, options: ReadOptions) -> bool:
    """Spreadsheets quote TSV cells; scripts do not, and then a quote in the text breaks a line or joins two."""
    return not any(line.error or _has_merged_rows(line, "\t") for line in _split_lines(read_lines(path, options), "\t"))


def _read_samples(path: Path, options: ReadOptions) -> dict[str, list[TableLine]]:
    sample = list(islice(read_lines(path, options), 2 * HEADER_SEARCH_ROWS))
    return {delimiter: list(_split_lines(iter(sample), delimiter)) for delimiter in _DELIMITERS}


def _count_aligned_rows(lines: list[TableLine]) -> int:
    return max(Counter(len(line.cells) for line in lines if len(line.cells) > 1).values(), default=0)


def find_layout(
    path: Path, options: ReadOptions, find: Callable[[list[TableLine], ReadOptions], TableLine | None] = find_header
) -> Layout | None:
    """Find the delimiter that splits the header, which `find` locates, into the most columns."""
    samples = _read_samples(path, options)
    most_aligned = max(map(_count_aligned_rows, samples.values()))
    layouts = []
    for delimiter, lines in samples.items():
        if header := find(lines, options):
            is_first = not any(line.width for line in lines if line.number < header.number)
            # Under the wrong delimiter, a data row such as "a; tweet; b" is wider than the real header above it.
            if is_first or header.names == ["text"] or 2 * _count_aligned_rows(lines) > most_aligned - 1:
                layouts.append(Layout(delimiter, header))
    return max(layouts, key=lambda layout: len(layout.header.cells), default=None)


def read_body_lines(path: Path, options: ReadOptions, layout: Layout) -> Iterator[TableLine]:
    """Yield the rows below the header."""
    header, delimiter = layout.header, layout.delimiter
    # Our own output quotes all text, and escapes formulas.
    is_own_output = header.names[:2] == ["id", "text"] and "warnings" in header.names
    is_quoted = delimiter != "\t" or is_own_output or _is_quoted_tsv(path, options)
    is_padded = len(header.cells) > 1 and all(str(cell).startswith(" ") for cell in header.cells[1:])
    merged = []
    lines = islice(read_lines(path, options), header.number - 1, None)
    for line in islice(_split_lines(lines, delimiter, is_quoted, is_padded), 1, None):
        if is_own_output:
            line = line._replace(cells=[unescape_formula(str(cell)) for cell in line.cells])
        elif _has_merged_rows(line, delimiter):
            line_count = len(delimiter.join(map(str, line.cells)).splitlines())
            merged.append(f"lines {line.number} to {line.number + line_count - 1}")
        yield line
    if merged:
        options.on_warning(
            f"{path}: these lines were read as one row each because of quotes, but look like separate rows. "
            f"If they are, put their text in quotes and double the quotes inside it.{format_list(merged)}"
        )


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Row]:
    samples = _read_samples(path, options)
    if (layout := find_layout(path, options)) is None:
        raise MabsaError(f"{path}: {describe_missing_header(max(samples.values(), key=_count_aligned_rows), options)}.")
    location = f"{path}, line"
    warn_about_title_rows(layout.header, samples[layout.delimiter], location, options)
    return make_table_rows(layout.header, read_body_lines(path, options, layout), location, path.parent, options)


def get_column_names(path: Path, options: ReadOptions) -> list[str]:
    """Get the normalized names in the header, or none if the file has no header with a text column."""
    return layout.header.names if (layout := find_layout(path, options)) else []


def _matches_table(path: Path, options: ReadOptions) -> bool:
    """A text file is a table if the user named a column, or its header has several."""
    if options.columns:
        return True
    layout = find_layout(path, options)
    if layout is None or len(layout.header.names) < 2:
        return False
    lines = [line for line in _read_samples(path, options)[layout.delimiter] if line.width]
    return layout.delimiter == "\t" or (len(lines) > 1 and _count_aligned_rows(lines) == len(lines))


CSV = Reader("csv", TABLE_SUFFIXES, read_delimited)
TEXT_TABLE = Reader("tsv", TEXT_SUFFIXES, read_delimited, _matches_table)
