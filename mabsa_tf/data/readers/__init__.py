"""Files to rows. Each format has a named reader, which is selected by the file's extension and first lines."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.readers import (
    annotation_tools,
    api_pages,
    csd,
    delimited,
    json_files,
    mosi,
    news,
    parquet,
    pickles,
    plain_text,
    pyabsa,
    semeval,
    subtitles,
    tagged_lines,
    twitter,
    whisper,
    workbook,
)
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import TEXT_SUFFIXES, get_format_suffix
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError

# The first match is taken, so each general format follows its special cases.
_READERS = (
    whisper.JSON,
    annotation_tools.LABEL_STUDIO,
    annotation_tools.PRODIGY,
    annotation_tools.DOCCANO,
    api_pages.API_PAGES,
    news.NEWSMTSC,
    twitter.JOINT_JSON,
    json_files.JSON,
    json_files.JSON_LINES,
    twitter.TSV,
    mosi.MMSA_TABLE,
    mosi.CM_BERT,
    news.SENTFIN,
    whisper.TABLE,
    tagged_lines.E2E_ABSA,
    tagged_lines.ASTE,
    pyabsa.APC,
    pyabsa.ATEPC,
    pyabsa.MARKED_LINES,
    delimited.TEXT_TABLE,
    semeval.TWEETS,
    semeval.TOPICS,
    delimited.CSV,
    plain_text.TEXT,
    workbook.XLSX,
    parquet.PARQUET,
    semeval.XML,
    pickles.PICKLE,
    csd.CSD,
    subtitles.SUBTITLES,
)
READERS = {reader.name: reader for reader in _READERS}
# In order of preference, for a directory that holds one split in several formats.
SUFFIXES = (
    *(".jsonl", ".ndjson", ".tsv", ".csv", ".xlsx", ".json", ".parquet", ".xml", ".pkl", ".pickle", ".csd"),
    *(*TEXT_SUFFIXES, ".srt", ".vtt"),
)


def get_reader(path: Path, options: ReadOptions) -> Reader:
    """Get the reader that `options.format` names, or else the one that matches the file."""
    if not path.is_file():
        raise MabsaError(
            f"{path} {'is a directory, not a file' if path.is_dir() else 'does not exist'}. Check the path."
        )
    formats = ", ".join(sorted(READERS))
    if options.format:
        if options.format.lower() not in READERS:
            raise MabsaError(f"`format` must be one of {formats}. Received: {options.format!r}.")
        return READERS[options.format.lower()]
    suffix, silent_options = get_format_suffix(path), replace(options, on_warning=lambda _: None)
    for reader in READERS.values():
        if suffix in reader.suffixes and reader.matches_file(path, silent_options):
            return reader
    raise MabsaError(f"{path}: '{path.suffix}' is not a known extension. Set `format` (--format) to one of {formats}.")


def _attach_recording(rows: Iterable[Row], path: Path, options: ReadOptions) -> Iterator[Row]:
    for row in rows:
        names = {*map(normalize_column_name, row.values), *map(normalize_column_name, options.columns)}
        if not row.error and ("audio" in names or not names & {"start", "end", "audio_start", "audio_end"}):
            raise MabsaError(
                f"`recording` (--audio) has no effect on {path}: it is for rows with `start` and `end`, and no `audio`."
            )
        row.values["audio"] = options.recording
        yield row


def read_rows(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[Row]:
    """Read a file in any known format, lazily where the format allows.

    Args:
        path: The file, which may be compressed with gzip, bzip2 or xz.
        options: How to read it.

    Returns:
        Its rows in order, as `Model.predict` takes them. An invalid row has an `error`; a file that cannot be read
        at all raises MabsaError.
    """
    path, options = Path(path), options or ReadOptions()
    reader = get_reader(path, options)
    rows = reader.read(path, options)
    return _attach_recording(rows, path, options) if options.recording and not reader.is_timed else rows
