"""Output files, which replace only an unchanged earlier output unless the user asks."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.cache import OUTPUTS, get_cache_directory
from mabsa_tf.utils.files import compute_sha256, write_atomically


def _get_checksum_path(path: Path) -> Path:
    return get_cache_directory(OUTPUTS) / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _is_earlier_output(path: Path) -> bool:
    """Its contents alone cannot tell: an output that the user has corrected is the user's work."""
    try:
        return _get_checksum_path(path).read_text() == compute_sha256(path)
    except OSError:
        return False


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Raise MabsaError if writing `path` would destroy something that this package did not write."""
    if path.exists() and not path.is_file():
        raise MabsaError(f"{path} is not a regular file; choose another name.")
    if path.exists() and not overwrite and path.stat().st_size and not _is_earlier_output(path):
        raise MabsaError(
            f"{path} exists, and is not an unchanged earlier output. "
            "Choose another name, or pass `overwrite=True` (--overwrite) to replace it."
        )


@contextmanager
def write_output(path: Path, overwrite: bool) -> Iterator[Path]:
    """Like `write_atomically`, with `check_replaceable` just before the replacement."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        yield temporary_path
        check_replaceable(path, overwrite)
    with suppress(OSError):  # without a writable cache, the next run needs `overwrite`
        _get_checksum_path(path).write_text(compute_sha256(path))
