"""A record with its tensors."""

from dataclasses import dataclass, field

from mabsa_tf.data.records import Record
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tokenization import Window
from mabsa_tf.preprocessing.words import Word


@dataclass(frozen=True)
class Example[RecordType: Record]:
    """An encoded record. `inputs` has the tensors of each of its `windows`, and is empty if it has an `error`."""

    record: RecordType
    words: list[Word] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    inputs: list[Arrays] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    used_modalities: tuple[str, ...] = ()
    error: str | None = None
