"""Selecting the rows to evaluate, without those that the model was trained on."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from mabsa_tf.data.records import Record
from mabsa_tf.data.splitting import Dataset, ensure_dev_split
from mabsa_tf.errors import format_count
from mabsa_tf.tasks import Codec
from mabsa_tf.utils.logging import logger


class Selection(NamedTuple):
    """The `records` to score. `training_row_count` rows were recognized from training, whether left out or not."""

    records: list[Record]
    training_row_count: int


def _select_records(dataset: Dataset, split: str, codec: Codec, training_dataset: Dataset | None) -> Selection:
    has_one_split = sum(map(bool, dataset.splits.values())) == 1
    if training_dataset and (training_dataset.splits[split] or not has_one_split):
        records = training_dataset.splits[split]
        if dataset.is_auto_split:
            logger.warning(f"The model was trained on {dataset.name}, so only its held-out {split} split is scored.")
    elif training_dataset:
        return Selection([], len(dataset.records))
    elif dataset.is_auto_split or (has_one_split and not dataset.splits[split]):
        records = dataset.records
        logger.info(f"{dataset.name} has no {split} split of its own, so all its rows are candidates.")
    else:
        records = dataset.splits[split]

    if not codec.row_hashes.by_split["train"].size and not training_dataset:
        logger.warning(f"This model has no hashes of its training rows, so any that {dataset.name} repeats are scored.")
    seen_splits = ("train", "dev") if split == "test" else ("train",)
    is_seen = codec.row_hashes.find_keys(seen_splits, map(codec.get_row_key, records))
    count = format_count(sum(is_seen), "row")
    # A benchmark's own test split stays complete, so that its figures compare with published ones.
    if any(is_seen) and (training_dataset or split == "train"):
        logger.warning(f"{dataset.name}: scoring {count} that the model also saw in training.")
    elif any(is_seen):
        logger.warning(f"{dataset.name}: leaving out {count} that the model saw in training.")
        records = list(compress(records, [not seen for seen in is_seen]))
    return Selection(records, sum(is_seen))


def select_evaluation_records(datasets: Sequence[Dataset], split: str, codec: Codec) -> dict[str, Selection]:
    """Select the records of `split`, or all of a dataset that has no splits, by dataset name."""
    fingerprints = {entry["fingerprint"] for entry in codec.training_data.values()}

    def find_training_dataset(dataset: Dataset) -> Dataset | None:
        """Training may have held its dev rows out of train."""
        candidates = (dataset,) if dataset.splits["dev"] else (dataset, *ensure_dev_split([dataset]))
        return next((one for one in candidates if one.compute_fingerprint() in fingerprints), None)

    return {one.name: _select_records(one, split, codec, find_training_dataset(one)) for one in datasets}
