"""The interface of a modality: an input beside the text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mabsa_tf.configs import Config
from mabsa_tf.data.records import Record
from mabsa_tf.preprocessing.batching import Arrays

# A tensor's shape without the batch axis; None is an axis of any length.
type Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class EncodedModality:
    """One record's tensors for each of its windows, and what had to be repaired."""

    windows: list[Arrays]
    warnings: list[str] = field(default_factory=list)


class Modality[ConfigType: Config, RecordType: Record](ABC):
    """Turns some fields of a record into tensors. It imports no TensorFlow.

    Subclass it, pass the class to `register_modality`, and list its `name` in a config's `modalities`. Readers,
    `check_data`, the server's schemas and the form then take its fields.

    Attributes:
        name: Its registered name and, by default, the record field that holds its input.
        fields: A Record subclass that declares its fields and their column aliases.
        file_field: The field that holds a path or a file's bytes, if any. The server takes it in base64.
        media_types: The kinds of file that the form offers, as in HTML's `accept`.
    """

    name: ClassVar[str]
    fields: ClassVar[type[Record]]
    file_field: ClassVar[str | None] = None
    media_types: ClassVar[str] = ""

    def __init__(self, config: ConfigType) -> None:
        self.config = config

    @property
    def is_enabled(self) -> bool:
        """Whether the network has a branch for this modality."""
        return True

    @property
    def input_field(self) -> str:
        """The record field that this model takes its input from."""
        return self.name

    def get_input(self, record: RecordType) -> Any:
        """Get the record's input in whatever form it was given, or None."""
        return getattr(record, self.name)

    def get_identity(self, record: RecordType) -> bytes:
        """Get what tells this record's input from that of another with the same text."""
        value = self.get_input(record)
        if hasattr(value, "__array_interface__"):
            return np.asarray(value).tobytes()
        return ascii(value.name if isinstance(value, Path) else value).encode()

    def adapt_config(self, records: Sequence[RecordType]) -> ConfigType:
        """Get the config of a new model whose branch suits the training `records`."""
        return self.config

    def check_input(self, record: RecordType) -> list[str]:
        """Decode the record's input and return warnings about it. Raises MabsaError if it is unusable."""
        return []

    def fit(self, records: Sequence[RecordType]) -> None:  # noqa: B027
        """Fit statistics on the training `records` that have an input."""

    def save(self, directory: Path) -> None:  # noqa: B027
        """Write what `fit` computed to the model `directory`."""

    def load(self, directory: Path) -> None:  # noqa: B027
        """Read what `save` wrote."""

    @abstractmethod
    def get_absent_tensors(self) -> Arrays:
        """Get the named tensors of a window without this modality. Explanations occlude it with them."""

    def get_shapes(self) -> dict[str, Shape]:
        return {name: np.shape(tensor) for name, tensor in self.get_absent_tensors().items()}

    @abstractmethod
    def encode(self, record: RecordType, extents: Sequence[tuple[float, float]], training: bool) -> EncodedModality:
        """Encode a record that has an input.

        Args:
            record: The record.
            extents: The part of the text that each window covers, as fractions of its words.
            training: Whether augmentation may be applied.

        Returns:
            The tensors of each window. With UnreadableMediaError the row is predicted from its text; with another
            MabsaError it fails.
        """
