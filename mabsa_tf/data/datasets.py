"""Reading labelled data: its sources, its records and its label set."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import NamedTuple, TypeGuard, cast

from mabsa_tf.data.discovery import Paths, find_datasets
from mabsa_tf.data.frames import Inputs, read_objects
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.readers import read_rows
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import SPLIT_NAMES, ReadOptions, Row
from mabsa_tf.data.splitting import Dataset, check_split_name, hold_out
from mabsa_tf.errors import MabsaError, format_count, format_list

# Files or directories; records, a data frame or a Hugging Face dataset; or a mapping from splits to one of the latter.
type Data = Paths | Inputs

SAMPLE_DIRECTORY = Path(__file__).parents[1] / "sample"


class RowSource(NamedTuple):
    """A file or a Python object, and the split that its name gives."""

    read_rows: Callable[[ReadOptions], Iterator[Row]]
    split: str | None


@dataclass(frozen=True)
class LabelledData:
    """Datasets whose labels all belong to `label_set`."""

    datasets: list[Dataset]
    label_set: LabelSet

    @property
    def errors(self) -> list[str]:
        return [error for dataset in self.datasets for error in dataset.errors]


def is_paths(data: Data) -> TypeGuard[Paths]:
    items = data if isinstance(data, list | tuple) else [data]
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)


def _make_object_source(inputs: Inputs, name: str, split: str | None) -> RowSource:
    (rows,) = tee(read_objects(inputs, name), 1)
    return RowSource(lambda _: tee(rows, 1)[0], split)  # each call starts again, even if `inputs` is an iterator


def find_sources(data: Data, options: ReadOptions) -> dict[str, list[RowSource]]:
    """Find the sources of each dataset in `data`, by its name."""
    if is_paths(data):
        return {
            name: [RowSource(partial(read_rows, file.path), file.split) for file in files]
            for name, files in find_datasets(data, options).items()
        }
    if isinstance(data, Mapping) and data.keys() & SPLIT_NAMES.keys():
        return {"data": [_make_object_source(part, f"{key} row", check_split_name(key)) for key, part in data.items()]}
    return {"data": [_make_object_source(cast("Inputs", data), "row", None)]}


def parse_rows(rows: Iterable[Row], parser: RecordParser, errors: list[str]) -> list[Record]:
    """Validate `rows`, and append the message of each invalid one to `errors`."""
    records: list[Record] = []
    exclusions: dict[str, list[str]] = {}
    for row in parser.check_rows(rows):
        if row.exclusion and parser.labelled:
            exclusions.setdefault(row.exclusion, []).append(row.source_location)
            continue
        try:
            records.append(parser.parse_row(row))
        except MabsaError as error:
            errors.append(str(error))
            continue
        if len(records) == 1 and row.is_tabular:
            columns = parser.match_columns(row)
            if unread := [column for column in row.values if column not in columns.values()]:
                read = ", ".join(f"{name}={column}" for name, column in columns.items())
                parser.options.on_warning(f"Reading {read}; not reading {', '.join(unread):.300}.")
    for reason, locations in exclusions.items():
        parser.options.on_warning(f"Skipped {format_count(len(locations), 'row')}, from {locations[0]}: {reason}.")
    if warnings := [f"{record.source_location}: {warning}" for record in records for warning in record.warnings]:
        parser.options.on_warning(f"Warnings about {format_count(len(warnings), 'row')}:{format_list(warnings)}")
    return records


def _read_dataset(
    name: str, sources: Sequence[RowSource], record_class: type[Record], options: ReadOptions
) -> tuple[Dataset, list[Record]]:
    dataset = Dataset(name)

    def add_warning(message: str) -> None:
        if message not in dataset.warnings:
            dataset.warnings.append(message)

    parser = RecordParser(record_class, replace(options, on_warning=add_warning), labelled=True)
    records = []
    for source in sources:
        for record in parse_rows(source.read_rows(parser.options), parser, dataset.errors):
            records.append(record.model_copy(update={"split": record.split or source.split, "warnings": []}))
    if not records and not dataset.errors:
        dataset.errors.append(f"{name}: it has no rows")
    return dataset, records


def _add_records(dataset: Dataset, records: list[Record], label_set: LabelSet, keeps_rows: bool) -> Dataset:
    is_auto_split, resolved = all(record.split is None for record in records), []
    for record in records:
        try:
            if not record.has_labels():
                raise ValueError(f"no label: give {' or '.join(sorted(record.get_label_fields() - {'split'}))}")
            if not (keeps_rows or record.split or is_auto_split):
                raise ValueError("its split is empty")
            resolved.append(record.resolve_labels(label_set))
        except ValueError as error:
            dataset.errors.append(f"{record.source_location}: {error}")
    for group in [[record] for record in resolved] if keeps_rows else [resolved] * bool(resolved):
        for record in type(group[0]).merge_records(group, dataset.warnings.append):
            dataset.splits["train" if keeps_rows else record.split or "train"].append(record)
    return (
        hold_out(replace(dataset, is_auto_split=True), ("dev", "test")) if is_auto_split and not keeps_rows else dataset
    )


def read_datasets(
    sources: Mapping[str, Sequence[RowSource]],
    record_class: type[Record],
    options: ReadOptions,
    resolve_label_set: Callable[[list[Record]], LabelSet] | None = None,
    keeps_rows: bool = False,
) -> LabelledData:
    """Read the datasets of `find_sources`.

    Args:
        sources: Each dataset's sources, by its name.
        record_class: The class that validates a row.
        options: How to read.
        resolve_label_set: Gives the label set of all records. By default, that of `options` is completed from them.
        keeps_rows: Whether each row stays one record, in "train" and in its order.

    Returns:
        The datasets, with invalid rows listed in their `errors`.
    """
    parsed = [_read_dataset(name, parts, record_class, options) for name, parts in sources.items()]
    all_records = [record for _, records in parsed for record in records]
    if resolve_label_set:
        label_set = resolve_label_set(all_records)
    else:
        label_set = infer_label_set(LabelSet.from_options(options), all_records)
    datasets = [_add_records(dataset, records, label_set, keeps_rows) for dataset, records in parsed]
    return LabelledData(datasets, label_set)


def infer_label_set(declared: LabelSet, records: Sequence[Record]) -> LabelSet:
    labels = (label for record in records for label in record.get_labels())
    return declared.infer(labels, allows_scores=bool(records) and records[0].allows_scores)


def raise_for_row_errors(errors: Sequence[str]) -> None:
    if errors:
        raise MabsaError(
            f"Found {format_count(len(errors), 'invalid row')}. Correct or remove them; `check_data` (mabsa-tf "
            f"check-data) lists all.{format_list(errors)}"
        )
