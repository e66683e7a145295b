"""PyABSA's formats. The three-line one is also Dong et al.'s, and with a fourth line TomBERT's."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from mabsa_tf.data.readers.aspects import (
    PLACEHOLDER,
    SIGNED_POLARITIES,
    join_aspects,
    make_post_from_template,
    make_post_from_words,
)
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import (
    TEXT_SUFFIXES,
    make_line_reader,
    match_most_lines,
    parse_line,
    read_lines,
    read_nonblank_lines,
    read_sample_lines,
)
from mabsa_tf.data.readers.twitter import attach_images
from mabsa_tf.data.rows import ReadOptions, Row, Values

_TAGGED_TOKEN = re.compile(r"^\s*(\S+)\s+((?i:O|[BI]-ASP))\s+(\S+)\s*$")
_MARKED_ASPECT = re.compile(r"\[(?:B-)?ASP\](.+?)\[(?:E-)?ASP\]")
_LABEL_MARK = re.compile(r"\s*(?:\$LABEL\$|!sent!)\s*")
_UNLABELLED = ("-100", "-999")


def _matches_templates(path: Path, options: ReadOptions) -> bool:
    return any(PLACEHOLDER in line for line in read_sample_lines(path, options)[:4:3])


def _read_templates(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Read groups of sentence, aspect and label lines; TomBERT adds a fourth with the image."""
    lines = [(number, line.strip()) for number, line in read_nonblank_lines(path, options)]
    edges = sorted({0, len(lines), *(index for index, (_, line) in enumerate(lines) if PLACEHOLDER in line)})
    sizes = Counter(end - start for start, end in pairwise(edges))
    size = 4 if sizes[4] > sizes[3] else 3
    # A sentence that lacks its placeholder starts a group too, so that the one before it stays valid.
    groups = [
        lines[index : min(index + size, end)] for start, end in pairwise(edges) for index in range(start, end, size)
    ]
    # Without a -1, a 0 could as well mean negative, so numbers are then left to the label set.
    is_signed = size == 4 or any(line == "-1" for group in groups for _, line in group[2:3])

    def parse_group(block: str) -> Values:
        parts = block.split("\n")
        if len(parts) != size:
            raise ValueError(f"expected {size} lines, starting with the sentence, its aspect and the label")
        label = SIGNED_POLARITIES.get(parts[2], parts[2]) if is_signed else parts[2]
        return make_post_from_template(parts[0], parts[1], label) | ({"id": parts[3]} if size == 4 else {})

    rows = (parse_line(path, group[0][0], "\n".join(line for _, line in group), parse_group) for group in groups)
    return attach_images(rows, path, options) if size == 4 else join_aspects(rows)


def _parse_token_columns(block: str) -> Values:
    words: list[str] = []
    spans: list[tuple[int, int, str]] = []
    for line in block.splitlines():
        if not (match := _TAGGED_TOKEN.match(line)):
            raise ValueError(f"expected 'token tag label', with tags O, B-ASP and I-ASP. Received: {line!r:.60}")
        word, tag, label = match.groups()
        if tag.upper() != "O" and label not in _UNLABELLED:
            if tag.upper() == "I-ASP" and spans and spans[-1][1] == len(words):
                spans[-1] = (spans[-1][0], len(words) + 1, spans[-1][2])
            else:
                spans.append((len(words), len(words) + 1, label))
        words.append(word)
    return make_post_from_words(words, spans)


def _read_token_columns(path: Path, options: ReadOptions) -> Iterator[Row]:
    runs = groupby(read_lines(path, options), lambda line: bool(line[1].strip()))
    blocks = (list(lines) for has_text, lines in runs if has_text)
    return join_aspects(
        parse_line(path, block[0][0], "".join(line for _, line in block), _parse_token_columns) for block in blocks
    )


def _parse_marked_line(line: str) -> Values:
    marked, *label_text = _LABEL_MARK.split(line.strip(), maxsplit=1)
    text, targets = "", []
    for index, part in enumerate(_MARKED_ASPECT.split(marked)):
        if index % 2:
            targets.append({"start": len(text), "end": len(text) + len(part)})
        text += part
    if not targets:
        return {"text": text} | ({"label": label_text[0]} if label_text else {})
    labels = [label.strip() for label in label_text[0].split(",")] if label_text else []
    if labels and len(labels) != len(targets):
        raise ValueError(f"{len(targets)} aspects are marked, and there are {len(labels)} labels")
    aspects = [target | {"label": label} for target, label in zip(targets, labels, strict=False)]
    return {"text": text, "targets": targets} | ({"aspects": aspects, "exhaustive": False} if aspects else {})


APC = Reader("apc", TEXT_SUFFIXES, _read_templates, _matches_templates)
ATEPC = Reader("atepc", TEXT_SUFFIXES, _read_token_columns, match_most_lines(_TAGGED_TOKEN.pattern))
MARKED_LINES = Reader(
    "pyabsa-lines",
    (*TEXT_SUFFIXES, ""),
    make_line_reader(_parse_marked_line),
    match_most_lines(r"\[(B-)?ASP\]|\$LABEL\$|!sent!"),
)
