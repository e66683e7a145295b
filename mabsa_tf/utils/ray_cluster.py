"""An ordered parallel map on Ray actors."""

import logging
import os
import secrets
import site
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.optional import require_extra

# A worker that dies is restarted and its items are resubmitted. The limits stop an item that always kills its worker.
MAX_ITEM_RETRIES = 3
MAX_WORKER_RESTARTS = 10
MAX_PENDING_ITEMS_PER_WORKER = 4
_OBJECT_STORE_BYTES = 2**30
_WORKER_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",  # Ray does not hide GPUs from an actor that requests none
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}


class _Worker[Item, Result]:
    def __init__(
        self, make_function: Callable[[], Callable[[Item], Result]], working_directory: Path, home_directory: str | None
    ) -> None:
        self._make_function, self._working_directory = make_function, working_directory
        self._function: Callable[[Item], Result] | None = None
        os.environ.update(_WORKER_ENVIRONMENT)
        if home_directory is not None:
            os.environ["HOME"] = home_directory

    def apply(self, item: Item) -> Result | MabsaError | OSError:
        """Return expected errors instead of raising them, since Ray would put a traceback into their messages."""
        try:
            # Not in the constructor, whose errors reach the caller only as the text of an ActorDiedError.
            if self._function is None:
                os.chdir(self._working_directory)
                self._function = self._make_function()
            return self._function(item)
        except (MabsaError, OSError) as error:
            return error


def map_on_ray[Item, Result](
    read_items: Callable[[], Iterable[Item]], make_function: Callable[[], Callable[[Item], Result]], worker_count: int
) -> Generator[Result]:
    """Apply a function to items in worker processes, each with one thread, no GPU and this working directory.

    It uses the connection that this process has to Ray, or the cluster that `RAY_ADDRESS` names. Otherwise it starts a
    private cluster, which stops when the generator is exhausted or closed.

    Args:
        read_items: Yields picklable items. It runs in this process, at most `MAX_PENDING_ITEMS_PER_WORKER` items per
            worker ahead of the results.
        make_function: A picklable callable that each worker process calls once, to get the function to apply. The
            function may be applied to an item again if its worker dies.
        worker_count: The number of worker processes. They receive the items in turn.

    Yields:
        The result for each item, in order.

    Raises:
        MabsaError: If Ray fails or the cluster is too small. A `MabsaError` or `OSError` from reading or from a worker
            is raised as it is, after the results of the earlier items.
    """
    if worker_count < 1:
        raise MabsaError(f"`workers` (--workers) must be a positive integer. Received: {worker_count}.")
    require_extra("ray", "ray")
    import ray

    with ExitStack() as stack:
        try:
            is_private = stack.enter_context(_connect(worker_count))
            if (core_count := ray.cluster_resources().get("CPU", 0)) < worker_count:
                raise MabsaError(
                    f"`workers` (--workers) must not exceed the Ray cluster's {core_count:g} cores. "
                    f"Received: {worker_count}."
                )
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise _make_ray_error(error) from error
        actor_class = ray.remote(_Worker).options(
            num_cpus=1, num_gpus=0, max_restarts=MAX_WORKER_RESTARTS, max_task_retries=MAX_ITEM_RETRIES
        )
        home_directory = str(Path.home()) if is_private else None
        workers = [
            cast("ray.actor.ActorHandle", actor_class.remote(make_function, Path.cwd(), home_directory))
            for _ in range(worker_count)
        ]
        for worker in workers:
            stack.callback(ray.kill, worker)

        pending: deque[ray.ObjectRef] = deque()

        def get_next_result() -> Result:
            try:
                result = ray.get(pending.popleft())
            except ray.exceptions.RayTaskError:
                raise  # a programming error, with the worker's traceback
            except ray.exceptions.RayError as error:
                raise _make_ray_error(error) from error
            if isinstance(result, MabsaError | OSError):
                raise result
            return result

        read_errors: list[MabsaError | OSError] = []
        for index, item in enumerate(_read_until_error(read_items, read_errors)):
            pending.append(workers[index % worker_count].apply.remote(item))
            if len(pending) == MAX_PENDING_ITEMS_PER_WORKER * worker_count:
                yield get_next_result()
        while pending:
            yield get_next_result()
        if read_errors:
            raise read_errors[0]


def _read_until_error[Item](
    read_items: Callable[[], Iterable[Item]], errors: list[MabsaError | OSError]
) -> Iterator[Item]:
    try:
        yield from read_items()
    except (MabsaError, OSError) as error:
        errors.append(error)


def _make_ray_error(error: Exception) -> MabsaError:
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return MabsaError(f"Ray failed ({reason}). With an output file, `resume=True` (--resume) continues from here.")


@contextmanager
def _connect(worker_count: int) -> Iterator[bool]:
    """Connect to Ray unless this process is connected, and yield whether the cluster is a new private one."""
    import ray

    address = os.environ.get("RAY_ADDRESS") or "local"
    if ray.is_initialized():
        yield False
    elif address == "local":
        with _run_private_cluster(worker_count):
            yield True
    else:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
            yield False
        finally:
            ray.shutdown()


@contextmanager
def _run_private_cluster(core_count: int) -> Iterator[None]:
    """Run a cluster that listens on loopback only, requires a new token, and sends no requests of its own."""
    import ray
    from ray._private import ray_constants

    cluster_environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this selects loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal"),
    }
    with ExitStack() as stack:
        home_directory = stack.enter_context(tempfile.TemporaryDirectory())
        # Without this file in its home directory, Ray queries the clouds' metadata addresses, whatever its settings.
        Path(home_directory, "ray_bootstrap_config.yaml").write_text("{}")
        stack.callback(_reload_authentication)
        stack.enter_context(_set_environment(cluster_environment))
        _reload_authentication()
        # Ray reads these two from the environment on import. Under `uv run`, the second would copy the working
        # directory and install the project again for the workers.
        for name in ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
            stack.callback(setattr, ray_constants, name, getattr(ray_constants, name))
            setattr(ray_constants, name, False)
        stack.callback(ray.shutdown)
        # Only Ray's processes inherit these. BLAS reads its thread count before a worker's constructor runs.
        with _set_environment({"HOME": home_directory, "PYTHONUSERBASE": site.getuserbase(), **_WORKER_ENVIRONMENT}):
            ray.init(
                "local",
                num_cpus=core_count,
                num_gpus=0,
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
            )
        yield


def _reload_authentication() -> None:
    """Make Ray read its authentication mode and token from the environment again; it caches both."""
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _set_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
