"""Word segmentation, under which typed and pre-tokenized text give the same words.

A model stores its preprocessing version, and keeps that behaviour. Version 2 adds `normalize_text`, finds URLs that
touch other text, splits more scripts into characters, and names emoji that the tokenizer lacks.
"""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from mabsa_tf.preprocessing.normalization import UNSPACED_SCRIPTS, URL, AlignedText, normalize_text

PREPROCESSING_VERSION = 2
URL_FORM = "http"

_INVISIBLE = r"[\s\p{Cc}\p{Cf}\p{Cs}]"
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def _make_word_pattern(unspaced_scripts: str) -> str:
    # Runs are capped, so that text without spaces is still read completely, a window at a time.
    return (
        rf"[\w--[{unspaced_scripts}]--\p{{M}}--\p{{Cf}}][\w--[{unspaced_scripts}]]{{0,31}}"
        rf"|(?!{_INVISIBLE}|\p{{M}})\X"
    )


_POST_WORD = regex.compile(_make_word_pattern(UNSPACED_SCRIPTS), regex.V1)
_POST_WORD_V1 = regex.compile(
    r"(?P<url>(?i:https?://|www\.)[!-~]*[\w/])|" + _make_word_pattern(r"\p{Han}\p{Hiragana}\p{Katakana}"), regex.V1
)
_SPOKEN_WORD = regex.compile(rf"(?!{_INVISIBLE})[^\s\p{{Cs}}]{{1,32}}")


class Word(NamedTuple):
    """A word's offsets into the text as given, and the form that the model reads."""

    start: int
    end: int
    form: str
    is_url: bool = False  # such a word is never extracted as an aspect


def _normalize_form(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFKC", word).translate(_STRAIGHT_QUOTES)


def _find_words(pattern: regex.Pattern[str], aligned: AlignedText, start: int, end: int) -> Iterator[Word]:
    for match in pattern.finditer(aligned.text, start, end):
        start, end = aligned.get_original_span(match.start(), match.end())
        yield Word(start, end, _normalize_form(match[0]))


def split_post(text: str, version: int = PREPROCESSING_VERSION) -> list[Word]:
    """Split into runs of letters and digits, URLs, and single symbols, emoji and ideographs."""
    if version == 1:
        matches = _POST_WORD_V1.finditer(text)
        return [
            Word(match.start(), match.end(), URL_FORM if match["url"] else _normalize_form(match[0]))
            for match in matches
        ]
    aligned, position = normalize_text(text), 0
    words: list[Word] = []
    for url in URL.finditer(aligned.text):
        words += _find_words(_POST_WORD, aligned, position, url.start())
        words.append(Word(*aligned.get_original_span(*url.span()), URL_FORM, is_url=True))
        position = url.end()
    return [*words, *_find_words(_POST_WORD, aligned, position, len(aligned.text))]


def split_speech(text: str, version: int = PREPROCESSING_VERSION) -> list[Word]:
    """Split at whitespace."""
    if version == 1:
        return [Word(match.start(), match.end(), _normalize_form(match[0])) for match in _SPOKEN_WORD.finditer(text)]
    aligned = normalize_text(text)
    return list(_find_words(_SPOKEN_WORD, aligned, 0, len(aligned.text)))
