"""Transformed copies of the data. Each variant returns a list of folds; only cross-validation has several."""

import json
import random
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from experiments.json_lines import JsonObject
from mabsa_tf import MabsaError

type Rows = list[JsonObject]
# By dataset, then by split, as `mabsa_tf.read_splits` returns them.
type Datasets = dict[str, dict[str, Rows]]

_MODALITY_FIELDS = {
    "image": ("image",),
    "caption": ("caption",),
    "audio": ("audio", "audio_start", "audio_end", "word_times"),
}


class UnavailableVariantError(MabsaError):
    """The data lacks what a variant requires, so its runs are skipped."""


def get_rows(datasets: Datasets, split: str | None = None) -> Rows:
    """Get the rows of `split`, or of all splits, from all datasets."""
    return [
        row for splits in datasets.values() for name, rows in splits.items() if split in (None, name) for row in rows
    ]


def _shuffle_items[Item](items: list[Item]) -> list[Item]:
    """The order does not depend on the training seed, so that all runs get the same rows."""
    return random.Random(0).sample(items, len(items))


def _map_splits(datasets: Datasets, transform: Callable[[str, Rows], Rows]) -> Datasets:
    """Call `transform` with each dataset's name and the rows of each of its splits."""
    return {name: {split: transform(name, rows) for split, rows in splits.items()} for name, splits in datasets.items()}


def _drop_fields(row: JsonObject, *fields: str) -> JsonObject:
    return {field: value for field, value in row.items() if field not in fields}


def drop_images(rows: Rows) -> Rows:
    return [_drop_fields(row, "image") for row in rows]


def select_images(datasets: Datasets, keep: bool, _: Path) -> list[Datasets]:
    """Require images if `keep`, else remove them, so that a run is the same whether or not they were downloaded."""
    if not keep:
        return [_map_splits(datasets, lambda _, rows: drop_images(rows))]
    if not any("image" in row for row in get_rows(datasets)):
        raise UnavailableVariantError("the data has no images")
    return [datasets]


def select_year(datasets: Datasets, year: int, _: Path) -> list[Datasets]:
    # TomBERT's directory for 2017 has no year in its name.
    selected = {name: splits for name, splits in datasets.items() if ("15" in name) == (year == 2015)}
    if len(selected) != 1 or len(datasets) != 2:
        raise UnavailableVariantError(f"expected Twitter-2015 and Twitter-2017, and received {', '.join(datasets)}")
    return [selected]


def subsample_rows(datasets: Datasets, train_count: int, _: Path) -> list[Datasets]:
    """Keep `train_count` train rows, a fifth as many dev rows, and all test rows."""
    counts = {"train": train_count, "dev": max(train_count // 5, 1)}
    return [
        {
            name: splits | {split: _shuffle_items(splits[split])[:count] for split, count in counts.items()}
            for name, splits in datasets.items()
        }
    ]


def hold_out_rows(datasets: Datasets, fraction: float, _: Path) -> list[Datasets]:
    """The CHIFN paper's protocol: the same `fraction` of train selects the epoch and is scored."""
    rows = _shuffle_items(get_rows(datasets, "train"))
    count = round(fraction * len(rows))
    return [{"held-out": {"train": rows[count:], "dev": rows[:count], "test": rows[:count]}}]


def add_captions(datasets: Datasets, subdirectory: str, data_path: Path) -> list[Datasets]:
    """Add each post's caption, from one JSON file for each dataset that maps image names to captions."""
    paths = {name: data_path / subdirectory / f"{name}.json" for name in datasets}
    if missing := [path for path in paths.values() if not path.is_file()]:
        raise UnavailableVariantError(f"{missing[0]} does not exist")
    captions = {name: json.loads(path.read_bytes()) for name, path in paths.items()}
    return [_map_splits(datasets, lambda name, rows: [row | {"caption": captions[name][row["id"]]} for row in rows])]


def convert_to_post_level(datasets: Datasets, prefix: str, _: Path) -> list[Datasets]:
    """Require post-level labels. A label that is stored as an aspect on the placeholder `prefix` is converted."""

    def convert_row(row: JsonObject) -> JsonObject:
        if "polarity" in row:
            return row
        if not row["text"].startswith(prefix) or len(row.get("aspects", [])) != 1:
            raise UnavailableVariantError("the data has no post-level labels")
        text, polarity = row["text"].removeprefix(prefix), row["aspects"][0]["polarity"]
        return _drop_fields(row, "aspects") | {"text": text, "polarity": polarity}

    return [_map_splits(datasets, lambda _, rows: list(map(convert_row, rows)))]


def shuffle_modality(datasets: Datasets, modality: str, _: Path) -> list[Datasets]:
    """Give each row the image, caption or audio of another row in its split."""
    fields = _MODALITY_FIELDS[modality]

    def permute_fields(_: str, rows: Rows) -> Rows:
        order = _shuffle_items(list(range(len(rows))))
        sources = dict(zip(order, order[1:] + order[:1], strict=True))  # one cycle, so that no row keeps its own
        return [
            _drop_fields(row, *fields) | {name: value for name, value in rows[sources[index]].items() if name in fields}
            for index, row in enumerate(rows)
        ]

    return [_map_splits(datasets, permute_fields)]


def make_speaker_folds(datasets: Datasets, fold_count: int, _: Path) -> list[Datasets]:
    """Each speaker is in the test split of one fold. Half as many other speakers are that fold's dev split."""
    rows = get_rows(datasets)
    speakers = _shuffle_items(sorted({row["group"] for row in rows if "group" in row}, key=str))
    if len(speakers) < 2 * fold_count or any("group" not in row for row in rows):
        raise UnavailableVariantError(f"every row needs a `group`, and the folds need {2 * fold_count} groups")

    def make_fold(index: int) -> Datasets:
        test, dev = speakers[index::fold_count], speakers[(index + 1) % fold_count :: 2 * fold_count]
        groups = {"train": set(speakers) - {*test, *dev}, "dev": dev, "test": test}
        return {"folds": {split: [row for row in rows if row["group"] in groups[split]] for split in groups}}

    return list(map(make_fold, range(fold_count)))


# The keys are stored in the recipes of the results. Each function takes its argument from the study file.
VARIANTS: dict[str, Callable[[Datasets, Any, Path], list[Datasets]]] = {
    "images": select_images,
    "year": select_year,
    "subsample": subsample_rows,
    "held_out": hold_out_rows,
    "captions": add_captions,
    "post_level": convert_to_post_level,
    "shuffle": shuffle_modality,
    "speaker_folds": make_speaker_folds,
}


def make_folds(datasets: Datasets, variants: Mapping[str, object], data_path: Path) -> list[Datasets]:
    """Apply `variants` in order to `datasets`, which were read from `data_path`."""
    folds = [datasets]
    for name, argument in variants.items():
        folds = [transformed for fold in folds for transformed in VARIANTS[name](fold, argument, data_path)]
    return folds
