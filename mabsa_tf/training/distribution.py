"""Training on several GPUs or workers, with tf.distribute."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from mabsa_tf.errors import MabsaError
from mabsa_tf.training.roles import Role


def list_local_devices() -> list[tf.config.LogicalDevice]:
    return tf.config.list_logical_devices("GPU")


class DistributionContext:
    """The devices that share each batch."""

    def __init__(self, role: Role) -> None:
        self.role, self.is_chief = role, role != "worker"
        if role == "single_worker":
            devices = list_local_devices()
            self.strategy = (
                tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()
            )
        else:
            try:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (RuntimeError, ValueError, tf.errors.OpError) as error:
                raise MabsaError(f"Cannot join the workers of TF_CONFIG from this process: {error}") from None
        self.num_replicas = self.strategy.num_replicas_in_sync

    @contextmanager
    def report_worker_failure(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            if self.role == "single_worker":
                raise
            raise MabsaError(
                f"Distributed training failed ({type(error).__name__}), most likely because a worker stopped. "
                "Start all again with `resume=True` (--resume)."
            ) from error

    def broadcast_from_chief(self, value: ArrayLike) -> np.ndarray:
        """Get the chief's array on every worker. All must call this together, with one shape."""
        array = np.asarray(value)
        if self.role == "single_worker":
            return array
        sent = array if array.dtype.kind == "f" else array.astype(np.int64)
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(np.zeros_like(sent) if replica.replica_id_in_sync_group else sent)
        )
        return np.asarray(self.strategy.reduce("SUM", parts, axis=None)).astype(array.dtype)

    def check_same_run(self, run: str) -> None:
        digest = np.frombuffer(run.encode(), np.uint8)
        if not np.array_equal(self.broadcast_from_chief(digest), digest):
            raise MabsaError("This worker's settings or data differ from the chief's. Give all the same ones.")

    def patch_fit(self, model: keras.Model) -> None:
        """Work around Keras issues 20585 and 20329 in distributed `fit`."""
        # To build the losses, Keras would average the replicas' batches, which differ in shape.
        model._maybe_symbolic_build = lambda **_: None
        if self.role != "single_worker":  # across workers, it averages each log along an axis that a scalar lacks
            train_step = model.train_step
            model.train_step = lambda data: {name: value[None] for name, value in train_step(data).items()}
