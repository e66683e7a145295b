"""The bytes and lines of a file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError

MAX_LINE_CHARACTERS = 2**28
TEXT_SUFFIXES = (".atepc", ".apc", ".seg", ".dat", ".raw", ".txt")

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# SemEval and PyABSA put these after the format's own extension.
_TRAILING_SUFFIXES = (*_DECOMPRESSORS, ".gold", ".inference")
_UNDECODED = re.compile("[\udc80-\udcff]")
_ENCODING_ADVICE = "save the file as UTF-8, or set `encoding` (--encoding cp1252, --encoding utf-16)"
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 2**16, 50


def get_format_suffix(path: Path) -> str:
    """Get the extension that gives a file's format, such as .csv for posts.CSV.gz."""
    return next((suffix for suffix in map(str.lower, reversed(path.suffixes)) if suffix not in _TRAILING_SUFFIXES), "")


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    decompress = _DECOMPRESSORS.get(path.suffix.lower())
    try:
        with decompress(path) if decompress else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise MabsaError(f"{path} cannot be read{' or decompressed' * bool(decompress)}: {error}.") from error


@contextmanager
def _open_text(path: Path, options: ReadOptions, newline: str) -> Iterator[IO[str]]:
    """Undecodable bytes are kept as surrogates, so that they invalidate only their row."""
    with open_binary(path) as file:
        try:
            text = io.TextIOWrapper(file, options.encoding, "surrogateescape", newline)
        except LookupError:
            raise MabsaError(f"'{options.encoding}' is not a known encoding; try utf-8, utf-16 or cp1252.") from None
        try:
            yield text
        except UnicodeError:
            encoding = options.encoding.removesuffix("-sig")
            raise MabsaError(f"{path} is not {encoding} text; {_ENCODING_ADVICE}.") from None


def read_lines(path: Path, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Yield numbered lines with their endings. A lone CR ends a line only in a file where most do."""
    with _open_text(path, options, "") as file:
        sample = file.read(_SAMPLE_CHARACTERS)
        if "\0" in sample.partition("\n")[0]:
            raise UnicodeError
    uses_carriage_returns = len(re.findall("\r(?![\r\n])", sample)) > sample.count("\n")
    with _open_text(path, options, "" if uses_carriage_returns else "\n") as file:
        for number, line in zip(count(1), iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), strict=False):
            if len(line) == MAX_LINE_CHARACTERS:
                raise MabsaError(f"{path}, line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
            yield number, line


def read_nonblank_lines(path: Path, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are not blank, without their endings."""
    return ((number, line.rstrip("\r\n")) for number, line in read_lines(path, options) if line.strip())


def read_sample_lines(path: Path, options: ReadOptions) -> list[str]:
    return [line for _, line in islice(read_nonblank_lines(path, options), _SAMPLE_LINES)]


def match_most_lines(pattern: str) -> Callable[[Path, ReadOptions], bool]:
    """Make a `matches_file` for formats in which more than half of the first lines match `pattern`."""

    def matches_file(path: Path, options: ReadOptions) -> bool:
        lines = read_sample_lines(path, options)
        return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)

    return matches_file


def find_encoding_error(text: str) -> str | None:
    return f"it has bytes of another encoding; {_ENCODING_ADVICE}" if _UNDECODED.search(text) else None


def parse_line(path: Path, number: int, line: str, parse_values: Callable[[str], Values]) -> Row:
    row = Row.parse(f"{path}, line {number}", path.parent, parse_values, line)
    row.error = find_encoding_error(line) or row.error
    return row


def make_line_reader(parse_values: Callable[[str], Values]) -> Callable[[Path, ReadOptions], Iterator[Row]]:
    """Make a `read` for formats with one row on each line."""

    def read(path: Path, options: ReadOptions) -> Iterator[Row]:
        return (parse_line(path, number, line, parse_values) for number, line in read_nonblank_lines(path, options))

    return read
