"""A benchmark case: one model with its data, and what the training and prediction benchmarks share."""

import os
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import save_file

import mabsa_tf
from experiments.internals import get_token_count, has_bfloat16, tensor_names
from experiments.json_lines import write_json_lines

if TYPE_CHECKING:
    import keras

type PopenArguments = dict[str, Any]

TUNED_STYLES = ("torch-float32", "torch-bf16") if has_bfloat16() else ("torch-float32",)
_VGG_FLOPS = 30.7e9  # its 13 convolutions on 224 x 224 pixels
_MEDIA_FIELDS = ("image", "audio")


def measure_peak_flops() -> float:
    """Measure this machine's float32 operations per second, on a matrix product of the size of BERT's."""
    left, right, seconds = np.ones((2048, 768), np.float32), np.ones((768, 3072), np.float32), []
    for _ in range(10):
        start_time = time.perf_counter()
        np.matmul(left, right)
        seconds.append(time.perf_counter() - start_time)
    return 2 * len(left) * right.size / min(seconds)


def make_popen_arguments(module: str, *arguments: object) -> PopenArguments:
    return {"args": [sys.executable, "-W", "ignore", "-m", module, *map(str, arguments)], "text": True}


@dataclass
class Case:
    model_directory: Path
    data_directory: Path
    has_media: bool
    torch_directory: Path
    working_directory: Path

    @cached_property
    def model(self) -> mabsa_tf.Model:
        return mabsa_tf.load(self.model_directory)

    def sample_rows(self, split: str, count: int) -> Path:
        """Write a random sample of a split, with absolute media paths, or without media unless `has_media`."""
        paths = sorted(self.data_directory.glob(f"**/{split}.[jt]s*"), key=lambda path: (len(path.parts), path))
        rows = list(mabsa_tf.read_rows(paths[0])) if paths else []
        if not rows:
            raise SystemExit(f"{self.data_directory} has no {split} file.")
        sample = []
        for index in np.random.default_rng(0).permutation(len(rows))[:count]:
            values, directory = rows[index].values, rows[index].directory.absolute()
            if self.has_media:
                sample.append(values | {name: directory / values[name] for name in _MEDIA_FIELDS if values.get(name)})
            else:
                sample.append({name: value for name, value in values.items() if not name.startswith(_MEDIA_FIELDS)})
        return write_json_lines(self.working_directory / f"{split}.jsonl", sample)

    def save_weights(self, keras_model: keras.Model) -> Path:
        path = self.working_directory / "weights.safetensors"
        save_file({weight.path: weight.numpy() for weight in keras_model.weights}, path)
        return path

    def make_torch_popen_arguments(self, module: str, *arguments: object) -> PopenArguments:
        """spaCy imports PyTorch wherever it is importable, so only the baselines get it on their path."""
        return make_popen_arguments(module, *arguments) | {
            "env": os.environ | {"PYTHONPATH": str(self.torch_directory)}
        }

    def count_flops(self, input_path: Path, trainable_only: bool = False) -> float:
        """Count the encoders' multiplications and additions in one pass over a file, without padding."""
        examples = self.model.codec.encode_rows(list(mabsa_tf.read_rows(input_path)), mabsa_tf.ReadOptions())
        windows = [window for example in examples for window in example.inputs]
        keras_model = self.model.keras_model
        weights = keras_model.trainable_weights if trainable_only else keras_model.weights
        kernels = [weight for weight in weights if weight.path.startswith("block_") and weight.name == "kernel"]
        flops_per_token = sum(2 * np.prod(kernel.shape) for kernel in kernels)
        image_count = 0 if trainable_only else sum(window.get(tensor_names.HAS_IMAGE, 0) for window in windows)
        return float(flops_per_token * sum(map(get_token_count, windows)) + image_count * _VGG_FLOPS)
