"""A request's work, which has its own thread and uses the shared threads a slice at a time."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from mabsa_tf.serving import limits
from mabsa_tf.serving.batcher import Batcher, BatchFunction
from mabsa_tf.utils.hardware import count_usable_cores

# With two, one long file does not delay the others. Each can need gigabytes, hence the maximum.
_MIN_DECODER_THREADS, _MAX_DECODER_THREADS = 2, 4


class JobCancelledError(Exception):
    """The job's client has disconnected."""


class Scheduler:
    """The threads and the capacity that all requests share."""

    def __init__(self) -> None:
        self.batcher = Batcher()
        decoder_count = min(max(count_usable_cores(), _MIN_DECODER_THREADS), _MAX_DECODER_THREADS)
        self.decoders = ThreadPoolExecutor(decoder_count, "decoder")
        self._job_threads = ThreadPoolExecutor(limits.MAX_CONNECTIONS, "request")
        self._lock, self._pending_rows = threading.Lock(), 0

    @contextmanager
    def reserve_capacity(self, row_count: int) -> Iterator[None]:
        """Count `row_count` rows as pending during the block. Raises OverloadedError if they do not fit."""
        with self._lock:
            if self._pending_rows + row_count > limits.MAX_PENDING_ROWS:
                raise limits.OverloadedError
            self._pending_rows += row_count
        try:
            yield
        finally:
            with self._lock:
                self._pending_rows -= row_count

    async def run_job[Output](self, work: Callable[[Job], Output]) -> Output:
        """Run `work` on a thread of its own. If the calling task is cancelled, it stops before its next slice."""
        job = Job(self)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._job_threads, work, job)
        finally:
            job.is_cancelled = True


class Job:
    """One request's access to the shared threads. Its methods block, and call `check_active` first."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.is_cancelled, self._work_seconds = False, 0.0

    def check_active(self) -> None:
        """Raise JobCancelledError after a disconnect, or MabsaError once the work is over its limit."""
        if self.is_cancelled:
            raise JobCancelledError
        limits.check_limit(self._work_seconds, limits.MAX_WORK_SECONDS, "seconds of work")

    def run_slice[Item, Output](self, function: BatchFunction[Item, Output], items: Sequence[Item]) -> list[Output]:
        """Map `items` on the model thread, in one batch with other requests' slices of the same `function`."""
        self.check_active()
        outputs, seconds = self.scheduler.batcher.submit(function, items).result()
        self._work_seconds += seconds
        return outputs

    def run_decoder[Output](self, decode: Callable[[], Output]) -> Output:
        """Call `decode` on a decoder thread. The size of a media file does not bound its time or memory."""

        def run_if_active() -> Output:
            self.check_active()
            start = time.monotonic()
            output = decode()
            self._work_seconds += time.monotonic() - start
            return output

        return self.scheduler.decoders.submit(run_if_active).result()
