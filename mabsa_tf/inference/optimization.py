"""Adding a faster engine to a model directory, if it keeps the results and is faster here."""

import math
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mabsa_tf.data.datasets import Data
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.data.splitting import ensure_dev_split, get_split_records
from mabsa_tf.errors import MabsaError
from mabsa_tf.evaluation.scoring import compute_model_metrics, decode_scored_rows, get_monitored_metric
from mabsa_tf.evaluation.validation import load_data_for_model
from mabsa_tf.inference.engines import SAVED_MODEL_ENGINE, load_onnx_engine
from mabsa_tf.inference.model import Model
from mabsa_tf.preprocessing.batching import Engine, collate
from mabsa_tf.saving.data_source import load_data_source
from mabsa_tf.saving.directory import (
    ENGINE_DIRECTORY,
    ENGINE_GRAPH,
    ENGINE_RECORD,
    check_no_user_files,
    compute_file_signature,
)
from mabsa_tf.tasks import Codec, Example, Prediction
from mabsa_tf.utils.files import lock_path, replace_directory, write_json
from mabsa_tf.utils.hardware import get_processor_name, has_full_range_int8
from mabsa_tf.utils.logging import logger
from mabsa_tf.utils.optional import require_extra

# One engine's name, metrics, speed and agreement with the SavedModel.
type Trial = dict[str, Any]

TOLERANCE = 0.005
_MAX_DEV_ROWS, _CALIBRATION_ROWS, _WARMUP_ROWS = 2000, 64, 8


def _export_candidates(model: Model, examples: Sequence[Example], directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield graphs from the fastest to the most exact, each exported only when it is needed."""
    from mabsa_tf.saving import onnx_export

    exact = directory / "float32.onnx"
    targets = onnx_export.export_directory_onnx(model.directory, exact)
    with_media_first = sorted(examples, key=lambda example: not example.used_modalities)
    batches = [collate(example.inputs[:1]) for example in with_media_first[:_CALIBRATION_ROWS]]
    # The inputs of the feed-forward blocks' second product have the largest outliers.
    for name, is_complete in (("onnx-int8", True), ("onnx-int8-partial", False)):
        onnx_export.quantize(exact, directory / f"{name}.onnx", batches, has_full_range_int8(), is_complete, targets)
        yield name, directory / f"{name}.onnx"
    yield "onnx-float32", exact


def benchmark_engine(codec: Codec, engine: Engine, examples: Sequence[Example]) -> tuple[list[Prediction], float]:
    """Get the predictions for `examples`, and the rows predicted in a second."""
    list(codec.predict_examples(examples[:_WARMUP_ROWS], engine))
    start_time = time.perf_counter()
    predictions = list(codec.predict_examples(examples, engine))
    return predictions, len(examples) / (time.perf_counter() - start_time)


def _get_decisions(codec: Codec, prediction: Prediction) -> object:
    result = codec.decode_prediction(prediction)
    return result.class_name, [(aspect.start, aspect.end, aspect.class_name) for aspect in result.aspects or ()]


def _make_trial(
    codec: Codec, name: str, predictions: list[Prediction], rate: float, reference: list[Prediction]
) -> Trial:
    pairs = list(zip(reference, predictions, strict=True))
    agreement = sum(_get_decisions(codec, one) == _get_decisions(codec, other) for one, other in pairs) / len(pairs)
    changed_count = sum(
        any(
            head.changes_confident_result(one.example, one.outputs[head.key], other.outputs[head.key])
            for head in codec.heads
        )
        for one, other in pairs
    )
    metrics = compute_model_metrics(codec, decode_scored_rows(codec, predictions))
    metric, signed_value = get_monitored_metric(codec, metrics)
    logger.info(
        f"{name}: dev {metric} {metrics[metric]:.4f}, {rate:.1f} rows a second, agrees with the SavedModel on "
        f"{agreement:.1%} of rows, confident results changed: {changed_count}"
    )
    comparison = {"agreement": agreement, "confident_changes": changed_count}
    return {"name": name, "merit": signed_value, "rows_per_second": rate, **comparison, "dev": metrics}


def _is_acceptable(trial: Trial, reference: Trial) -> bool:
    is_accurate = not trial["confident_changes"] and trial["merit"] >= reference["merit"] - TOLERANCE
    return is_accurate and trial["rows_per_second"] > reference["rows_per_second"]


def _encode_dev_rows(model: Model, data: Data | None, options: ReadOptions | None) -> list[Example]:
    if data is None:
        data, options = load_data_source(model.directory.manifest["run"])
    datasets = ensure_dev_split(load_data_for_model(data, model.config, options or ReadOptions()).datasets)
    records = get_split_records(datasets, "dev")
    examples = model.codec.encode_records(records[:: math.ceil(len(records) / _MAX_DEV_ROWS) or 1])
    if not (examples := [example for example in examples if not example.error]):
        raise MabsaError("The data has no dev rows to check an engine on. Pass more rows as `data` (--data).")
    return examples


def optimize(
    path: str | os.PathLike[str], data: Data | None = None, options: ReadOptions | None = None
) -> dict[str, Any]:
    """Add an ONNX Runtime engine to a model directory.

    Engines are tried on the dev split, from int8 to float32. The first is kept that is faster than the SavedModel,
    changes none of its confident results, and loses at most 0.005 of the dev metric.

    Args:
        path: The model directory.
        data: Labelled data. The default is what the model was trained on, if that happened on this machine.
        options: How to read `data`.

    Returns:
        Each engine's figures under "trials", and under "name" the engine that was kept, or None.
    """
    require_extra("optimize", "onnxruntime", "tf2onnx")
    model = Model(path, SAVED_MODEL_ENGINE)
    codec, root = model.codec, model.directory.path
    check_no_user_files(root, f"{ENGINE_DIRECTORY}/")
    examples = _encode_dev_rows(model, data, options)
    expected, rate = benchmark_engine(codec, model.get_engine(), examples)
    reference = _make_trial(codec, SAVED_MODEL_ENGINE, expected, rate, expected)
    record: dict[str, Any] = {"name": None, "processor": get_processor_name(), "trials": [reference]}
    with (
        lock_path(root / ENGINE_DIRECTORY),
        tempfile.TemporaryDirectory(prefix=".optimizing", dir=root.parent) as parent,
    ):
        for name, graph in _export_candidates(model, examples, Path(parent)):
            trial = _make_trial(
                codec, name, *benchmark_engine(codec, load_onnx_engine(name, graph), examples), expected
            )
            record["trials"].append(trial)
            if _is_acceptable(trial, reference):
                record |= {"name": name, "full_range": "int8" in name and has_full_range_int8()}
                record |= {"run": model.directory.manifest["run"], "signature": compute_file_signature(graph)}
                (directory := Path(parent, ENGINE_DIRECTORY)).mkdir()
                graph.rename(directory / ENGINE_GRAPH)
                write_json(directory / ENGINE_RECORD, record)
                replace_directory(directory, root / ENGINE_DIRECTORY)
                break
    return record
