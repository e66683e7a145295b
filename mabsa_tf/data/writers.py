"""Results as JSON Lines, Parquet, CSV, TSV or XLSX. No cell can run as a formula."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import Any

from mabsa_tf.data.formulas import escape_formula
from mabsa_tf.data.rows import Values
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.optional import require_extra
from mabsa_tf.utils.outputs import check_replaceable, write_output

# Each call iterates over all rows again, so that they need not be held in memory.
type RowFactory = Callable[[], Iterator[Values]]

# An input's column with one of these names is renamed in every model's output.
RESULT_FIELDS = ("id", "text", "found", "aspects", "score", "polarity", "confidence", "warnings", "error")

_XLSX_MAX_ROWS, _XLSX_MAX_CELL_CHARACTERS = 1_048_576, 32_767
_MAX_EXACT_INTEGER = 10**15  # a spreadsheet keeps 15 digits
_PARQUET_GROUP_ROWS = 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _replace_non_finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def encode_json_line(row: Values) -> bytes:
    """Encode one line of strict JSON. A lone surrogate, which UTF-8 cannot hold, is written as its escape."""
    text = json.dumps(_replace_non_finite(row), ensure_ascii=False, default=str)
    return text.encode(errors="backslashreplace") + b"\n"


def _format_text(value: object) -> str:
    """Replace a lone surrogate by one character, so that offsets stay valid."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def _flatten(row: Values) -> Values:
    cells = {}
    for name, value in row.items():
        if name == "aspects":
            cells["found"] = "; ".join(f"{one['text']}: {one.get('polarity') or one['label']}" for one in value)
        cells[name] = "; ".join(value) if name == "warnings" else value
    return cells


def order_columns(rows: Iterable[Values]) -> list[str]:
    """List the columns of all `rows`: the results' first, then the input's."""
    outputs, inputs = dict.fromkeys(["id", "text"]), dict[str, None]()
    for row in rows:
        names = list(row)
        boundary = names.index("warnings") if "warnings" in row else 0
        outputs |= dict.fromkeys(names[:boundary])
        inputs |= dict.fromkeys(names[boundary:])
    has_errors = outputs.pop("error", False) is None
    return list(outputs | dict.fromkeys(["warnings"] * ("warnings" in inputs) + ["error"] * has_errors) | inputs)


def _make_table(make_rows: RowFactory) -> Iterator[list[Any]]:
    """Yield a header, then each row's cells as text, numbers or None."""
    columns = order_columns(map(_flatten, make_rows()))
    yield list(map(_format_text, columns))
    for cells in map(_flatten, make_rows()):
        values = map(cells.get, columns)
        yield [value if isinstance(value, int | float | None) else _format_text(value) for value in values]


def _write_json_lines(make_rows: RowFactory, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(map(encode_json_line, make_rows()))


def _write_delimited(make_rows: RowFactory, path: Path) -> None:
    # Excel needs the byte-order mark to detect UTF-8. Quoting all text keeps it intact under any separator.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        for row in _make_table(make_rows):
            writer.writerow(escape_formula(value) if isinstance(value, str) else value for value in row)


def _escape_workbook_value(value: object) -> object:
    if isinstance(value, int) and abs(value) >= _MAX_EXACT_INTEGER:
        return str(value)
    return _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value) if isinstance(value, str) else value


def _write_workbook(make_rows: RowFactory, path: Path) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("results")
    for index, row in enumerate(_make_table(make_rows)):
        values = list(map(_escape_workbook_value, row))
        if index >= _XLSX_MAX_ROWS or any(len(str(value)) > _XLSX_MAX_CELL_CHARACTERS for value in values):
            sheet.close()
            raise MabsaError(
                f"Result {index} does not fit XLSX, which holds {_XLSX_MAX_ROWS:,} rows and "
                f"{_XLSX_MAX_CELL_CHARACTERS:,} characters a cell. Write .csv or .jsonl."
            )
        cells = [openpyxl.cell.WriteOnlyCell(sheet, value) for value in values]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # openpyxl takes a leading = for a formula
        sheet.append(cells)
    workbook.save(path)


def _infer_arrow_schema(make_rows: RowFactory) -> Any:
    """An input's column keeps its type if all its values are numbers or all booleans; otherwise it is text."""
    import pyarrow as arrow

    kinds: dict[str, set[str]] = defaultdict(set)
    aspect: Values = {"text": "", "start": 0, "end": 0, "polarity": "", "confidence": 0.0}
    for row in make_rows():
        aspect = next(iter(row.get("aspects") or ()), aspect)
        for name, value in row.items():
            if type(value) is int and abs(value) > 2**53:  # a float64 would round it
                kinds[name].add("long" if abs(value) < 2**63 else "str")
            elif value is not None:
                kinds[name].add(type(value).__name__)

    def get_type(name: str) -> Any:
        if name in ("aspects", "warnings"):
            return arrow.list_(arrow.string() if name == "warnings" else arrow.scalar(_to_encodable(aspect)).type)
        for allowed, arrow_type in (({"int", "long"}, "int64"), ({"int", "float"}, "float64"), ({"bool"}, "bool")):
            if kinds[name] and kinds[name] <= allowed:
                return arrow.type_for_alias(arrow_type)
        return arrow.string()

    return arrow.schema({name: get_type(name) for name in order_columns(make_rows())})


def _to_encodable(value: object) -> object:
    if isinstance(value, list):
        return list(map(_to_encodable, value))
    if isinstance(value, dict):
        return {name: _to_encodable(item) for name, item in value.items()}
    return _format_text(value) if isinstance(value, str) else value


def _write_parquet(make_rows: RowFactory, path: Path) -> None:
    import pyarrow as arrow
    import pyarrow.parquet

    schema = _infer_arrow_schema(make_rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for group in batched(make_rows(), _PARQUET_GROUP_ROWS, strict=False):
            columns = {}
            for column in schema:
                convert = _format_text if column.type == arrow.string() else _to_encodable
                columns[column.name] = [
                    None if (value := row.get(column.name)) is None else convert(value) for row in group
                ]
            writer.write_table(arrow.table(columns, schema))


WRITERS = {
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": _write_workbook,
}


def check_output_path(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise MabsaError, before any work is done, if `write_rows` could not or should not write `output`."""
    if output.suffix.lower() not in WRITERS:
        raise MabsaError(f"Cannot write '{output.suffix}' files. The formats are: {' '.join(WRITERS)}")
    if output.suffix.lower() == ".parquet":
        require_extra("parquet", "pyarrow")
    for source in inputs:
        is_input = source.exists() and output.exists() and output.samefile(source)
        if is_input or source.resolve() in output.resolve().parents:
            raise MabsaError(f"{output} is the input itself, or inside it; choose another name.")
    check_replaceable(output, overwrite)


def write_rows(output: Path, make_rows: RowFactory, overwrite: bool = False) -> None:
    """Write `output` atomically, in the format that its suffix names."""
    with write_output(output, overwrite) as temporary_path:
        WRITERS[output.suffix.lower()](make_rows, temporary_path)
