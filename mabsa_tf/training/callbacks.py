"""What happens between epochs: scoring on dev, stopping early, and checkpoints to resume from."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mabsa_tf.configs import Config
from mabsa_tf.errors import MabsaError
from mabsa_tf.models.optimizer import is_pretrained
from mabsa_tf.tasks.metrics import Metrics
from mabsa_tf.training.distribution import DistributionContext
from mabsa_tf.utils.files import write_atomically
from mabsa_tf.utils.logging import logger, make_progress_bar

type Logs = dict[str, Any]


class ProgressBar(keras.callbacks.Callback):
    """Keras's own bar writes to standard output, which is for results."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        self._bar = make_progress_bar(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"], "batch")

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._bar.close()


def _select_mutable(model: keras.Model, variables: list[keras.Variable]) -> list[keras.Variable]:
    """Select all but the frozen encoder's. A user's layer may have untrained state, such as batch statistics."""
    frozen = {id(weight) for weight in model.non_trainable_weights if is_pretrained(weight)}
    return [variable for variable in variables if id(variable) not in frozen]


def _get_training_state(model: keras.Model) -> list[keras.Variable]:
    return _select_mutable(model, model.variables) + model.optimizer.variables


class TaskMetricsCallback(keras.callbacks.Callback):
    """Scores dev after each epoch, adds the metrics to the logs as `val_*`, and keeps the `history`."""

    def __init__(
        self, compute_metrics: Callable[[], Metrics], get_monitored: Callable[[Metrics], tuple[str, float]]
    ) -> None:
        super().__init__()
        self._compute_metrics, self._get_monitored = compute_metrics, get_monitored
        self.history: list[Logs] = []

    @property
    def best_epoch(self) -> int:
        """Counted from 1. A tie goes to the later epoch."""
        return max(reversed(self.history), key=lambda entry: self._get_monitored(entry["dev"])[1])["epoch"]

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if not np.isfinite(logs["loss"]):
            raise MabsaError(f"The loss became {logs['loss']} in epoch {epoch + 1}. Try a lower `learning_rate`.")
        metrics = self._compute_metrics()
        self.history.append({"epoch": epoch + 1, "loss": float(logs["loss"]), "dev": metrics})
        logs.update({f"val_{name}": value for name, value in metrics.items()})
        name, _ = self._get_monitored(metrics)
        logger.info(
            f"Epoch {epoch + 1}/{self.params['epochs']}: loss {logs['loss']:.4f}, dev {name} {metrics[name]:.4f}"
        )


class ResumableEarlyStopping(keras.callbacks.Callback):
    """Keeps the best epoch's weights. Keras's EarlyStopping forgets them on resuming."""

    def __init__(self, config: Config, metrics: TaskMetricsCallback) -> None:
        super().__init__()
        self._config, self.metrics = config, metrics
        self.best_weights: list[np.ndarray] = []

    @property
    def weights(self) -> list[keras.Variable]:
        return _select_mutable(self.model, self.model.weights)

    @property
    def epochs_since_best(self) -> int:
        return len(self.metrics.history) - self.metrics.best_epoch if self.metrics.history else 0

    @property
    def is_finished(self) -> bool:
        return len(self.metrics.history) >= self._config.epochs or self.epochs_since_best >= self._config.patience

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if not self.epochs_since_best:
            self.best_weights = [weight.numpy() for weight in self.weights]
        self.model.stop_training |= self.is_finished

    def restore_best_weights(self) -> None:
        for weight, value in zip(self.weights, self.best_weights, strict=True):
            weight.assign(value)


class TrainingCheckpoint(keras.callbacks.Callback):
    """Saves all that the rest of the run depends on. BackupAndRestore omits dropout state and writes in place."""

    def __init__(self, path: Path, early_stopping: ResumableEarlyStopping) -> None:
        super().__init__()
        self._path, self._early_stopping = path, early_stopping

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        state = enumerate(_get_training_state(self.model))
        arrays = {f"state/{index}": np.asarray(variable.numpy()) for index, variable in state}
        if self._early_stopping.epochs_since_best:
            arrays |= {f"best/{index}": weight for index, weight in enumerate(self._early_stopping.best_weights)}
        with write_atomically(self._path) as temporary_path:
            try:
                save_file(arrays, temporary_path, {"history": json.dumps(self._early_stopping.metrics.history)})
            except SafetensorError as error:
                raise OSError(f"cannot write {self._path}: {error}") from error

    def restore(self) -> None:
        """Restore the state of the last complete epoch, if there is one."""
        if not self._path.exists():
            return
        stopping = self._early_stopping
        try:
            with safe_open(self._path, "numpy") as saved:
                stopping.metrics.history = json.loads(saved.metadata()["history"])
                for index, variable in enumerate(_get_training_state(self.model)):
                    variable.assign(saved.get_tensor(f"state/{index}"))
                stopping.best_weights = [
                    saved.get_tensor(f"best/{index}") if stopping.epochs_since_best else weight.numpy()
                    for index, weight in enumerate(stopping.weights)
                ]
        except (SafetensorError, ValueError) as error:
            raise MabsaError(f"{self._path} is damaged ({error}). Delete it to restart.") from error
        logger.info(f"Resuming after epoch {len(stopping.metrics.history)}.")


class WorkerSyncCallback(keras.callbacks.Callback):
    """Makes every worker start and stop where the chief does, which alone has checkpoints and dev scores."""

    def __init__(self, context: DistributionContext) -> None:
        super().__init__()
        self._context = context

    def synchronize_start(self, initial_epoch: int, is_finished: bool) -> tuple[int, bool]:
        initial_epoch, is_finished = self._context.broadcast_from_chief([initial_epoch, is_finished]).tolist()
        if initial_epoch and self._context.role != "single_worker":
            for variable in _get_training_state(self.model):
                variable.assign(self._context.broadcast_from_chief(variable.numpy()))
        return initial_epoch, bool(is_finished)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.model.stop_training = bool(self._context.broadcast_from_chief(self.model.stop_training))
