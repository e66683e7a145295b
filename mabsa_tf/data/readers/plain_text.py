"""One text on each line."""

from collections.abc import Iterator
from pathlib import Path

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import TEXT_SUFFIXES, make_line_reader, match_most_lines
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError

_has_structure = match_most_lines(r'\S\t+\S|####|^\s*\{\s*"|\d\s*-->\s*\d')


def _read_plain_text(path: Path, options: ReadOptions) -> Iterator[Row]:
    if not options.format and _has_structure(path, options):
        raise MabsaError(
            f"{path} has columns, labels or markup of no known format. Add a header, or set `format` (--format): "
            "'text' reads each complete line as a text."
        )
    return make_line_reader(lambda line: {"text": line})(path, options)


TEXT = Reader("text", TEXT_SUFFIXES, _read_plain_text)
