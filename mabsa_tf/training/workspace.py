"""The directory beside a run's output, which holds its checkpoint until the model is complete."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.files import lock_path

CHECKPOINT, MODEL = "checkpoint.safetensors", "model"


@contextmanager
def open_workspace(output_directory: Path, run: str, resume: bool, overwrite: bool) -> Iterator[Path]:
    """Lock `output_directory` and yield the run's working directory, which stays only if the run can be resumed.

    The epochs that an earlier run finished are discarded only with `overwrite`.
    """
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    root = output_directory.with_name(f".{output_directory.name}.training")
    directory = root / run
    with lock_path(output_directory):
        if not (resume and (directory / CHECKPOINT).exists()):
            if any(root.glob(f"*/{CHECKPOINT}")) and not overwrite:
                advice = "Its settings or data differ" if resume else "Pass `resume=True` (--resume) to continue"
                raise MabsaError(
                    f"Found a checkpoint for output directory {output_directory} in {root}. {advice}; "
                    "`overwrite=True` (--overwrite) discards it."
                )
            shutil.rmtree(root, ignore_errors=True)
        directory.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(directory / MODEL, ignore_errors=True)
        for temporary_path in directory.glob(".checkpoint.*"):
            temporary_path.unlink()
        try:
            yield directory
        except BaseException:
            shutil.rmtree(directory / MODEL if (directory / CHECKPOINT).exists() else root, ignore_errors=True)
            raise
        shutil.rmtree(root)
