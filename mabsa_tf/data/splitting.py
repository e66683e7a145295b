"""Datasets, and holding out part of their training rows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import SPLIT_NAMES, SPLITS
from mabsa_tf.errors import MabsaError

VALIDATION_FRACTION = 0.1


@dataclass(frozen=True)
class Dataset:
    """Labelled records by split. Invalid rows are left out, and listed in `errors`."""

    name: str
    splits: dict[str, list[Record]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # No file or row named a split, so `hold_out` made all three.
    is_auto_split: bool = False

    @property
    def records(self) -> list[Record]:
        return [record for records in self.splits.values() for record in records]

    def compute_fingerprint(self) -> str:
        """Compute a digest of all records and their splits."""
        digest = hashlib.sha256()
        for split, records in self.splits.items():
            for record in records:
                digest.update(b"".join([ascii(split).encode(), *record.serialize_fields()]))
        return digest.hexdigest()


def get_split_records(datasets: Iterable[Dataset], split: str) -> list[Record]:
    return [record for dataset in datasets for record in dataset.splits[split]]


def hold_out(dataset: Dataset, splits: Sequence[str]) -> Dataset:
    """Move a tenth of train to each of `splits`. A group's rows, and rows with one text, stay together."""
    train = dataset.splits["train"]
    uses_groups = len({record.group for record in train}) > len(splits)

    def hash_group(record: Record) -> bytes:
        # Ordering by hash is a shuffle that no seed, row order or library version changes.
        group_key = record.group if uses_groups and record.group is not None else record.text.casefold()
        return hashlib.sha256(ascii(str(group_key)).encode()).digest()

    groups: dict[bytes, list[Record]] = defaultdict(list)
    for record in train:
        groups[hash_group(record)].append(record)
    remaining, held_out = sorted(groups), {split: list(dataset.splits[split]) for split in splits}
    for records in held_out.values():
        while len(remaining) > 1 and len(records) < VALIDATION_FRACTION * len(train):
            records += groups.pop(remaining.pop())
    warnings = list(dataset.warnings)
    if not uses_groups and any(record.group is not None for record in train):
        warnings.append(f"{dataset.name} has too few groups to keep each in one split.")
    train = [record for record in train if hash_group(record) in groups]
    return replace(dataset, splits=dataset.splits | held_out | {"train": train}, warnings=warnings)


def ensure_dev_split(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Training selects its best epoch on dev rows, so without any, some are held out of train."""
    if get_split_records(datasets, "dev"):
        return list(datasets)
    message = "{} has no dev split, so a tenth of train is held out."
    return [
        hold_out(replace(dataset, warnings=[*dataset.warnings, message.format(dataset.name)]), ("dev",))
        for dataset in datasets
    ]


def check_split_name(split: str) -> str:
    """Get the standard name of `split`. Raises MabsaError if it names none."""
    if split not in SPLIT_NAMES:
        raise MabsaError(f"`split` must be train, dev or test. Received: {split!r}.")
    return SPLIT_NAMES[split]
