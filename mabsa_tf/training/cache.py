"""Outputs of the frozen backbones, cached by the content of their input and by the backbone's weights."""

import hashlib
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from mabsa_tf.models.bundle import FrozenSubmodel
from mabsa_tf.preprocessing.batching import Arrays, batch_by_length, collate, get_token_count
from mabsa_tf.saving.saved_model import trace_model
from mabsa_tf.training.store import FeatureStore, StoredArray

_VERSION = b"1"  # raise it when a frozen layer's arithmetic changes


class FeatureCache:
    """Replaces a frozen submodel's input by its output, and computes only what no earlier run has."""

    def __init__(self, submodel: FrozenSubmodel, store: FeatureStore) -> None:
        self.submodel, self._store = submodel, store  # a store that is garbage collected releases its lock
        self.computed_count = self.reused_count = 0
        self._compute = trace_model(submodel.model)
        digest = hashlib.sha256(_VERSION + ascii(submodel.identity).encode())
        for weight in submodel.weights:
            digest.update(weight.numpy().data)
        self._directory = store.get_directory(f"{submodel.model.name}-{digest.hexdigest()[:24]}")

    def _get_entry(self, window: Arrays) -> StoredArray:
        content = b"".join(np.asarray(window[name]).tobytes() for name in sorted(self.submodel.model.input))
        _, steps, width = self.submodel.model.output.shape
        path = self._directory / hashlib.sha256(content).hexdigest()[:32]
        return StoredArray(path, (steps or get_token_count(window), width))

    def replace_inputs(self, windows: Sequence[Arrays], on_progress: Callable[[float], object]) -> list[Arrays]:
        """Get copies of `windows` with the submodel's output. `on_progress` gets the fraction that is complete.

        Each output is written as soon as it is computed, so an interruption loses one batch at most.
        """
        model, entries = self.submodel.model, list(map(self._get_entry, windows))
        missing = []
        for entry, window in dict(zip(entries, windows, strict=True)).items():
            if entry.read() is None:
                missing.append((entry, window))
            else:
                entry.path.touch()  # eviction goes by this time
                self.reused_count += 1
        first_count = self.computed_count
        for batch in batch_by_length([window for _, window in missing], self.submodel.batch_size):
            outputs = self._compute(
                collate([{name: missing[index][1][name] for name in model.input} for index in batch])
            )
            for index, output in zip(batch, outputs.numpy(), strict=True):
                missing[index][0].write(output[: missing[index][0].shape[0]])
            self.computed_count += len(batch)
            on_progress((self.computed_count - first_count) / len(missing))
        replaced = self.submodel.replaced_input
        return [
            {name: tensor for name, tensor in window.items() if name != replaced}
            | {model.name: cast("np.ndarray", entry)}
            for window, entry in zip(windows, entries, strict=True)
        ]

    def format_counts(self) -> str:
        return f"{self.submodel.description}: {self.computed_count} computed, {self.reused_count} from the cache"
