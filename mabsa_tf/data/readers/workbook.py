"""XLSX workbooks."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.header import (
    TableLine,
    describe_missing_header,
    find_header,
    make_table_rows,
    warn_about_title_rows,
)
from mabsa_tf.data.readers.lines import open_binary
from mabsa_tf.data.rows import SPLIT_NAMES, ReadOptions, Row
from mabsa_tf.errors import MabsaError


def _read_sheet_lines(sheet: Any) -> Iterator[TableLine]:
    from openpyxl.utils.escape import unescape

    def convert_cell(cell: object) -> object:
        return cell if isinstance(cell, int | float) else "" if cell is None else unescape(str(cell))

    sheet.reset_dimensions()  # some programs record too small a size
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield TableLine(number, list(map(convert_cell, cells)))


def _read_sheet(sheet: Any, header: TableLine, path: Path, options: ReadOptions) -> Iterator[Row]:
    location = f"{path}, sheet '{sheet.title}', row"
    warn_about_title_rows(header, _read_sheet_lines(sheet), location, options)
    has_split_name = normalize_column_name(sheet.title) in SPLIT_NAMES and "split" not in header.names
    lines = islice(_read_sheet_lines(sheet), header.number, None)
    for row in make_table_rows(header, lines, location, path.parent, options, missing_value=""):
        row.values |= {"split": sheet.title} if has_split_name else {}
        yield row


def _read_workbook(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Yield the rows of every visible sheet that has a header. A sheet named train, dev or test is that split."""
    import openpyxl

    with open_binary(path) as file:
        content = io.BytesIO(file.read())
    try:
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # zipfile, the XML parser and openpyxl raise unrelated types
        raise MabsaError(f"{path} is not a readable XLSX workbook ({error}). Save it again as .xlsx or CSV.") from error

    headers, skipped = {}, {}
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            skipped[sheet.title] = "it is hidden"
        elif header := find_header(_read_sheet_lines(sheet), options):
            headers[sheet] = header
        elif any(line.width for line in _read_sheet_lines(sheet)):
            skipped[sheet.title] = describe_missing_header(_read_sheet_lines(sheet), options)
    if skipped and not headers:
        raise MabsaError(" ".join(f"{path}, sheet '{title}': {reason}." for title, reason in skipped.items()))
    for title, reason in skipped.items():
        options.on_warning(f"{path}: skipped the sheet '{title}': {reason}.")
    for sheet, header in headers.items():
        yield from _read_sheet(sheet, header, path, options)


XLSX = Reader("xlsx", (".xlsx",), _read_workbook)
