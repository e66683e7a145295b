"""Salted hashes by which a model recognizes the rows that it was trained on, without storing their text."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

_SEEN_SPLITS = ("train", "dev")


@dataclass
class RowHashes:
    """The 64-bit hashes of the train rows, and of the dev rows that selected the epoch."""

    salt: bytes = field(default_factory=lambda: secrets.token_bytes(16))
    by_split: dict[str, np.ndarray] = field(default_factory=lambda: dict.fromkeys(_SEEN_SPLITS, np.zeros(0, np.uint64)))

    def _hash_keys(self, keys: Iterable[bytes]) -> np.ndarray:
        digests = b"".join(hashlib.blake2b(key, digest_size=8, key=self.salt).digest() for key in keys)
        return np.frombuffer(digests, "<u8")

    def add_keys(self, split: str, keys: Iterable[bytes]) -> None:
        if split in _SEEN_SPLITS:
            self.by_split[split] = np.union1d(self.by_split[split], self._hash_keys(keys))

    def find_keys(self, splits: Iterable[str], keys: Iterable[bytes]) -> list[bool]:
        """Get, for each of `keys`, whether one of `splits` had it."""
        return np.isin(self._hash_keys(keys), np.concatenate([self.by_split[split] for split in splits])).tolist()

    def save(self, path: Path) -> None:
        save_file(self.by_split | {"salt": np.frombuffer(self.salt, np.uint8)}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_file(path)
        return cls(arrays.pop("salt").tobytes(), arrays)
