"""Words to the text encoder's tokens, in overlapping windows that fit it."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from mabsa_tf.preprocessing.words import Word

_RARE_EMOJI = "\N{SHAKING FACE}"


class Window(NamedTuple):
    """The words from `start` up to `end`, their tokens, and the index of each word's first token."""

    start: int
    end: int
    token_ids: np.ndarray
    word_starts: np.ndarray


class WindowTokenizer:
    """Tokenizes words with a Hugging Face tokenizer.

    Args:
        path: The tokenizer.json file.
        max_tokens: The length of a window, including special tokens.
        lowercase: Whether to lowercase each word first.
        names_emoji: Whether an emoji that is not in the vocabulary is read as its English name.
    """

    def __init__(self, path: Path, max_tokens: int, lowercase: bool, names_emoji: bool) -> None:
        self.source = path.read_bytes()
        self._tokenizer = Tokenizer.from_str(self.source.decode()).compile()
        self._lowercase = lowercase
        self._start_token_id, self._end_token_id = self._tokenizer.encode("", padding=None).ids
        self._max_content_tokens = max_tokens - 2
        # A byte-level vocabulary has no unknown token, and spells out the emoji in several.
        *prefix, unknown_token_id = self._tokenize(_RARE_EMOJI)
        self._unknown_token_id = unknown_token_id if names_emoji and len(prefix) < 2 else None
        self._encode_word = functools.lru_cache(maxsize=50_000)(self._encode_word_uncached)

    def _tokenize(self, form: str) -> list[int]:
        # The space marks a word's start for RoBERTa. With encode_special_tokens, a typed [SEP] stays text.
        encoding = self._tokenizer.encode(
            " " + (form.lower() if self._lowercase else form),
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return list(encoding.ids)

    def _encode_word_uncached(self, form: str) -> tuple[int, ...]:
        token_ids = self._tokenize(form)
        if self._unknown_token_id in token_ids:
            import emoji

            token_ids = self._tokenize(emoji.demojize(form, (" ", " ")).replace("_", " ").strip())
        # BERT's normalizer deletes a few characters, but every word needs a token.
        return tuple((token_ids or self._tokenize("?"))[: self._max_content_tokens])

    def make_windows(self, words: Sequence[Word], second_segment: Sequence[Word] = ()) -> list[Window]:
        """Cover all `words` with windows that overlap by about a quarter.

        Each window ends in as much of `second_segment` as fits a quarter of it.
        """
        second_ids = chain.from_iterable(self._encode_word(word.form) for word in second_segment)
        suffix = [*islice(second_ids, self._max_content_tokens // 4), self._end_token_id] if second_segment else []
        capacity = self._max_content_tokens - len(suffix)
        word_tokens = [self._encode_word(word.form)[:capacity] for word in words]
        offsets = [0, *accumulate(map(len, word_tokens))]
        windows, start = [], 0
        while True:
            end = bisect_right(offsets, offsets[start] + capacity) - 1
            content = chain.from_iterable(word_tokens[start:end])
            token_ids = np.array([self._start_token_id, *content, self._end_token_id, *suffix], np.int32)
            windows.append(Window(start, end, token_ids, np.array(offsets[start:end], np.int32) - offsets[start] + 1))
            if end == len(words):
                return windows
            start = max(start + 1, bisect_left(offsets, offsets[end] - capacity // 4))
