"""A training run, from settings and data to a model directory."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mabsa_tf.configs import Config
from mabsa_tf.data.datasets import SAMPLE_DIRECTORY, Data, is_paths
from mabsa_tf.data.discovery import to_path_list
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.data.splitting import get_split_records
from mabsa_tf.data.writers import check_output_path
from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities import ImageModality
from mabsa_tf.saving.data_source import save_data_source
from mabsa_tf.saving.directory import METRICS, ModelDirectory, check_destination, is_model_directory
from mabsa_tf.tasks.metrics import Metrics
from mabsa_tf.training.plan import TrainingRun, plan_run
from mabsa_tf.training.preparation import check_training_media
from mabsa_tf.training.roles import Role, get_worker_role
from mabsa_tf.training.workspace import MODEL, open_workspace
from mabsa_tf.utils.files import read_json, replace_directory, restore_backup
from mabsa_tf.utils.hardware import check_device_name
from mabsa_tf.utils.logging import logger
from mabsa_tf.utils.tensorflow_startup import configure_training_allocator, start_tensorflow

if TYPE_CHECKING:
    import keras

type PathLike = str | os.PathLike[str]

_SAMPLE_WARNING = (
    "No data was given, so this run uses the small bundled sample, which is model-written and model-labelled; its "
    "scores are not benchmark scores."
)


def _fit_and_save(
    run: TrainingRun, callbacks: Sequence[keras.callbacks.Callback], device: str, role: Role, working_directory: Path
) -> Metrics:
    configure_training_allocator(ImageModality.name in run.get_modality_names())
    start_tensorflow()
    from mabsa_tf.training.fitting import fit_and_save

    return fit_and_save(run, callbacks, device, role, working_directory)


def _add_predictions_path(run: TrainingRun, path: Path, sources: Sequence[Data | None], overwrite: bool) -> TrainingRun:
    inputs = [one for source in sources if source is not None and is_paths(source) for one in to_path_list(source)]
    check_output_path(path, inputs, overwrite)
    if not get_split_records(run.datasets, "test"):
        raise MabsaError(f"The data has no test rows to predict in {path}. Add some, or omit `predictions`.")
    return replace(run, predictions_path=path, overwrite=overwrite)


def _read_finished_run(run: TrainingRun, output_directory: Path) -> Metrics:
    if ModelDirectory(output_directory).manifest["run"] != run.provenance["run"]:
        check_destination(output_directory, overwrite=False)
    logger.info(f"{output_directory} already holds the result of this run; `overwrite=True` (--overwrite) repeats it.")
    if run.predictions_path and not run.predictions_path.exists():
        raise MabsaError(f"Only a run that trains writes {run.predictions_path}. Use `predict` on the test rows.")
    return read_json(output_directory / METRICS)


def train(
    config: Config | None = None,
    data: Data | None = None,
    *,
    out: PathLike,
    from_model: PathLike | None = None,
    teacher: PathLike | None = None,
    unlabelled: Data | None = None,
    predictions: PathLike | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    options: ReadOptions | None = None,
) -> Metrics:
    """Train a model with early stopping, and save its directory.

    Args:
        config: The settings, from `get_preset`. With `from_model`, the default is that model's.
        data: Files or directories, records, a data frame or a Hugging Face dataset. The default is the bundled sample.
        out: The model directory to write.
        from_model: A model directory to fine-tune.
        teacher: A model directory whose predictions are mixed into the labels.
        unlabelled: More rows, for the teacher to label.
        predictions: A file to write the predictions for the test rows to.
        callbacks: Keras callbacks. Their logs have each dev metric as `val_NAME`.
        device: "auto", "cpu" or "gpu".
        resume: Whether to continue from the last complete epoch of the same run. A finished run is only reported.
        overwrite: Whether an existing model, checkpoint or `predictions` file may be replaced.
        options: How to read the data.

    Returns:
        The contents of the model's metrics.json. Under TF_CONFIG, only the chief writes; other workers return {}.
    """
    output_directory, options = Path(out).resolve(), options or ReadOptions()
    base_model, teacher_model = (ModelDirectory(path) if path else None for path in (from_model, teacher))
    config = config or (base_model.config if base_model else None)
    if not isinstance(config, Config):
        raise MabsaError(f"`config` must come from get_preset, unless `from_model` is given. Received: {config!r:.60}.")
    check_device_name(device)
    if (role := get_worker_role()) != "worker":
        restore_backup(output_directory)
        if overwrite or not (resume and is_model_directory(output_directory)):
            check_destination(output_directory, overwrite)
    warnings = [_SAMPLE_WARNING] if data is None else []
    data = SAMPLE_DIRECTORY / config.task if data is None else data
    run = plan_run(config, data, options, base_model, teacher_model, unlabelled)
    if predictions:
        run = _add_predictions_path(run, Path(predictions), [data, unlabelled, from_model, teacher, out], overwrite)  # type: ignore[list-item]
    if not run.get_modality_names():
        warnings.append(f"This run is text-only: the model has no {' or '.join(config.modalities)} branch.")
    for warning in warnings:
        logger.warning(warning)
    if is_model_directory(output_directory) and not overwrite and role != "worker":
        return _read_finished_run(run, output_directory)
    check_training_media(run.config, [record for dataset in run.datasets for record in dataset.records])
    if role == "worker":
        with tempfile.TemporaryDirectory() as unused_directory:
            return _fit_and_save(run, callbacks, device, role, Path(unused_directory))

    with open_workspace(output_directory, run.provenance["run"], resume, overwrite) as working_directory:
        metrics = _fit_and_save(run, callbacks, device, role, working_directory)
        check_destination(output_directory, overwrite)
        if is_paths(data):
            save_data_source(run.provenance["run"], data, options)
        replace_directory(working_directory / MODEL, output_directory)
    for warning in warnings:  # again, as the first has scrolled away
        logger.warning(warning)
    logger.info(f"Saved {output_directory}.")
    return metrics
