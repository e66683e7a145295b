"""Undoing what platforms do to text, with offsets into the text as given."""

import html
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html.entities import html5
from typing import Self

import regex

_ENTITY = regex.compile(r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z][a-zA-Z0-9]{1,31};)")
# Format characters, except the joiners and tags inside emoji; and the combining underline and strikethrough.
_INVISIBLE = regex.compile(
    r"[[\p{Cf}\u0332\u0333\u0335-\u0338\u034f]--[\u200d\U000e0020-\U000e007f]]|\u200d(?!\p{Extended_Pictographic})",
    regex.V1,
)
_NON_ASCII = regex.compile(r"[^\x00-\x7f]|`")
_LATIN_MARKS = dict.fromkeys(range(0x300, 0x370))
_APOSTROPHES = dict.fromkeys(map(ord, "‘’ʼ´`′"), "'")

_URL_CHARACTER = r"""(?:[[!-~]--[.,"<>]]|\.(?!\.)|,(?=\d))"""
_COMMON_DOMAINS = "com|org|net|gov|edu|co|io|ly|be|me|gl|tv|uk|de|it|tt|in|to|us|gd"
URL = regex.compile(
    rf"(?:https?://|pic\.(?:twitter|x)\.com/|(?<![\w.])www\."
    rf"|(?<![\w.-])(?![a-z0-9-]*pic\.)(?:[a-z0-9-]{{1,63}}\.){{1,4}}(?:{_COMMON_DOMAINS})/)"
    rf"{_URL_CHARACTER}*(?<=[\w/=])",
    regex.V1 | regex.IGNORECASE,
)
# Scripts that put no space between words.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


@dataclass(frozen=True)
class AlignedText:
    """A rewritten text. Its character i comes from `starts[i]` up to `ends[i]` of the original."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def get_original_span(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]

    def substitute(self, pattern: regex.Pattern[str], replace: Callable[[regex.Match[str]], str]) -> Self:
        """Replace each match of `pattern`, and keep the alignment."""
        parts: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        position = 0
        for match in pattern.finditer(self.text):
            if (replacement := replace(match)) == match[0]:
                continue
            start, end = self.get_original_span(*match.span())
            parts += [self.text[position : match.start()], replacement]
            starts += [*self.starts[position : match.start()], *[start] * len(replacement)]
            ends += [*self.ends[position : match.start()], *[end] * len(replacement)]
            if not replacement and ends and unicodedata.combining(match[0][0]):
                ends[-1] = end  # a removed mark stays in the span of its letter
            position = match.end()
        if not parts:
            return self
        text = "".join(parts) + self.text[position:]
        return type(self)(text, [*starts, *self.starts[position:]], [*ends, *self.ends[position:]])


def _decode_entity(match: regex.Match[str]) -> str:
    name = match[1]
    if name.startswith("#"):
        return html.unescape(f"&{name}")
    return html5.get(name, match[0] if match[0] == f"&{name}" else f"&{name}")


def normalize_text(text: str) -> AlignedText:
    """Decode HTML entities, also those escaped twice, and remove invisible characters."""
    aligned = AlignedText(text, range(len(text)), range(1, len(text) + 1))
    if "&" in text:
        aligned = aligned.substitute(_ENTITY, _decode_entity)
    return aligned if aligned.text.isascii() else aligned.substitute(_INVISIBLE, lambda _: "")


def has_markup(text: str) -> bool:
    return normalize_text(text).text != text


def fold_text(text: str) -> AlignedText:
    """Like `normalize_text`, and also remove accents, letter styles and the differences between apostrophes."""

    def fold_character(match: regex.Match[str]) -> str:
        if match[0] in "™℠":  # these would become letters, and join the name before them
            return match[0]
        return unicodedata.normalize("NFKD", match[0].translate(_APOSTROPHES)).translate(_LATIN_MARKS)

    return normalize_text(text).substitute(_NON_ASCII, fold_character)
