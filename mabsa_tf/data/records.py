"""The validated input that every task extends."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from mabsa_tf.data.columns import TEXT_NAMES, FieldAliases, normalize_column_name
from mabsa_tf.data.labels import Label, LabelSet
from mabsa_tf.data.rows import MAX_CHARACTERS, SPLIT_NAMES, ReadOptions, Row, Values

_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:\w+/", re.IGNORECASE)
_FILE_LIST = re.compile(r"\.\w{2,4}\s*[,;|\s]\s*\S.*\.\w{2,4}$", re.DOTALL)


class Url(str):
    """A URL given in place of a media file. It is never fetched."""


class Span(NamedTuple):
    """Python string indices into a text, end excluded. An aspect also has a class."""

    start: int
    end: int
    label: Label | None = None


def parse_json_value(value: object) -> object:
    """Parse a table's cell that holds JSON; any other value is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError, RecursionError:
        raise ValueError(f"expected a JSON list. Received: {value!r:.60}") from None


def locate_file(value: object, directory: Path) -> object:
    """Resolve a media field's `value` to a path, a URL or the media itself."""
    if isinstance(value, str) and value.lstrip().startswith('["'):
        value = parse_json_value(value)
    if isinstance(value, list | tuple):
        if len(value) > 1:
            raise ValueError(f"a row takes one file, not {len(value)}; keep one, or repeat the row for each")
        return locate_file(value[0], directory) if value else None
    if isinstance(value, Mapping) and value.keys() & {"bytes", "path"}:  # as Hugging Face datasets store media
        return value.get("bytes") or locate_file(value.get("path"), directory)
    if not isinstance(value, str):
        return value
    if _URL.match(name := value.strip()):
        return Url(name)
    path = directory / name.replace("\\", "/")
    if len(name) < 4096 and _FILE_LIST.search(name) and not path.is_file():
        raise ValueError(f"a row takes one file, and {name!r:.80} names several; keep one, or repeat the row for each")
    return path


@dataclass(frozen=True)
class ParseContext:
    """What `Record.arrange_fields` knows besides the fields."""

    row: Row
    columns: Mapping[str, str]  # by field
    options: ReadOptions
    labelled: bool
    warnings: list[str] = field(default_factory=list)


class Record(BaseModel):
    """A validated input, with or without labels.

    A task, a modality or an output head adds its fields in a subclass. Each field is read from the column of its name.
    A subclass's own `column_aliases`, `label_aliases` and `label_fields` add to those of its bases.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)

    column_aliases: ClassVar[dict[str, tuple[str, ...]]] = {"text": TEXT_NAMES[1:], "group": ("speaker",), "split": ()}
    # Aliases in labelled data alone. In prediction, an export's "brand" or "sentiment" is just another column.
    label_aliases: ClassVar[dict[str, tuple[str, ...]]] = {}
    # The fields that prediction never reads.
    label_fields: ClassVar[tuple[str, ...]] = ("split",)
    # Saved models hold fingerprints of these fields, in this order. Any other field counts only where it is set.
    fingerprint_fields: ClassVar[tuple[str, ...]] = ()
    allows_scores: ClassVar[bool] = False

    id: int | str | None = None
    text: str
    group: int | str | None = None
    split: str | None = Field(None, exclude=True)
    source_location: str = Field("", exclude=True)
    extra: Values = Field(default_factory=dict, exclude=True)
    warnings: list[str] = Field(default_factory=list, exclude=True)

    @field_validator("text", mode="plain")
    @classmethod
    def check_text(cls, text: object) -> str:
        if not isinstance(text, str):
            raise ValueError(f"expected a string. Received: {text!r:.60}")
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"{len(text):,} characters are over the limit of {MAX_CHARACTERS:,}; split it into rows")
        return text

    @field_validator("split")
    @classmethod
    def _check_split(cls, split: str) -> str:
        if normalize_column_name(split) not in SPLIT_NAMES:
            raise ValueError(f"{split!r} is none of train, dev and test")
        return SPLIT_NAMES[normalize_column_name(split)]

    @classmethod
    @functools.cache
    def get_field_aliases(cls, labelled: bool) -> FieldAliases:
        aliases: dict[str, tuple[str, ...]] = {name: () for name, info in cls.model_fields.items() if not info.exclude}
        for base in reversed(cls.__mro__):
            for table in ("column_aliases", "label_aliases")[: 1 + labelled]:
                for name, names in vars(base).get(table, {}).items():
                    aliases[name] = aliases.get(name, ()) + names
        return tuple((name, *names) for name, names in aliases.items())

    @classmethod
    @functools.cache
    def get_label_fields(cls) -> frozenset[str]:
        return frozenset(name for base in cls.__mro__ for name in vars(base).get("label_fields", ()))

    @classmethod
    def arrange_fields(cls, fields: Values, context: ParseContext) -> Values:
        """Turn a row's non-blank `fields` into constructor arguments. Raises ValueError for an invalid row."""
        return fields

    @classmethod
    def merge_records(cls, records: list[Self], on_warning: Callable[[str], object]) -> list[Self]:
        """Merge the labelled rows that describe one input."""
        return records

    def get_labels(self) -> list[Label]:
        """Get every class or score that the record is labelled with."""
        return []

    def has_labels(self) -> bool:
        return any(getattr(self, name, None) is not None for name in self.get_label_fields() - {"split"})

    def resolve_labels(self, label_set: LabelSet) -> Self:
        """Return a copy whose labels are those of `label_set`. Raises ValueError for a label outside it."""
        return self

    def get_gold_query(self) -> Self | None:
        """Get a copy that asks for the labelled spans as targets, if the task has spans."""
        return None

    def to_native(self) -> Values:
        """Convert to the JSON Lines format, with absolute paths."""
        return {
            name: str(value.absolute())
            if isinstance(value, Path)
            else value.tolist()
            if isinstance(value, np.ndarray)
            else value
            for name, value in self.model_dump(exclude_unset=True).items()
            if value is not None
        }

    def serialize_fields(self) -> Iterator[bytes]:
        """Yield the fields for a fingerprint. A media file counts by its name and size."""
        values = self.model_dump()
        present = (name for name in values if name in self.model_fields_set and values[name] is not None)
        added = [name for name in present if name not in self.fingerprint_fields]
        for value in (values[name] for name in (*self.fingerprint_fields, *added)):
            if isinstance(value, Path):
                value = (value.name, value.stat().st_size if value.is_file() else None)
            yield np.asarray(value).tobytes() if hasattr(value, "__array_interface__") else ascii(value).encode()


@functools.cache
def compose_record_class(base: type[Record], *extensions: type[Record]) -> type[Record]:
    """Get a record class with the fields of `base` and of all `extensions`."""
    missing = tuple(extension for extension in dict.fromkeys(extensions) if not issubclass(base, extension))
    return type(base.__name__, (base, *missing), {"__module__": base.__module__}) if missing else base
