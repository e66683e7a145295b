"""Selection of the device, and of the precision that is fast on it."""

import contextlib
import os

import tensorflow as tf

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.hardware import check_device_name, get_processor_name, has_bfloat16
from mabsa_tf.utils.optional import format_pip_command


def _get_gpu_details() -> dict | None:
    gpus = tf.config.get_visible_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]) if gpus else None


def _enable_memory_growth() -> None:
    """By default TensorFlow reserves nearly all memory of every GPU, which leaves none for other processes."""
    if "TF_FORCE_GPU_ALLOW_GROWTH" in os.environ:
        return
    for gpu in tf.config.get_visible_devices("GPU"):
        # These are raised once the GPU is initialized, or if the user has configured logical devices.
        with contextlib.suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)


def select_device(device: str) -> str:
    """Select TensorFlow's device. A GPU allocates memory on demand, unless it is already initialized.

    Args:
        device: "cpu", "gpu", or "auto" for a GPU if there is one.

    Returns:
        A description of the selected device.
    """
    check_device_name(device)
    if device == "cpu" and tf.config.get_visible_devices("GPU"):
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError:
            raise MabsaError("TensorFlow already uses the GPU; `device='cpu'` requires a new process.") from None
    _enable_memory_growth()
    if (gpu := _get_gpu_details()) is not None:
        return f"GPU ({gpu.get('device_name', 'unnamed')})"
    if device == "gpu":
        raise MabsaError(
            "TensorFlow detects no GPU. Pass `device='cpu'` (--device cpu), or check the driver and run: "
            + format_pip_command("gpu")
        )
    return f"CPU ({get_processor_name()})"


def choose_precision(precision: str) -> str:
    """Resolve the setting `precision` to a Keras dtype policy.

    Args:
        precision: A policy name, or "auto" for bfloat16 only on hardware that supports it natively.

    Returns:
        "float32" or "mixed_bfloat16".
    """
    if precision != "auto":
        return precision
    gpu = _get_gpu_details()
    is_native = has_bfloat16() if gpu is None else gpu.get("compute_capability", (0, 0)) >= (8, 0)
    return "mixed_bfloat16" if is_native else "float32"
