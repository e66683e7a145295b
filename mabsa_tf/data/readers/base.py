"""The interface of a reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mabsa_tf.data.rows import ReadOptions, Row


@dataclass(frozen=True)
class Reader:
    """One file format.

    Args:
        name: The value of `ReadOptions.format` that selects it.
        suffixes: The file extensions for which it is a candidate.
        read: Yields a file's rows in order.
        matches_file: Whether a file with one of those extensions is in this format.
        is_timed: Whether its rows are segments of one recording.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path, ReadOptions], Iterator[Row]]
    matches_file: Callable[[Path, ReadOptions], bool] = lambda path, options: True
    is_timed: bool = False
