"""Validating data before time is spent on it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Any

from mabsa_tf.configs import POLARITIES, Config, get_preset
from mabsa_tf.data.datasets import Data, LabelledData, RowSource, find_sources, raise_for_row_errors, read_datasets
from mabsa_tf.data.labels import LabelSet, get_score_polarity
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import SPLITS, ReadOptions, Row
from mabsa_tf.data.splitting import Dataset
from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities import Modality, UnreadableMediaError
from mabsa_tf.tasks import TASKS, get_record_class
from mabsa_tf.tasks.components import get_model_label_set, make_modalities, resolve_data_label_set
from mabsa_tf.utils.iteration import map_in_threads
from mabsa_tf.utils.logging import make_progress_bar

_DETECTION_ROWS = 50


@dataclass
class MediaReport:
    """The number of inputs beside the text, and a message for each that is unreadable, invalid or was repaired."""

    input_count: int = 0
    unreadable: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_media(modalities: Sequence[Modality], records: Sequence[Record]) -> MediaReport:
    """Decode every input that `records` have for `modalities`."""
    inputs = [
        (modality, record) for modality in modalities for record in records if modality.get_input(record) is not None
    ]
    report = MediaReport(len(inputs))

    def check_input(item: tuple[Modality, Record]) -> tuple[list[str], list[str]]:
        progress_bar.update()
        try:
            return report.warnings, item[0].check_input(item[1])
        except MabsaError as error:
            return report.unreadable if isinstance(error, UnreadableMediaError) else report.errors, [str(error)]

    with make_progress_bar("Checking media", len(inputs)) as progress_bar:
        for (_, record), (destination, messages) in zip(inputs, map_in_threads(check_input, inputs), strict=True):
            destination.extend(f"{record.source_location}: {message}" for message in messages)
    return report


def _score_task_fit(config: Config, row: Row, options: ReadOptions) -> int:
    record_class = get_record_class(config)
    try:
        record = RecordParser(record_class, options, labelled=True).parse_row(row)
    except MabsaError:
        return 0
    has_media = any(modality.get_input(record) is not None for modality in make_modalities(config))
    has_scores = not options.labels and any(isinstance(label, float) for label in record.get_labels())
    has_spans = record.get_gold_query() is not None
    return 2 * has_media + 2 * has_spans + record.has_labels() + (has_scores and record_class.allows_scores)


def detect_task(sources: Mapping[str, Sequence[RowSource]], options: ReadOptions) -> str:
    """Detect the task whose labels and modalities the first rows have."""
    options = replace(options, on_warning=lambda _: None)
    rows = list(islice(next(iter(sources.values()))[0].read_rows(options), _DETECTION_ROWS))
    configs = {name: get_preset(task.default_preset) for name, task in TASKS.items()}
    return max(TASKS, key=lambda name: sum(_score_task_fit(configs[name], row, options) for row in rows))


def log_warnings(datasets: Sequence[Dataset], options: ReadOptions) -> None:
    for warning in dict.fromkeys(warning for dataset in datasets for warning in dataset.warnings):
        options.on_warning(warning)


def check_datasets(task_name: str, data: LabelledData, options: ReadOptions) -> None:
    """Raise MabsaError if `data` has an invalid row, and report the warnings about its labels."""
    raise_for_row_errors(data.errors)
    errors, warnings = TASKS[task_name].check_labels(data.datasets)
    if errors:
        raise MabsaError(f"{errors[0]}.")
    for warning in warnings:
        options.on_warning(warning)


def load_data_for_model(data: Data, config: Config, options: ReadOptions) -> LabelledData:
    """Read labelled data for a model that exists. Any invalid row is an error."""
    record_class = get_record_class(config)
    label_set = get_model_label_set(config, record_class)
    labelled = read_datasets(
        find_sources(data, options),
        record_class,
        options,
        lambda records: resolve_data_label_set(label_set, options, records),
    )
    check_datasets(config.task, labelled, options)
    return labelled


def _find_overlaps(dataset: Dataset) -> Iterator[str]:
    for earlier, later in combinations(SPLITS, 2):
        texts = {record.text.casefold(): record.source_location for record in dataset.splits[earlier]}
        groups = {one.group: one.source_location for one in dataset.splits[earlier] if one.group is not None}
        for record in dataset.splits[later]:
            if other := texts.get(record.text.casefold()):
                yield f"{record.source_location}: this {later} text is also in {earlier} ({other})"
            if record.group is not None and (other := groups.pop(record.group, None)):
                yield f"{record.source_location}: the {later} group '{record.group}' is also in {earlier} ({other})"


def _count_classes(records: Sequence[Record], label_set: LabelSet) -> dict[str, int]:
    counts = Counter(
        label if isinstance(label, str) else get_score_polarity(label_set.normalize_score(label))
        for record in records
        for label in record.get_labels()
    )
    return {name: counts[name] for name in label_set.names or POLARITIES}


def check_data(paths: Data, options: ReadOptions | None = None, task: str | Config | None = None) -> dict[str, Any]:
    """Validate labelled data, and decode all its media.

    Args:
        paths: Files or directories, records, a data frame or a Hugging Face dataset.
        options: How to read them.
        task: "posts", "utterances", or a config, whose modalities and output heads are then read too. By default it is
            detected from the first rows.

    Returns:
        Each split's row and class counts under "data_sets", and all "errors" and "warnings", with file and row.
    """
    report: dict[str, Any] = {"task": None, "data_sets": {}, "errors": [], "warnings": []}
    options = replace(options or ReadOptions(), on_warning=report["warnings"].append)
    sources = find_sources(paths, options)
    if isinstance(task, str) and task not in TASKS:
        raise MabsaError(f"`task` must be one of {', '.join(TASKS)}. Received: {task!r}.")
    config = (
        task if isinstance(task, Config) else get_preset(TASKS[task or detect_task(sources, options)].default_preset)
    )
    data, modalities = read_datasets(sources, get_record_class(config), options), make_modalities(config)
    errors, warnings = TASKS[config.task].check_labels(data.datasets)
    for dataset in data.datasets:
        media = check_media(modalities, dataset.records)
        report["errors"] += dataset.errors + media.errors + media.unreadable
        report["warnings"] += [*dataset.warnings, *media.warnings, *_find_overlaps(dataset)]
        report["data_sets"][dataset.name] = {
            split: {
                "rows": len(records),
                "with_media": sum(any(one.get_input(record) is not None for one in modalities) for record in records),
                **_count_classes(records, data.label_set),
            }
            for split, records in dataset.splits.items()
            if records
        }
    return report | {
        "task": config.task,
        "errors": report["errors"] + errors,
        "warnings": report["warnings"] + warnings,
    }
