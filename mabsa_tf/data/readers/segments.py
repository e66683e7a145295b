"""What the timed transcripts share: each row is a segment of one recording."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mabsa_tf.data.rows import ReadOptions, Row, Values

_RECORDING_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".mp4", ".ogg", ".opus", ".webm", ".mkv", ".mov")


def make_segment(text: object, start: float, end: float, speaker: object = None) -> Values:
    values = {"text": " ".join(str(text).split()), "audio_start": start, "audio_end": end, "start": start, "end": end}
    return values | ({"speaker": speaker} if speaker else {})


def attach_recording(rows: Iterable[Row], path: Path, options: ReadOptions) -> Iterator[Row]:
    """Number `rows`, and give each the recording of `options`, or else the one beside `path` with the same name."""
    candidates = (path.with_suffix(suffix) for suffix in _RECORDING_SUFFIXES)
    if not (recording := options.recording or next(filter(Path.is_file, candidates), None)):
        options.on_warning(
            f"No recording was found beside {path}, so only its text is read; set `recording` (--audio)."
        )
    for number, row in enumerate(rows, 1):
        row.values |= {"id": number, "audio": recording}
        yield row
