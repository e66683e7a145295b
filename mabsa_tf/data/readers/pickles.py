"""The MMSA and MAG-BERT pickles, read without running any code that they name."""

import codecs
import pickle
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import open_binary
from mabsa_tf.data.rows import SPLIT_NAMES, ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError

_ALLOWED: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("builtins", "set"): set,
    ("builtins", "bytes"): lambda: b"",
    ("__builtin__", "bytes"): lambda: b"",
    ("numpy", "dtype"): np.dtype,
    # Only ever an argument of _reconstruct. The real class could be called to alias arbitrary memory.
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: (
        np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)[0] if dtype.itemsize else ""
    ),
    ("numpy.core.numeric", "_frombuffer"): lambda data, dtype, shape, order: np.frombuffer(data, dtype).reshape(
        shape, order=order
    ),
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.replace("numpy._core", "numpy.core"), name)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}; only plain containers and arrays are read")
        return _ALLOWED[key]


def load_plain_pickle(path: Path) -> Any:
    try:
        with open_binary(path) as file:
            return _PlainUnpickler(file, encoding="latin1").load()
    except Exception as error:  # a damaged pickle can raise anything
        raise MabsaError(f"{path} cannot be read as a pickle: {error}. Export the data as JSON Lines.") from error


def strip_padding(steps: ArrayLike) -> np.ndarray:
    """Strip all-zero rows from both ends; sources differ in the side that they pad."""
    used = np.flatnonzero(np.any(np.asarray(steps) != 0, axis=1))
    return np.asarray(steps)[used[0] : used[-1] + 1] if len(used) else np.asarray(steps)[:0]


def _to_string(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def make_clip_values(video: str, clip: int | str) -> Values:
    return {"id": f"{video}_{clip}", "group": video, "position": clip}


def _read_mmsa_clips(split: dict[str, Any]) -> Iterator[Values]:
    columns = (split["id"], split["raw_text"], split["regression_labels"], split["audio"])
    for name, text, label, steps in zip(*columns, strict=True):
        video, _, clip = _to_string(name).rpartition("$_$")
        values = make_clip_values(video, clip) if video else {"id": clip}
        yield values | {
            "text": _to_string(text),
            "label": np.asarray(label).item(),
            "audio_features": strip_padding(steps),
        }


def _read_mag_bert_clips(split: list[Any]) -> Iterator[Values]:
    for (words, _, acoustic), label, segment in split:
        name = _to_string(segment)
        yield {
            "id": name,
            "group": name.partition("[")[0],
            "text": " ".join(map(_to_string, words)),
            "label": np.asarray(label).item(),
            "audio_features": acoustic,
        }


def _read_pickle(path: Path, options: ReadOptions) -> Iterator[Row]:
    content = load_plain_pickle(path)
    if not isinstance(content, dict) or not content.keys() & SPLIT_NAMES.keys():
        raise MabsaError(
            f"{path} is neither MMSA's nor MAG-BERT's pickle, which map 'train' and the other splits to their clips. "
            "For CM-BERT's audio pickle, give the directory of its TSV files."
        )
    for name, split in content.items():
        if name in SPLIT_NAMES:
            try:
                clips = list(_read_mmsa_clips(split) if isinstance(split, dict) else _read_mag_bert_clips(split))
            except (KeyError, TypeError, ValueError, IndexError) as error:
                raise MabsaError(f"{path}: '{name}' is in neither MMSA's nor MAG-BERT's layout ({error!r}).") from None
            for number, values in enumerate(clips, 1):
                yield Row(f"{path}, {name} item {number}", values | {"split": name}, path.parent)


PICKLE = Reader("pickle", (".pkl", ".pickle"), _read_pickle)
