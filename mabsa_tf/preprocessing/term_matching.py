"""Finding the mentions of an aspect or target that is given as a string."""

import functools
from collections.abc import Iterator

import regex

from mabsa_tf.preprocessing.normalization import UNSPACED_SCRIPTS, URL, fold_text

_SEPARATOR = r"[\s_\p{Pd}]"
_TERM_PART = regex.compile(rf"[\w--_]+|(?!{_SEPARATOR}).", regex.V1)
_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED_SCRIPTS}]]"
# Inside a hashtag or handle, a change of case or between letters and digits also separates words.
_HASHTAG_PART = r"(?<=[#@]\w{1,140})(?:(?<=\p{Ll})(?=\p{Lu})|(?=\p{Lu}\p{Ll})|(?<=\d)(?=\D)|(?<=\D)(?=\d))"
_BOUNDARY = regex.compile(rf"(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER})|{_HASHTAG_PART}", regex.V1)


@functools.lru_cache(maxsize=1024)
def _compile_term(term: str) -> regex.Pattern[str] | None:
    parts = _TERM_PART.findall(fold_text(term).text)
    pattern = f"{_SEPARATOR}{{0,3}}".join(map(regex.escape, parts))
    return regex.compile(pattern, regex.V1 | regex.IGNORECASE) if parts else None


class TermMatcher:
    """Matches at word or hashtag-part boundaries, ignoring case, accents, hyphens and the kind of apostrophe."""

    def __init__(self, text: str) -> None:
        self._folded = fold_text(text)
        # A name inside a URL is no mention.
        self._text = URL.sub(lambda url: "\0" * len(url[0]), self._folded.text)

    def find_mentions(self, term: str) -> Iterator[tuple[int, int]]:
        """Yield the (start, end) offsets of each mention of `term`."""
        position = 0
        for match in pattern.finditer(self._text, overlapped=True) if (pattern := _compile_term(term)) else ():
            if match.start() >= position and all(_BOUNDARY.match(self._text, edge) for edge in match.span()):
                position = match.end()
                yield self._folded.get_original_span(*match.span())
