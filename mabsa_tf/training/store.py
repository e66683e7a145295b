"""Arrays on disk: private, checksummed, and bounded in total size."""

import os
import shutil
import uuid
import weakref
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.cache import FEATURES, get_cache_directory
from mabsa_tf.utils.files import write_atomically

DEFAULT_LIMIT_GB = 20
_CHECKSUM_BYTES = 4


def _compute_checksum(path: Path, data: bytes | memoryview) -> bytes:
    """The name is included, so that a file's contents are invalid under another."""
    return zlib.crc32(data, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)


@dataclass(frozen=True)
class StoredArray:
    """A float32 array on disk, which NumPy reads only when its batch is made."""

    path: Path
    shape: tuple[int, ...]

    def read(self) -> np.ndarray | None:
        """Read the array, or None if its file is missing or damaged."""
        try:
            content = memoryview(self.path.read_bytes())
        except FileNotFoundError:
            return None
        data = content[_CHECKSUM_BYTES:]
        is_valid = len(data) == 4 * np.prod(self.shape) and content[:_CHECKSUM_BYTES] == _compute_checksum(
            self.path, data
        )
        return np.frombuffer(data, np.float32).reshape(self.shape) if is_valid else None

    def write(self, array: np.ndarray) -> None:
        data = np.asarray(array, np.float32).tobytes()
        with write_atomically(self.path, durable=False) as temporary_path:  # the checksum covers a power failure
            temporary_path.touch(0o600)
            temporary_path.write_bytes(_compute_checksum(self.path, data) + data)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        if (array := self.read()) is None:
            raise MabsaError(f"{self.path} was deleted or damaged during this run. Resume the run to compute it again.")
        return array


def _get_limit_bytes() -> float:
    value = os.environ.get("MABSA_TF_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return float(value) * 1e9
    except ValueError:
        raise MabsaError(f"MABSA_TF_CACHE_GB must be a number of gigabytes. Received: {value!r}.") from None


def _is_in_use(root: Path) -> bool:
    for path in root.glob("*.lock"):
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            return True
        path.unlink(missing_ok=True)
    return False


def _close_store(lock: FileLock, root: Path, limit_bytes: float) -> None:
    """Evict the least recently used entries, unless another run may need them; that run then evicts when it ends."""
    lock.release()
    with suppress(FileNotFoundError):
        if _is_in_use(root):
            return
        entries = sorted((entry.stat().st_mtime, entry.stat().st_size, entry) for entry in root.glob("*/*"))
        excess_bytes = sum(size for _, size, _ in entries) - limit_bytes
        for _, size, entry in entries:
            if excess_bytes <= 0:
                break
            entry.unlink()
            excess_bytes -= size


class FeatureStore:
    """One run's access to the cache, which is trimmed to its limit on `close`, or when this is garbage collected."""

    def __init__(self) -> None:
        self._root = get_cache_directory(FEATURES)
        limit_bytes, lock = _get_limit_bytes(), FileLock(self._root / f"{uuid.uuid4().hex}.lock", thread_local=False)
        lock.acquire()
        self.close = weakref.finalize(self, _close_store, lock, self._root, limit_bytes)

    def get_directory(self, name: str) -> Path:
        (self._root / name).mkdir(0o700, exist_ok=True)
        return self._root / name


def clear_cache() -> int:
    """Delete all cached features, from which training text can be recovered.

    Returns:
        The number of bytes that were freed.
    """
    root = get_cache_directory(FEATURES)
    if _is_in_use(root):
        raise MabsaError(f"A training run is using {root}. Wait for it to end.")
    size = sum(entry.stat().st_size for entry in root.glob("*/*"))
    shutil.rmtree(root)
    return size
