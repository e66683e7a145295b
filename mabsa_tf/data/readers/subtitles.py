"""SRT and WebVTT subtitles."""

import html
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import find_encoding_error, read_lines
from mabsa_tf.data.readers.segments import attach_recording, make_segment
from mabsa_tf.data.rows import ReadOptions, Row

_TIMING = re.compile(r"\s*[\d:.,]+\s*-->")
_METADATA = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_WORD_TIME = re.compile(r"<[\d:.]{9,}>")
_MARKUP = re.compile(r"</?(?:[cv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>", re.IGNORECASE)
_VOICE = re.compile(r"<v(?:\.[^ >]*)? ([^<>]+)>")
_SPEAKER_PREFIX = re.compile(r"(?:>> ?)?(?P<bracket>\[)?(?P<name>[^\W\d][^:!?\[\]]{0,49})\]?: (?P<text>.+)")


@dataclass
class _Cue:
    line_number: int
    timing: str
    lines: list[str] = field(default_factory=list)


def _split_cues(path: Path, options: ReadOptions) -> list[_Cue]:
    """pysubs2 would put identifiers and comments in the cue before them, and it reports no line numbers."""
    lines = [line.strip() for _, line in read_lines(path, options)]
    cues: list[_Cue] = []
    state = "between"
    for index, line in enumerate(lines):
        precedes_timing = bool(_TIMING.match("".join(lines[index + 1 : index + 2])))
        if _TIMING.match(line):
            cues.append(_Cue(index + 1, line))
            state = "cue"
        elif not line:  # YouTube puts a blank line between the timing and the text
            state = "cue" if state == "cue" and not cues[-1].lines else "between"
        elif precedes_timing and (state != "cue" or line.isdecimal() or not lines[index - 1]):
            continue  # the cue's identifier
        elif state == "cue":
            cues[-1].lines.append(line)
        elif state == "metadata" or _METADATA.match(line):
            state = "metadata"
        else:
            cues.append(_Cue(index + 1, "", [line]))
            state = "cue"
    return cues


def _remove_rolling_lines(cues: list[_Cue]) -> list[_Cue]:
    """Automatic captions show each line again above the next one."""
    kept, previous = [], None
    for cue in cues:
        lines = [" ".join(_MARKUP.sub("", _WORD_TIME.sub("", line)).split()) for line in cue.lines]
        is_repeat = lines[:1] == [previous] and not _WORD_TIME.search(cue.lines[0])
        if new_lines := lines[is_repeat:]:
            kept.append(_Cue(cue.line_number, cue.timing, new_lines))
            previous = new_lines[-1]
    return kept


def _parse_cue(cue: _Cue, path: Path) -> Row:
    import pysubs2

    row, body = Row(f"{path}, line {cue.line_number}", directory=path.parent), " ".join(cue.lines)
    timing = re.sub(r"(?<![\d:])(?=\d+:\d+[.,])", "00:", cue.timing)  # WebVTT may omit the hours
    # A time of day in the text would count as another timing line.
    text = _MARKUP.sub("", _WORD_TIME.sub("", body)).replace(":", "&colon;")
    with warnings.catch_warnings(action="ignore"):
        events = pysubs2.SSAFile.from_string(f"{timing}\n{text}", "srt", keep_unknown_html_tags=True)
    if len(events) != 1:
        row.error = "expected a timing line such as '00:00:01,000 --> 00:00:02,500' before the text"
        return row
    speaker = ", ".join(dict.fromkeys(name.strip() for name in _VOICE.findall(body)))
    row.values = make_segment(html.unescape(events[0].plaintext), events[0].start / 1000, events[0].end / 1000, speaker)
    row.error = find_encoding_error(body)
    return row


def _separate_speakers(rows: list[Row]) -> None:
    """A prefix such as "Ann: " is a speaker if most cues have one, if it recurs, or if it is in brackets."""
    matches = [_SPEAKER_PREFIX.fullmatch(row.values.get("text", "")) for row in rows]
    counts = Counter(match["name"] for match in matches if match)
    is_tagged = counts.total() > max(len(rows) / 2, 1)
    for row, match in zip(rows, matches, strict=True):
        if match and "speaker" not in row.values and (is_tagged or match["bracket"] or counts[match["name"]] > 2):
            row.values |= {"speaker": match["name"].strip(), "text": match["text"]}


def _read_subtitles(path: Path, options: ReadOptions) -> Iterator[Row]:
    cues = _split_cues(path, options)
    if any(_WORD_TIME.search(line) for cue in cues for line in cue.lines):
        cues = _remove_rolling_lines(cues)
    rows = [_parse_cue(cue, path) for cue in cues]
    _separate_speakers(rows)
    return attach_recording(rows, path, options)


SUBTITLES = Reader("subtitles", (".srt", ".vtt"), _read_subtitles, is_timed=True)
