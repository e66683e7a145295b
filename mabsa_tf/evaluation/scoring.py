"""Metrics over datasets, for our models' predictions and for any other system's."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mabsa_tf.data.columns import match_columns
from mabsa_tf.data.datasets import find_sources, raise_for_row_errors, read_datasets
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.readers import read_rows
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import ReadOptions, Row, is_blank
from mabsa_tf.errors import MabsaError
from mabsa_tf.evaluation.validation import detect_task, log_warnings
from mabsa_tf.tasks import TASKS, Codec, Prediction, Task
from mabsa_tf.tasks.metrics import Metrics, ScoredRow
from mabsa_tf.tasks.results import Result, has_unreadable_media


def decode_scored_rows(codec: Codec, predictions: Iterable[Prediction]) -> list[ScoredRow]:
    """Decode each prediction, and again with its gold spans as targets, which needs no second run of the network."""
    rows = []
    for prediction in predictions:
        example, target_result = prediction.example, None
        if query := example.record.get_gold_query():
            target_result = codec.decode_prediction(replace(prediction, example=replace(example, record=query)))
        rows.append(ScoredRow(example.record, codec.decode_prediction(prediction), target_result))
    return rows


def _count_rows(rows: Sequence[ScoredRow]) -> Metrics:
    counts = {"rows": len(rows), "error_rows": sum(row.result.error is not None for row in rows)}
    unreadable_count = sum(has_unreadable_media(row.result.warnings) for row in rows)
    return counts | ({"unreadable_rows": unreadable_count} if unreadable_count else {})


def compute_model_metrics(codec: Codec, rows: Sequence[ScoredRow]) -> Metrics:
    """Compute the metrics of the model's task, and those that its output heads add."""
    metrics = TASKS[codec.config.task].compute_metrics(rows, codec.label_set)
    return metrics | {name: value for head in codec.heads for name, value in head.compute_metrics(rows).items()}


def compute_pooled_metrics(codec: Codec, datasets: Mapping[str, Sequence[ScoredRow]]) -> Metrics:
    """Compute the pooled metrics, with each dataset's own under "data_sets"."""

    def compute(rows: Sequence[ScoredRow]) -> Metrics:
        media_fraction = sum(bool(row.result.used_modalities) for row in rows) / len(rows)
        return compute_model_metrics(codec, rows) | _count_rows(rows) | {"media_share": media_fraction}

    pooled = compute([row for rows in datasets.values() for row in rows])
    return pooled | {"data_sets": {name: compute(rows) for name, rows in datasets.items() if rows}}


def get_monitored_metric(codec: Codec, metrics: Metrics) -> tuple[str, float]:
    """Get the metric that selects the best epoch, and its value signed so that more is better."""
    for head in codec.heads:
        for name, mode in head.monitors.items():
            if name in metrics:
                return name, metrics[name] if mode == "max" else -metrics[name]
    raise MabsaError("The dev rows lack the kind of label that the training rows have; label both alike.")


def _get_text_value(row: Row, name: str) -> str | None:
    columns = match_columns(tuple(row.values), (*Record.get_field_aliases(labelled=False), ("error",)))
    value = row.values.get(columns.get(name, ""))
    return None if is_blank(value) else str(value).strip()


def _match_predictions(gold: list[Record], rows: list[Row], path: Path) -> list[Row | None]:
    """Get the prediction for each gold record: by id where both sides have distinct ones, else by order."""
    gold_ids = [None if record.id is None else str(record.id).strip() for record in gold]
    ids = [_get_text_value(row, "id") for row in rows]
    if None not in gold_ids + ids and len(set(gold_ids)) == len(gold) and len(set(ids)) == len(rows):
        by_id = dict(zip(ids, rows, strict=True))
        matched = [by_id.pop(name, None) for name in gold_ids]
        for name, row in by_id.items():
            raise MabsaError(f"{row.source_location}: the id '{name}' is not in the gold file. Is it the right split?")
        return matched
    if len(rows) != len(gold):
        raise MabsaError(
            f"{path} has {len(rows)} rows and the gold {len(gold)}, and they lack distinct ids to match by."
        )
    for record, row in zip(gold, rows, strict=True):
        if _get_text_value(row, "text") not in (None, record.text.strip()):
            raise MabsaError(
                f"{row.source_location}: the text differs from that of {record.source_location}. "
                "Keep the order, or give ids."
            )
    return list(rows)


def _read_prediction(task: Task, row: Row | None, record: Record, label_set: LabelSet) -> ScoredRow:
    if row is None or _get_text_value(row, "error"):
        return ScoredRow(record, Result(error="not predicted"))
    try:
        if row.error:
            raise ValueError(row.error)
        return task.read_prediction(row, record, label_set)
    except MabsaError:
        raise
    except ValueError as error:
        raise MabsaError(f"{row.source_location}: {error}.") from None


def score(
    gold: str | os.PathLike[str], predictions: str | os.PathLike[str], options: ReadOptions | None = None
) -> Metrics:
    """Measure any system's predictions. A missing row, or one with an `error`, counts as a miss.

    Args:
        gold: A labelled file.
        predictions: A file in the layout of our output, matched by `id`, or else by order and text.
        options: How to read `gold`.

    Returns:
        The metrics that the predictions allow.
    """
    options = options or ReadOptions()
    sources = find_sources(gold, options)
    task = TASKS[detect_task(sources, options)]
    data = read_datasets(sources, task.codec_class.base_record_class, options, keeps_rows=True)
    raise_for_row_errors(data.errors + task.check_labels(data.datasets)[0])
    log_warnings(data.datasets, options)
    records = [record for dataset in data.datasets for record in dataset.records]
    matched = _match_predictions(records, list(read_rows(predictions)), Path(predictions))
    rows = [_read_prediction(task, row, record, data.label_set) for row, record in zip(matched, records, strict=True)]
    return task.compute_metrics(rows, data.label_set) | _count_rows(rows)
