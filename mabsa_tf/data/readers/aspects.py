"""What the formats with aspect labels share."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.rows import Row, Values

PLACEHOLDER = "$T$"
SIGNED_POLARITIES = dict(zip(("-1", "0", "1"), POLARITIES, strict=True))


def make_post_from_words(words: list[str], spans: Iterable[tuple[int, int, object]]) -> Values:
    """Make a post's values from its `words` and (start word, end word, polarity) `spans`."""
    offsets = [0, *accumulate(len(word) + 1 for word in words)]
    aspects = []
    for start, end, polarity in spans:
        if not 0 <= start < end <= len(words):
            raise ValueError(f"the aspect from word {start} to {end} lies outside the {len(words)} words")
        aspects.append({"start": offsets[start], "end": offsets[end] - 1, "polarity": polarity})
    return {"text": " ".join(words), "aspects": aspects}


def make_post_from_template(template: str, term: str, polarity: object) -> Values:
    """Make a post's values from a sentence with $T$ in place of its aspect `term`."""
    if PLACEHOLDER not in template:
        raise ValueError(f"the sentence has no {PLACEHOLDER} in place of its aspect")
    template, term = template.strip(), term.strip()
    matches = enumerate(re.finditer(re.escape(PLACEHOLDER), template))
    starts = [match.start() + index * (len(term) - len(PLACEHOLDER)) for index, match in matches]
    aspects = [{"start": start, "end": start + len(term), "polarity": polarity} for start in starts]
    return {"text": template.replace(PLACEHOLDER, term), "aspects": aspects}


def join_aspects(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield one row for each post, from formats that repeat a post for each of its aspects."""
    posts: dict[object, Row] = {}
    for row in rows:
        first = posts.setdefault(row.source_location if row.error else (row.values["text"], row.values.get("id")), row)
        if first is not row:
            first.values["aspects"] += row.values["aspects"]
    return iter(posts.values())


def align_offsets(text: str, term: str, start: int, end: int) -> tuple[int, int]:
    """Get the occurrence of `term` nearest to `start`, for corpora that miscounted entities or spaces."""
    if text[start:end] == term or not term.strip():
        return start, end
    spans = [match.span() for match in re.finditer(re.escape(term), text)]
    return min(spans, key=lambda span: abs(span[0] - start), default=(start, end))
