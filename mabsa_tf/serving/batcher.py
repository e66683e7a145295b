"""Joining the slices of concurrent requests into batches, on one thread."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

_MAX_BATCH_ITEMS = 64
# Clients that got their responses together send their next requests together. Waiting for them keeps batches large.
_BATCH_TIMEOUT_SECONDS = 0.02

type BatchFunction[Item, Output] = Callable[[Sequence[Item]], Iterable[Output]]


@dataclass(eq=False)
class _Slice[Item, Output]:
    function: BatchFunction[Item, Output]
    items: Sequence[Item]
    future: Future[tuple[list[Output], float]] = field(default_factory=Future)


class Batcher:
    """Runs all models on one thread: each already uses every core, and spaCy's parser is not thread-safe.

    Slices run in order of arrival. A request waits for each slice before it submits the next, so requests alternate.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "model")
        self._batch_ready = threading.Condition()
        self._pending: list[_Slice] = []
        self._expected_slice_count = 1

    def submit[Item, Output](
        self, function: BatchFunction[Item, Output], items: Sequence[Item]
    ) -> Future[tuple[list[Output], float]]:
        """Schedule a slice. Pending slices with an equal `function` share one call.

        Args:
            function: Maps a list of items to one output for each.
            items: The slice's items.

        Returns:
            A future of the slice's outputs, and of its part of the call's duration in seconds.
        """
        new = _Slice(function, items)
        with self._batch_ready:
            self._pending.append(new)
            if len(self._pending) >= self._expected_slice_count:
                self._batch_ready.notify()
        self._executor.submit(self._run_next_batch)
        return new.future

    def _run_next_batch(self) -> None:
        with self._batch_ready:
            if not self._pending:
                return
            self._batch_ready.wait_for(lambda: len(self._pending) >= self._expected_slice_count, _BATCH_TIMEOUT_SECONDS)
            function, batch, item_count = self._pending[0].function, [], 0
            for one in list(self._pending):
                if one.function == function and item_count < _MAX_BATCH_ITEMS:
                    self._pending.remove(one)
                    batch.append(one)
                    item_count += len(one.items)
        self._run_batch(batch)

    def _run_batch(self, batch: list[_Slice]) -> None:
        items, start = [item for one in batch for item in one.items], time.monotonic()
        try:
            outputs = iter(list(batch[0].function(items)))
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
            for one in batch:  # one request's failure must not fail the others
                self._run_batch([one])
            return
        seconds_per_item = (time.monotonic() - start) / max(len(items), 1)
        with self._batch_ready:
            self._expected_slice_count = len(batch) + len(self._pending)
        for one in batch:
            one.future.set_result((list(islice(outputs, len(one.items))), seconds_per_item * len(one.items)))
