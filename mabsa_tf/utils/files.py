"""Atomic writes and locks."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mabsa_tf.errors import MabsaError


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def create_with_mode_of(path: Path, template: Path) -> None:
    """Create an empty `path` that is no more readable to others than `template`, if that exists."""
    if template.exists():
        path.touch(template.stat().st_mode & 0o777 | 0o600)


@contextmanager
def write_atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds. A symlink and a mode are kept."""
    suffix, path = path.suffix, path.resolve()
    temporary_path = path.with_name(f".{path.stem}.{uuid.uuid4().hex}{suffix}")
    try:
        create_with_mode_of(temporary_path, path)
        yield temporary_path
        if durable:
            flush_to_disk(temporary_path)
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def get_backup_path(directory: Path) -> Path:
    """Get the path of `directory` between the two renames of `replace_directory`."""
    return directory.with_name(f".{directory.name}.replaced")


def restore_backup(directory: Path) -> None:
    """Undo a `replace_directory` whose process died between the two renames."""
    if not directory.exists() and get_backup_path(directory).is_dir():
        get_backup_path(directory).rename(directory)


def replace_directory(source: Path, destination: Path) -> None:
    """Move `source` to `destination`, whose contents are deleted only once the new ones are on disk."""
    for path in filter(Path.is_file, source.rglob("*")):
        flush_to_disk(path)
    backup = get_backup_path(destination)
    shutil.rmtree(backup, ignore_errors=True)
    if destination.exists():
        shutil.copymode(destination, source)
        destination.rename(backup)
    source.rename(destination)
    shutil.rmtree(backup, ignore_errors=True)


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Keep a second process from writing `path`. The system releases the lock when its process dies."""
    lock_file = path.with_name(f".{path.name}.lock")
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise MabsaError(f"Another run is writing {path}. Wait for it, or choose another name.") from None
    try:
        yield
    finally:
        # On POSIX, unlinking after the release could remove another process's lock. Windows cannot unlink an open
        # file, and there the release does it.
        with suppress(PermissionError):
            lock_file.unlink(missing_ok=True)
        lock.release()


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
