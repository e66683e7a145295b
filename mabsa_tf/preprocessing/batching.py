"""Gathering windows of different lengths into padded batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mabsa_tf.preprocessing.tensor_names import IGNORE_INDEX, PADDING_MASK

type Arrays = dict[str, np.ndarray]

_MAX_BATCH_TOKENS = 1024
_MAX_BATCH_ROWS = 64
_MAX_PADDING_FRACTION = 0.08  # of a full batch: about what one more call costs
_SHUFFLE_POOL_BATCHES = 50


def collate(windows: Sequence[Mapping[str, ArrayLike]], padding_value: int = 0) -> Arrays:
    """Stack each named array, padding every axis on the right."""
    batch: Arrays = {}
    for name in windows[0]:
        arrays = [np.asarray(window[name]) for window in windows]
        shape = map(max, zip(*(array.shape for array in arrays), strict=True))
        batch[name] = np.full((len(arrays), *shape), padding_value, arrays[0].dtype)
        for row, array in enumerate(arrays):
            batch[name][row, ...][tuple(slice(size) for size in array.shape)] = array
    return batch


def collate_labels(labels: Sequence[Arrays]) -> Arrays:
    return collate(labels, IGNORE_INDEX)


def get_token_count(window: Arrays) -> int:
    return len(window[PADDING_MASK])


def batch_by_length(
    windows: Sequence[Arrays], max_rows: int = _MAX_BATCH_ROWS, max_tokens: int = _MAX_BATCH_TOKENS
) -> Iterator[list[int]]:
    """Yield the indices of windows of similar length, in batches large enough to keep the processor busy."""
    batch: list[int] = []
    token_count = 0
    for length, index in sorted((get_token_count(window), index) for index, window in enumerate(windows)):
        is_too_padded = len(batch) * length - token_count > max_tokens * _MAX_PADDING_FRACTION
        if batch and (len(batch) == max_rows or (len(batch) + 1) * length > max_tokens or is_too_padded):
            yield batch
            batch, token_count = [], 0
        batch.append(index)
        token_count += length
    if batch:
        yield batch


def make_shuffled_batches(lengths: np.ndarray, batch_size: int, seed: Iterable[int]) -> list[np.ndarray]:
    """Make training batches in random order. Each holds similar lengths, drawn from a random pool so that they vary."""
    random, pool_size = np.random.default_rng(list(seed)), _SHUFFLE_POOL_BATCHES * batch_size
    pools = np.split(random.permutation(len(lengths)), range(pool_size, len(lengths), pool_size))
    order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in random.permutation(len(batches))]


def unbatch(outputs: Mapping[str, ArrayLike]) -> list[Arrays]:
    """Split a batch's `outputs` into one mapping for each row."""
    arrays = {name: np.asarray(value) for name, value in outputs.items()}
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]


@dataclass(frozen=True)
class Engine:
    """A function that runs a network on a batch, and the token count of the batches that it is fastest on."""

    name: str
    forward: Callable[[Arrays], Mapping[str, ArrayLike]]
    max_batch_tokens: int = _MAX_BATCH_TOKENS
    max_batch_rows: int = _MAX_BATCH_ROWS

    def _run_batch(self, windows: Sequence[Arrays]) -> list[Arrays]:
        return unbatch(self.forward(collate(windows)))

    def run_windows(self, windows: Sequence[Arrays]) -> list[Arrays]:
        """Compute each window's outputs, in the order given."""
        outputs: dict[int, Arrays] = {}
        for batch in batch_by_length(windows, self.max_batch_rows, self.max_batch_tokens):
            outputs.update(zip(batch, self._run_batch([windows[index] for index in batch]), strict=True))
        return [outputs[index] for index in range(len(windows))]
