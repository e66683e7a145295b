"""The part of a text that a report shows."""

from typing import NamedTuple

from mabsa_tf.data.records import Span

_CONTEXT_CHARACTERS = 140  # on each side


class Excerpt(NamedTuple):
    text: str
    spans: list[Span]


def make_excerpt(text: str, span: Span | None = None) -> Excerpt:
    """Shorten a text.

    Args:
        text: The complete text.
        span: The span to keep with its context. Without one, the start of the text is kept.

    Returns:
        The shortened text, and the span with offsets into it.
    """
    start = max(span.start - _CONTEXT_CHARACTERS, 0) if span else 0
    end = (span.end if span else _CONTEXT_CHARACTERS) + _CONTEXT_CHARACTERS
    prefix, suffix = "…" * (start > 0), "…" * (end < len(text))
    shift = len(prefix) - start
    spans = [Span(span.start + shift, span.end + shift, span.label)] if span else []
    return Excerpt(prefix + text[start:end] + suffix, spans)
