"""Aspects and targets as a row gives them, by offsets or as strings."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.labels import Label, parse_label, parse_number
from mabsa_tf.data.records import Span
from mabsa_tf.data.rows import Values, is_blank
from mabsa_tf.preprocessing.term_matching import TermMatcher
from mabsa_tf.preprocessing.words import Word

MAX_SPANS = 1000
MAX_SPAN_CHARACTERS = 1000
_TOO_MANY = f"a row may have {MAX_SPANS:,} aspects or targets, counting each mention; split it"


def _parse_index(parts: Values, name: str) -> int:
    number = parse_number(parts.get(name))
    if number is None or number < 0 or not number.is_integer():
        raise ValueError(f"'{name}' must be an integer from 0. Received: {parts.get(name)!r:.40}")
    return int(number)


def _parse_offsets(text: str, parts: Values, term: object) -> tuple[int, int]:
    start, end = _parse_index(parts, "start"), _parse_index(parts, "end")
    if end > len(text) or not text[start:end].strip():
        raise ValueError(f"the span {start}-{end} is empty or outside the text's {len(text)} characters")
    span = text[start:end]
    is_identical = term is None or span.casefold().split() == str(term).casefold().split()
    if not is_identical and (0, len(span)) not in TermMatcher(span).find_mentions(str(term)):
        raise ValueError(f"the span {start}-{end} is {span!r:.80}, not {term!r:.80}; correct the offsets")
    return start, end


class SpanParser:
    """Parses the spans of one `text`. Strings that it does not mention are collected in `absent_terms`."""

    def __init__(self, text: str, labelled: bool) -> None:
        self._text, self._labelled = text, labelled
        self._matcher: TermMatcher | None = None
        self.absent_terms: list[str] = []

    def _find_term(self, term: str) -> list[tuple[int, int]]:
        if len(term) > MAX_SPAN_CHARACTERS:
            raise ValueError(f"an aspect or target may have {MAX_SPAN_CHARACTERS:,} characters")
        self._matcher = self._matcher or TermMatcher(self._text)
        mentions = list(islice(self._matcher.find_mentions(term), MAX_SPANS + 1))
        names = [name.strip() for name in re.split(r"[,;|]", term) if name.strip()]
        if not mentions and len(names) > 1:  # a cell that lists several
            return list(islice((mention for name in names for mention in self._find_term(name)), MAX_SPANS + 1))
        self.absent_terms += [] if mentions else [term]
        return mentions

    def _parse_item(self, item: object) -> list[Span]:
        if not isinstance(item, str | Mapping):
            raise ValueError(f"a span is a string, or has 'start' and 'end'. Received: {item!r:.60}")
        parts = {"text": item} if isinstance(item, str) else item
        parts = {normalize_column_name(key): part for key, part in parts.items() if not is_blank(part)}
        label = None
        if self._labelled:
            if not (names := [name for name in ("polarity", "label", "sentiment") if name in parts]):
                raise ValueError(f"the aspect {parts!r:.80} has no polarity")
            label = parse_label(parts[names[0]])
        term = parts.get("text", parts.get("term"))
        if term is None or "start" in parts or "end" in parts:
            return [Span(*_parse_offsets(self._text, parts, term), label)]
        mentions = self._find_term(str(term))
        if "ordinal" in parts and mentions:  # SetFit's index of the mention
            if (ordinal := _parse_index(parts, "ordinal")) >= len(mentions):
                raise ValueError(f"'ordinal' is {ordinal}, and the text has {len(mentions)} mentions of {term!r}")
            mentions = [mentions[ordinal]]
        return [Span(start, end, label) for start, end in mentions]

    def parse_spans(self, items: object) -> list[Span]:
        """Get the spans of `items` in their order. Raises ValueError for an invalid one."""
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Collection):
            raise ValueError(f"expected a list of spans. Received: {items!r:.60}")
        if len(items) > MAX_SPANS:
            raise ValueError(_TOO_MANY)
        spans: list[Span] = []
        for item in items:
            spans += self._parse_item(item)
            if len(spans) > MAX_SPANS:
                raise ValueError(_TOO_MANY)
        if any(span.end - span.start > MAX_SPAN_CHARACTERS for span in spans):
            raise ValueError(f"an aspect or target may have {MAX_SPAN_CHARACTERS:,} characters")
        return spans


def resolve_overlaps(aspects: Iterable[Span], counts: Counter[str]) -> list[Span]:
    """Leave out spans with conflicting labels; then, of overlapping spans, keep the longest, or else the first.

    `counts` gets the number of "conflicting" and of "overlapping" spans that were left out.
    """
    labels: dict[tuple[int, int], set[Label | None]] = defaultdict(set)
    for start, end, label in aspects:
        labels[start, end].add(label)
    kept: list[Span] = []
    for start, end in sorted(labels, key=lambda span: (span[0] - span[1], span[0])):
        if len(labels[start, end]) > 1:
            counts["conflicting"] += 1
        elif any(start < other.end and other.start < end for other in kept):
            counts["overlapping"] += 1
        else:
            kept.append(Span(start, end, labels[start, end].pop()))
    return sorted(kept)


def get_word_range(words: Sequence[Word], start: int, end: int) -> tuple[int, int]:
    """Get the range of words that a span touches; the nearest word, if it holds only invisible characters."""
    first = min(bisect_right(words, start, key=lambda word: word.end), len(words) - 1)
    return first, max(bisect_left(words, end, key=lambda word: word.start), first + 1)
