"""A row as a reader gives it, and the options for reading."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from mabsa_tf.utils.logging import logger

# A row's values by column name. They come from users' files, so nothing is known about their types.
type Values = dict[str, Any]

MAX_CHARACTERS = 200_000
SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation", "development"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def _log_warning(message: str) -> None:
    logger.warning(message)


@dataclass(frozen=True)
class ReadOptions:
    """How to read data.

    Args:
        columns: The column, or dotted path, that holds each field. An empty name leaves the field unread.
        media_root: The directory that media paths are relative to. The default is that of the data file.
        encoding: The encoding of text files.
        recording: The audio file that a timed transcript belongs to.
        format: The name of a reader. By default it is detected.
        labels: The class names that the integer labels 0, 1, ... stand for.
        score_range: The most negative and the most positive score.
        exhaustive: Whether each row labels all its aspects. By default lists of `aspects` do, and rows with one
            `aspect` do not.
        on_warning: Receives each message about skipped or repaired rows.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    media_root: Path | None = None
    encoding: str = "utf-8-sig"
    recording: Path | None = None
    format: str | None = None
    labels: Sequence[str] | None = None
    score_range: Sequence[float] | None = None
    exhaustive: bool | None = None
    on_warning: Callable[[str], object] = field(default=_log_warning, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("media_root", "recording"):
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path))


@dataclass
class Row:
    """One unvalidated input. A row that could not be read has an `error`, and keeps its position."""

    source_location: str
    values: Values = field(default_factory=dict)
    directory: Path = Path()
    error: str | None = None
    is_tabular: bool = False
    # Why its labels are unusable, such as an annotator's rejection. Labelled data skips and counts such rows.
    exclusion: str | None = None

    @classmethod
    def parse[Source](
        cls, source_location: str, directory: Path, parse_values: Callable[[Source], Values], source: Source
    ) -> Self:
        """Make a row of `parse_values(source)`, or one whose `error` is the ValueError that it raised."""
        try:
            return cls(source_location, parse_values(source), directory)
        except ValueError as error:
            return cls(source_location, directory=directory, error=str(error))


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def get_split_from_name(path: Path) -> str | None:
    """Get the split that a file's name gives, as in train.tsv or Laptops_Test_Gold.xml."""
    splits = {SPLIT_NAMES[part] for part in re.split(r"[^a-z]+", path.name.lower()) if part in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None
