"""Fitting a planned run and writing its model."""

import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from mabsa_tf.backbones.loading import load_backbones
from mabsa_tf.data.rows import SPLITS
from mabsa_tf.data.splitting import get_split_records
from mabsa_tf.data.writers import write_rows
from mabsa_tf.evaluation.scoring import (
    compute_model_metrics,
    compute_pooled_metrics,
    decode_scored_rows,
    get_monitored_metric,
)
from mabsa_tf.models import build_bundle
from mabsa_tf.models.bundle import ModelBundle
from mabsa_tf.models.device import choose_precision, select_device
from mabsa_tf.preprocessing.batching import Engine
from mabsa_tf.saving.directory import HISTORY_PLOT, LOGS, METRICS
from mabsa_tf.saving.save import write_model_files
from mabsa_tf.saving.saved_model import extract_backbones, restore_bundle, trace_model
from mabsa_tf.tasks import Codec, Example
from mabsa_tf.tasks.metrics import Metrics, ScoredRow
from mabsa_tf.training.cache import FeatureCache
from mabsa_tf.training.callbacks import (
    ProgressBar,
    ResumableEarlyStopping,
    TaskMetricsCallback,
    TrainingCheckpoint,
    WorkerSyncCallback,
)
from mabsa_tf.training.distillation import get_teacher_outputs
from mabsa_tf.training.distribution import DistributionContext
from mabsa_tf.training.pipeline import Batches, encode_examples
from mabsa_tf.training.plan import TrainingRun
from mabsa_tf.training.plot import plot_history
from mabsa_tf.training.roles import Role
from mabsa_tf.training.store import FeatureStore
from mabsa_tf.training.workspace import CHECKPOINT, MODEL
from mabsa_tf.utils.files import write_json
from mabsa_tf.utils.logging import logger

type Examples = dict[str, list[Example]]


def _prepare_training(
    run: TrainingRun, codec: Codec, context: DistributionContext, store: FeatureStore
) -> tuple[ModelBundle, Batches, Examples]:
    """Build the network at its initial weights, and encode the examples with their frozen features."""
    config = run.config
    teacher_outputs = get_teacher_outputs(run, codec, get_split_records(run.datasets, "train"))
    keras.utils.set_random_seed(config.seed)
    backbones = extract_backbones(restore_bundle(run.base_model)) if run.base_model else load_backbones(config)
    with context.strategy.scope():
        bundle = build_bundle(config, backbones)
    caches = [FeatureCache(submodel, store) for submodel in bundle.frozen_submodels]
    examples = {
        split: encode_examples(codec, get_split_records(run.datasets, split), split, caches)
        for split in (SPLITS if context.is_chief else ["train"])
    }
    for cache in caches:
        logger.info(f"Frozen {cache.format_counts()}.")
    batches = Batches(codec, examples["train"], True, config.min_epoch_steps, teacher_outputs, caches=caches)
    if batches.repeat_count > 1:
        logger.info(
            f"The training set is small, so each epoch repeats it {batches.repeat_count} times (min_epoch_steps)."
        )
    return bundle, batches, examples


def _trace_step_once(model: keras.Model) -> None:
    """Keras passes eager batches to its step, and so traces it again for each axis that turns out to vary."""
    model.make_train_function()
    run_step = model.train_function
    model.train_function = tf.function(lambda iterator: run_step([next(iterator)]), autograph=False)


def _fit_model(
    bundle: ModelBundle,
    batches: Batches,
    metrics: TaskMetricsCallback,
    user_callbacks: Sequence[keras.callbacks.Callback],
    context: DistributionContext,
    working_directory: Path,
    learning_rate_factor: float,
) -> None:
    """Fit from the last checkpoint, and leave the chief with the best epoch's weights."""
    config, strategy = bundle.config, context.strategy
    with strategy.scope():
        model = bundle.compile(bundle.trainable_model, batches.steps * config.epochs, learning_rate_factor)
        # Left to Keras, the optimizer and losses create variables in the first step, which is then traced twice.
        model._symbolic_build(data_batch=batches.make_dataset(tf.data.Dataset.range(1)).element_spec)
    if context.num_replicas > 1:
        context.patch_fit(model)
    _trace_step_once(model)

    early_stopping, sync = ResumableEarlyStopping(config, metrics), WorkerSyncCallback(context)
    checkpoint = TrainingCheckpoint(working_directory / CHECKPOINT, early_stopping)
    for callback in (early_stopping, checkpoint, sync):
        callback.set_model(model)
    checkpoint.restore()
    initial_epoch, is_finished = sync.synchronize_start(len(metrics.history), early_stopping.is_finished)
    if not is_finished:
        epochs = tf.data.Dataset.range(initial_epoch, config.epochs)
        tensorboard = keras.callbacks.TensorBoard(str(working_directory / LOGS), write_graph=False)
        chief_callbacks = (
            [metrics, early_stopping, checkpoint, tensorboard, *user_callbacks] if context.is_chief else []
        )
        is_distributed = context.num_replicas > 1
        model.fit(
            batches.make_distributed_dataset(epochs, strategy, bundle.losses)
            if is_distributed
            else batches.make_dataset(epochs),
            initial_epoch=initial_epoch,
            epochs=config.epochs,
            steps_per_epoch=batches.steps,
            shuffle=False,
            verbose=0,
            callbacks=[ProgressBar(), *chief_callbacks, sync],
        )
    if context.is_chief:
        early_stopping.restore_best_weights()


