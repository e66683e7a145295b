"""Chunked and threaded iteration."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

from mabsa_tf.utils.hardware import count_usable_cores
from mabsa_tf.utils.logging import make_progress_bar

_CHUNK_ROWS, _CHUNK_CHARACTERS = 512, 200_000
_MAX_THREADS = 8


def split_into_chunks[Item](items: Iterable[Item], count_characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield lists that are large enough to batch well by length, and small enough to keep memory constant."""
    chunk: list[Item] = []
    character_count = 0
    for item in items:
        chunk.append(item)
        character_count += count_characters(item)
        if len(chunk) == _CHUNK_ROWS or character_count > _CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def map_in_threads[Item, Output](function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Map `function` over `items` in order; image and audio decoders release the interpreter lock."""
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(min(count_usable_cores(), _MAX_THREADS)) as executor:
        return list(executor.map(function, items))


class HasText(Protocol):
    text: str


def iterate_chunks[Item: HasText](
    items: Sequence[Item], description: str
) -> Iterator[tuple[list[Item], Callable[[float], object]]]:
    """Yield chunks under a progress bar, each with a function that reports the fraction of it that is complete."""
    with make_progress_bar(description, len(items)) as progress_bar:

        def report_progress(start: int, size: int, fraction: float) -> None:
            progress_bar.update(start + round(fraction * size) - progress_bar.n)

        start = 0
        for chunk in split_into_chunks(items, lambda item: len(item.text)):
            yield chunk, partial(report_progress, start, len(chunk))
            report_progress(start, len(chunk), 1)
            start += len(chunk)
