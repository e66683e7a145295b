"""Transcripts of Whisper, WhisperX and whisper.cpp."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from mabsa_tf.data.labels import parse_number
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.delimited import TABLE_SUFFIXES, get_column_names, read_delimited
from mabsa_tf.data.readers.json_files import convert_json_items, match_json_items
from mabsa_tf.data.readers.segments import attach_recording, make_segment
from mabsa_tf.data.rows import ReadOptions, Row, Values

_SEGMENT_KEYS = ("segments", "transcription")
# No utterance lasts this many seconds, and few are shorter in milliseconds.
_MIN_MILLISECONDS = 300


def _parse_segment(segment: Values) -> Values:
    """A word without valid times, as aligners give for numbers, is left out of `word_times`."""
    try:
        if "offsets" in segment:
            start, end = segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000
        else:
            start, end = float(segment["start"]), float(segment["end"])
        times = [[parse_number(word.get(key)) for key in ("start", "end")] for word in segment.get("words") or ()]
        values = make_segment(segment["text"], start, end, segment.get("speaker"))
    except KeyError, TypeError, AttributeError:
        raise ValueError("a segment needs 'start', 'end' and 'text'") from None
    valid = [(first, last) for first, last in times if first is not None and last is not None and first <= last]
    return values | {"word_times": [[first - start, last - start] for first, last in valid]}


def _get_segments(transcript: Values) -> list[Values] | None:
    return next((transcript[key] for key in _SEGMENT_KEYS if isinstance(transcript.get(key), list)), None)


def _read_json(path: Path, options: ReadOptions) -> Iterator[Row]:
    def convert(row: Row) -> Iterator[Row]:
        for number, segment in enumerate(_get_segments(row.values), 1):  # type: ignore[arg-type]
            yield Row.parse(f"{path}, segment {number}", path.parent, _parse_segment, segment)

    return attach_recording(convert_json_items(convert, "a list of 'segments'")(path, options), path, options)


def _parse_table_row(values: Values) -> Values:
    start, end, text = values.values()
    return make_segment(text, int(start) / 1000, int(end) / 1000)


def _matches_table(path: Path, options: ReadOptions) -> bool:
    """Whisper writes milliseconds, where a user's table of the same columns has seconds."""
    if get_column_names(path, options) != ["start", "end", "text"]:
        return False
    times = [
        [str(cell).strip() for cell in row.values.values()][:2]
        for row in read_delimited(path, options)
        if not row.error
    ]
    is_integral = bool(times) and all(start.isdecimal() and end.isdecimal() for start, end in times)
    return is_integral and median(int(end) - int(start) for start, end in times) >= _MIN_MILLISECONDS


def _read_table(path: Path, options: ReadOptions) -> Iterator[Row]:
    rows = (
        row if row.error else Row.parse(row.source_location, path.parent, _parse_table_row, row.values)
        for row in read_delimited(path, options)
    )
    return attach_recording(rows, path, options)


JSON = Reader(
    "whisper-json",
    (".json",),
    _read_json,
    match_json_items(_SEGMENT_KEYS, lambda item: _get_segments(item) is not None),
    is_timed=True,
)
TABLE = Reader("whisper-tsv", TABLE_SUFFIXES, _read_table, _matches_table, is_timed=True)
