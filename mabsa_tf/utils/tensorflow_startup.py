"""Starting TensorFlow, which reads its options from the environment once for each process."""

import os
import platform
import sys
from pathlib import Path

from mabsa_tf.errors import MabsaError

_is_cli_process = False
_runtime_process_id: int | None = None


def configure_cli_process() -> None:
    """Declare that this process runs one command of ours, and no code of the user's."""
    global _is_cli_process
    _is_cli_process = True
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def configure_training_allocator(has_images: bool) -> None:
    """Without oneDNN or a pooled allocator, page faults on TensorFlow's large allocations take a third of a step."""
    if "tensorflow" in sys.modules:
        return
    # TensorFlow disables oneDNN on AVX2. It is the faster of the two, but there it convolves a single image with a
    # reference kernel that takes minutes, so it is only for a process that will never see one.
    if _is_cli_process and not has_images and platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    else:
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "1")


def check_not_forked() -> None:
    """TensorFlow's thread pools do not survive a fork, so a call in the child would wait forever."""
    if _runtime_process_id not in (None, os.getpid()):
        raise MabsaError(
            "TensorFlow cannot run in a process that was forked after it started. Use the multiprocessing start "
            "method 'forkserver' or 'spawn'; a model is pickled as its path."
        )


def start_tensorflow() -> None:
    """Import TensorFlow, which writes to standard error before it reads its log level unless that is redirected."""
    global _runtime_process_id
    check_not_forked()
    _runtime_process_id = os.getpid()
    if "tensorflow" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        return
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        import tensorflow  # noqa: F401
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
