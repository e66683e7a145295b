"""A model's encoding and network, divided into the slices of a job."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import cast

import numpy as np

from mabsa_tf.data.records import Record
from mabsa_tf.preprocessing.batching import Arrays, Engine
from mabsa_tf.preprocessing.parsing import DependencyParser
from mabsa_tf.serving.batcher import BatchFunction
from mabsa_tf.serving.jobs import Job
from mabsa_tf.tasks import Codec, Example
from mabsa_tf.tasks.explanation import OCCLUSION_BATCH_SIZE
from mabsa_tf.tasks.posts.codec import PostCodec

_TEXT_SLICE_WINDOWS = 32


@dataclass(frozen=True)
class _SlicedParser:
    parser: DependencyParser
    job: Job

    def compute_adjacencies(self, sentences: Iterable[list[str]]) -> Iterator[np.ndarray]:
        for chunk in batched(sentences, _TEXT_SLICE_WINDOWS, strict=False):
            yield from self.job.run_slice(self.parser.compute_adjacencies, chunk)


@dataclass(frozen=True, kw_only=True)
class _SlicedEngine(Engine):
    run_slice: BatchFunction[Arrays, Arrays] = field(repr=False)

    def _run_batch(self, windows: Sequence[Arrays]) -> list[Arrays]:
        return list(self.run_slice(windows))


def make_sliced_engine(job: Job, engine: Engine, examples: Sequence[Example], shares_batches: bool) -> Engine:
    """Wrap an engine so that it runs one short slice at a time.

    Args:
        job: The request's job.
        engine: The model's engine.
        examples: What it will predict. Windows with media cost more, so their slices are smaller.
        shares_batches: Whether slices may join those of other requests, which can change the outputs' last digits.

    Returns:
        An engine for the job's thread.
    """
    function = engine.run_windows if shares_batches else partial(engine.run_windows)  # a partial equals only itself
    max_windows = OCCLUSION_BATCH_SIZE if any(one.used_modalities for one in examples) else _TEXT_SLICE_WINDOWS
    run_slice = partial(job.run_slice, function)
    return _SlicedEngine(engine.name, engine.forward, engine.max_batch_tokens, max_windows, run_slice=run_slice)


def encode_in_slices(job: Job, codec: Codec, records: Sequence[Record]) -> list[Example]:
    """Like `Codec.encode_records`, with parsing on the model thread and each record's media on a decoder thread.

    Args:
        job: The request's job.
        codec: The model's codec.
        records: The inputs.

    Returns:
        One example for each record.
    """
    if isinstance(codec, PostCodec) and (parser := codec.parser):
        codec = copy.copy(codec)
        codec.parser = cast(DependencyParser, _SlicedParser(parser, job))
    return [
        job.run_decoder(partial(codec.add_modalities, example))
        if any(modality.get_input(example.record) is not None for modality in codec.all_modalities)
        else example
        for example in codec.encode_text(records)
    ]