def _score_final_model(
    engine: Engine, codec: Codec, run: TrainingRun, examples: Examples
) -> dict[str, list[ScoredRow]]:
    predictions = {split: list(codec.predict_examples(examples[split], engine)) for split in ("dev", "test")}
    codec.calibrate(get_split_records(run.datasets, "train"), predictions["dev"])
    return {split: decode_scored_rows(codec, items) for split, items in predictions.items() if items}


def _compute_split_metrics(codec: Codec, run: TrainingRun, split: str, rows: list[ScoredRow]) -> Metrics:
    remaining = iter(rows)
    return compute_pooled_metrics(
        codec, {one.name: list(islice(remaining, len(one.splits[split]))) for one in run.datasets}
    )


def fit_and_save(
    run: TrainingRun, callbacks: Sequence[keras.callbacks.Callback], device: str, role: Role, working_directory: Path
) -> Metrics:
    """Train with checkpoints in `working_directory`, and write the model directory there. Only the chief writes."""
    start_time, config, codec = time.monotonic(), run.config, run.make_codec()
    hardware = {"device": select_device(device), "precision": choose_precision(config.precision)}
    logger.info(f"Training {config.model} on {hardware['device']} in {hardware['precision']}.")
    context = DistributionContext(role)
    metrics: Metrics = {}
    with context.report_worker_failure(), closing(FeatureStore()) as store:
        context.check_same_run(run.provenance["run"])
        bundle, batches, examples = _prepare_training(run, codec, context, store)
        engine = Engine("keras", trace_model(bundle.trainable_model))
        history = TaskMetricsCallback(
            lambda: compute_model_metrics(
                codec, decode_scored_rows(codec, codec.predict_examples(examples["dev"], engine))
            ),
            partial(get_monitored_metric, codec),
        )
        _fit_model(bundle, batches, history, callbacks, context, working_directory, run.learning_rate_factor)
        if context.is_chief:
            logger.info(f"Keeping epoch {history.best_epoch}; scoring and saving.")
            if hardware["precision"] != "float32" or context.num_replicas > 1:
                bundle = build_bundle(config.replace(precision="float32"), extract_backbones(bundle))
                engine = Engine("keras", trace_model(bundle.trainable_model))
            scored = _score_final_model(engine, codec, run, examples)
            media_fraction = np.mean([bool(example.used_modalities) for example in examples["train"]]).item()
            metrics = {split: _compute_split_metrics(codec, run, split, rows) for split, rows in scored.items()}
            metrics |= {"train": {"rows": len(examples["train"]), "media_share": media_fraction}}
            metrics |= {"best_epoch": history.best_epoch, "history": history.history}
            metadata = {**hardware, "replicas": context.num_replicas, "seconds": round(time.monotonic() - start_time)}
            _write_model(bundle, codec, metrics, metadata | run.provenance, working_directory)
            if run.predictions_path:
                write_rows(
                    run.predictions_path, lambda: (row.result.to_dict() for row in scored["test"]), run.overwrite
                )
        context.broadcast_from_chief(True)  # the chief would take another worker's exit for a failure
    return metrics


def _write_model(
    bundle: ModelBundle, codec: Codec, metrics: Metrics, metadata: Metrics, working_directory: Path
) -> None:
    directory = working_directory / MODEL
    write_model_files(bundle.model, codec, directory, metadata)
    write_json(directory / METRICS, metrics)
    metric, _ = get_monitored_metric(codec, metrics["history"][0]["dev"])
    plot_history(metrics["history"], metric, metrics["best_epoch"], directory / HISTORY_PLOT)
    if (working_directory / LOGS).is_dir():
        shutil.copytree(working_directory / LOGS, directory / LOGS)
