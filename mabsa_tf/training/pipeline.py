"""Records to tf.data."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import keras
import numpy as np
import tensorflow as tf

from mabsa_tf.data.datasets import raise_for_row_errors
from mabsa_tf.data.records import Record
from mabsa_tf.preprocessing.batching import Arrays, collate, collate_labels, get_token_count, make_shuffled_batches
from mabsa_tf.tasks import Codec, Example
from mabsa_tf.tasks.heads import TeacherOutput
from mabsa_tf.training.cache import FeatureCache
from mabsa_tf.utils.iteration import iterate_chunks, map_in_threads

# Inputs and labels, and optionally sample weights.
type TrainingBatch = tuple[Arrays, ...]

_MAX_REPEATS = 10


def encode_examples(
    codec: Codec, records: Sequence[Record], split: str, caches: Sequence[FeatureCache]
) -> list[Example]:
    """Encode `records` a chunk at a time, so that images whose features are cached never accumulate in memory."""
    examples: list[Example] = []
    # The last frozen submodel, which is the image encoder if there is one, takes most of the time.
    description = f"Encoding {split}" + (f" ({caches[-1].submodel.description})" if caches else "")
    for chunk, report_progress in iterate_chunks(records, description):
        encoded = codec.encode_records(chunk, training=split == "train")
        raise_for_row_errors([example.error for example in encoded if example.error])
        windows = [window for example in encoded for window in example.inputs]
        for cache in caches:
            windows = cache.replace_inputs(windows, report_progress if cache is caches[-1] else lambda _: None)
        remaining = iter(windows)
        examples += [replace(example, inputs=list(islice(remaining, len(example.inputs)))) for example in encoded]
    return examples


class Batches:
    """Labelled windows in batches of similar length, so that little is padding.

    Args:
        codec: The codec that encoded `examples`.
        examples: The examples, with their modalities unless `is_streamed`.
        training: Whether they are shuffled in each epoch, and may be augmented.
        min_steps: An epoch repeats a small dataset, up to ten times, to have this many steps.
        teacher_outputs: A teacher's outputs for each example.
        is_streamed: Whether each batch decodes its own media.
        caches: The caches that the examples' tensors are stored in.
    """

    def __init__(
        self,
        codec: Codec,
        examples: Sequence[Example],
        training: bool = True,
        min_steps: int = 0,
        teacher_outputs: Sequence[TeacherOutput] = (),
        is_streamed: bool = False,
        caches: Sequence[FeatureCache] = (),
    ) -> None:
        self._codec, self._training, self._is_streamed, self._caches = codec, training, is_streamed, caches
        self._windows = [(example, index) for example in examples for index in range(len(example.inputs))]
        teachers: Sequence[TeacherOutput | None] = teacher_outputs or [None] * len(examples)
        self._labels = [one for pair in zip(examples, teachers, strict=True) for one in codec.encode_labels(*pair)]
        self._lengths = np.array([get_token_count(example.inputs[index]) for example, index in self._windows])
        steps_per_repeat = math.ceil(len(self._windows) / codec.config.batch_size)
        self.repeat_count = min(max(math.ceil(min_steps / steps_per_repeat), 1), _MAX_REPEATS)
        self.steps = self.repeat_count * steps_per_repeat

    def _load_window(self, index: int) -> Arrays:
        example, window_index = self._windows[index]
        if self._is_streamed:
            example = self._codec.add_modalities(example, self._training)
            raise_for_row_errors([example.error] if example.error else [])
        return example.inputs[window_index]

    def _get_batch(self, indices: np.ndarray) -> TrainingBatch:
        load = map_in_threads if self._is_streamed and self._codec.modalities else map
        return collate(list(load(self._load_window, indices.tolist()))), collate_labels(
            [self._labels[i] for i in indices]
        )

    def _get_order(self, epoch: int) -> list[np.ndarray]:
        config, count = self._codec.config, len(self._windows)
        if not self._training:
            return np.split(np.arange(count), range(config.batch_size, count, config.batch_size))
        seeds = ((config.seed, abs(int(epoch)) * self.repeat_count + repeat) for repeat in range(self.repeat_count))
        return [batch for seed in seeds for batch in make_shuffled_batches(self._lengths, config.batch_size, seed)]

    def _get_signature(self, batch: TrainingBatch) -> tuple[dict[str, tf.TensorSpec], ...]:
        shapes = self._codec.get_input_shapes()
        shapes |= {cache.submodel.model.name: cache.submodel.model.output.shape[1:] for cache in self._caches}
        inputs, *targets = batch

        def make_target_spec(array: np.ndarray) -> tf.TensorSpec:
            # A per-word label has a word axis after the batch's; a distribution has a fixed class axis last.
            fixed = array.shape[-1:] if array.dtype.kind == "f" and array.ndim > 1 else ()
            return tf.TensorSpec((None,) * (array.ndim - len(fixed)) + fixed, array.dtype)

        input_specs = {name: tf.TensorSpec((None, *shapes[name]), array.dtype) for name, array in inputs.items()}
        return input_specs, *({name: make_target_spec(array) for name, array in part.items()} for part in targets)

    def _make_dataset(
        self, epochs: tf.data.Dataset, make_batches: Callable[[np.ndarray], list[TrainingBatch]]
    ) -> tf.data.Dataset:
        def generate_batches(epoch: int) -> Iterator[TrainingBatch]:
            return (batch for indices in self._get_order(epoch) for batch in make_batches(indices))

        first = make_batches(np.array([0]))
        signature = self._get_signature(first[0])
        batches = epochs.flat_map(
            lambda epoch: tf.data.Dataset.from_generator(generate_batches, args=(epoch,), output_signature=signature)
        )
        return batches.apply(tf.data.experimental.assert_cardinality(self.steps * len(first) * len(epochs))).prefetch(2)

    def make_dataset(self, epochs: tf.data.Dataset) -> tf.data.Dataset:
        """Make the batches of each epoch number in turn. The order depends on the seed and that number alone."""
        return self._make_dataset(epochs, lambda indices: [self._get_batch(indices)])

    def get_replica_batch(
        self, indices: np.ndarray, replica: int, num_replicas: int, losses: Mapping[str, keras.Loss]
    ) -> TrainingBatch:
        """Get one replica's part of a batch, weighted so that the mean of the replicas' losses is the batch's."""
        own = indices[replica::num_replicas]
        inputs, labels = self._get_batch(own if len(own) else indices[:1])  # an idle replica must still take the step
        all_labels, weights = collate_labels([self._labels[i] for i in indices]), {}
        for name, loss in losses.items():
            count_labels = getattr(loss, "count_labels", len)
            fraction = count_labels(labels[name]) / max(count_labels(all_labels[name]), 1) if len(own) else 0
            weights[name] = np.full(len(labels[name]), num_replicas * fraction, np.float32)
        return inputs, labels, weights

    def make_distributed_dataset(
        self, epochs: tf.data.Dataset, strategy: tf.distribute.Strategy, losses: Mapping[str, keras.Loss]
    ) -> tf.distribute.DistributedDataset:
        """Make the same batches, each divided among the strategy's replicas."""

        def make_worker_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            count = context.num_replicas_in_sync
            replicas = np.arange(count).reshape(context.num_input_pipelines, -1)[context.input_pipeline_id]
            get_batch = partial(self.get_replica_batch, num_replicas=count, losses=losses)
            return self._make_dataset(epochs, lambda indices: [get_batch(indices, replica) for replica in replicas])

        return strategy.distribute_datasets_from_function(make_worker_dataset)
