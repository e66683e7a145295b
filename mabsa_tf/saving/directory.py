"""The model directory: what it holds, how it is verified, and when it may be replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from mabsa_tf.configs import make_config
from mabsa_tf.configs.presets import CONFIG_CLASSES
from mabsa_tf.errors import MabsaError, format_list
from mabsa_tf.tasks import TASKS, Codec
from mabsa_tf.tasks.codec import TOKENIZER_FILE
from mabsa_tf.utils.files import compute_sha256, get_backup_path, read_json, restore_backup, write_json

# Format 2 adds label sets, hashes of the training rows and `preprocessing_version`. Format 1 is read unchanged.
FORMAT_VERSION = 2
MANIFEST, METRICS, SAVED_MODEL, HISTORY_PLOT, LOGS = "config.json", "metrics.json", "saved_model", "history.png", "logs"
ENGINE_DIRECTORY, ENGINE_GRAPH, ENGINE_RECORD = "engine", "model.onnx", "engine.json"
# What we write without listing it in the manifest, and what file managers leave.
_UNLISTED_FILES = (
    *(MANIFEST, METRICS, HISTORY_PLOT, f"{LOGS}/*/events.out.tfevents.*", "*.DS_Store", "*Thumbs.db"),
    *(f"{ENGINE_DIRECTORY}/{ENGINE_GRAPH}", f"{ENGINE_DIRECTORY}/{ENGINE_RECORD}", f".{ENGINE_DIRECTORY}.*"),
)


def compute_file_signature(path: Path) -> str:
    # TensorFlow verifies the weights against its own checksums as it reads them, so their size is enough here.
    if path.name.startswith("variables.data"):
        return f"bytes:{path.stat().st_size}"
    return f"sha256:{compute_sha256(path)}"


def _list_files(directory: Path) -> list[str]:
    paths = (path for path in sorted(directory.rglob("*")) if path.is_symlink() or not path.is_dir())
    return [path.relative_to(directory).as_posix() for path in paths]


def is_model_directory(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / SAVED_MODEL).is_dir()


def check_no_user_files(directory: Path, subdirectory: str = "") -> None:
    """Raise MabsaError if replacing the model `directory`, or one `subdirectory`, would delete a file of the user's."""
    try:
        listed = set(read_json(directory / MANIFEST)["files"])
    except ValueError, KeyError, TypeError:
        raise MabsaError(f"{directory / MANIFEST} is damaged or not ours, so {directory} is never replaced.") from None
    user_files = [
        name
        for name in _list_files(directory)
        if name.startswith(subdirectory)
        and name not in listed
        and not any(fnmatch(name, one) for one in _UNLISTED_FILES)
    ]
    if user_files:
        raise MabsaError(
            f"{directory} has files that are not part of the model, and that replacing it would delete. "
            f"Move them, or choose another output directory.{format_list(user_files)}"
        )


def check_destination(path: Path, overwrite: bool) -> None:
    """Raise MabsaError unless a model may be saved at `path`."""
    restore_backup(path)
    if is_model_directory(path):
        if not overwrite:
            raise MabsaError(
                f"{path} already holds a model. Choose another directory, or pass `overwrite=True` (--overwrite)."
            )
        check_no_user_files(path)
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise MabsaError(f"{path} exists and is not a model directory, so it is never replaced. Choose another name.")


def write_manifest(directory: Path, codec: Codec, metadata: dict[str, Any]) -> None:
    """Record the settings, and every file now in `directory` as one that the model needs."""
    settings = {
        name: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for name, value in codec.config.model_dump(mode="json").items()
    }
    versions = {"format_version": FORMAT_VERSION, "preprocessing_version": codec.preprocessing_version}
    files = {name: compute_file_signature(directory / name) for name in _list_files(directory)}
    write_json(directory / MANIFEST, {**versions, "settings": settings, **metadata, "files": files})


class ModelDirectory:
    """A model directory whose format and files have been verified."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self.name = self.path.name
        if not self.path.exists() and get_backup_path(self.path).is_dir():
            self.path = get_backup_path(self.path)  # its replacement was interrupted
        self.saved_model = self.path / SAVED_MODEL
        if not (self.path / MANIFEST).exists() and not self.saved_model.exists():
            raise MabsaError(f"{path} is not a model directory: it has no {MANIFEST}. Train a model first.")
        with self.reading():
            self.manifest = read_json(self.path / MANIFEST)
            if (version := self.manifest["format_version"]) > FORMAT_VERSION:
                raise MabsaError(
                    f"{path} was saved by a newer mabsa_tf (format {version}; this one reads up to "
                    f"{FORMAT_VERSION}). Upgrade mabsa_tf."
                )
            for name, expected in self.manifest["files"].items():
                if not (self.path / name).is_file():
                    raise ValueError(f"{name} is missing")
                if compute_file_signature(self.path / name) != expected:
                    raise ValueError(f"{name} has changed")
            CONFIG_CLASSES[self.manifest["settings"]["model"]]  # a model that is not registered is not damaged
            try:
                self.config = make_config(self.manifest["settings"])
            except MabsaError as error:
                raise ValueError(f"{MANIFEST}: {error}") from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever fails while the directory's files are read as damage to it."""
        try:
            yield
        except MabsaError, ImportError, MemoryError:
            raise
        except Exception as error:
            reason = f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else str(error).strip()[:300]
            raise MabsaError(
                f"The model directory {self.path} is damaged ({reason}). Copy it again, or train it again."
            ) from error

    def load_codec(self) -> Codec:
        codec_class = TASKS[self.config.task].codec_class
        with self.reading():
            codec = codec_class(self.config, self.path / TOKENIZER_FILE, self.manifest.get("preprocessing_version", 1))
            codec.load(self.path)
            codec.training_data = dict(self.manifest["data"])
        return codec


def load_codec(path: str | os.PathLike[str]) -> Codec:
    """Load a model's encoding and decoding, without TensorFlow.

    Args:
        path: The model directory.

    Returns:
        Its codec.
    """
    return ModelDirectory(path).load_codec()
