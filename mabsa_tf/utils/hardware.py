"""The processor's name, usable cores and instruction sets, and the presence of a GPU driver."""

import math
import os
import platform
from pathlib import Path

from mabsa_tf.errors import MabsaError

_ROOT = Path("/")
# Native Linux, a container with the GPU's devices, WSL 2 and Jetson.
_NVIDIA_DRIVER_PATHS = ("proc/driver/nvidia/version", "dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so.1", "dev/nvgpu")


def _read_system_file(path: Path) -> str:
    """Return "" if this system lacks the file or denies access to it."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _read_cpu_info(field: str) -> str:
    lines = _read_system_file(_ROOT / "proc/cpuinfo").splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def _read_cpu_quota() -> float:
    """Return the lowest CPU quota, in cores, of this process's cgroup and its ancestors, or infinity."""
    mount = _ROOT / "sys/fs/cgroup"
    quotas = [math.inf]
    for line in _read_system_file(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, group_name = line.split(":", 2)
        group = Path(group_name.lstrip("/"))
        # The ancestors end at the mount point, which in a container is the container's own cgroup.
        for ancestor in (group, *group.parents):
            if not controllers:  # cgroup v2
                paths = [mount / ancestor / "cpu.max"]
            elif "cpu" in controllers.split(","):
                paths = [mount / "cpu" / ancestor / name for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
            else:
                break
            match " ".join(map(_read_system_file, paths)).split():
                case [quota, period] if quota.isdecimal():  # "max" and -1 mean no quota
                    quotas.append(int(quota) / int(period))
    return min(quotas)


def get_processor_name() -> str:
    """Get the CPU's name.

    Returns:
        The model name, or the architecture where the system reports none.
    """
    return _read_cpu_info("model name") or platform.machine()


def count_usable_cores() -> int:
    """Count the cores that this process can keep busy.

    Returns:
        `OMP_NUM_THREADS` if it is set. Otherwise the number of cores in the affinity mask, limited by the cgroup CPU
        quota (`docker --cpus`) rounded up. At least 1.
    """
    if (thread_count := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(thread_count), 1)
    return max(math.ceil(min(os.process_cpu_count() or 1, _read_cpu_quota())), 1)


def has_bfloat16() -> bool:
    """Check for native bfloat16 arithmetic.

    Returns:
        Whether the CPU has AVX-512 BF16 or AMX BF16 instructions.
    """
    return bool({"avx512_bf16", "amx_bf16"} & set(_read_cpu_info("flags").split()))


def has_full_range_int8() -> bool:
    """Check that products of full-range 8-bit integers do not overflow.

    Returns:
        False on x86 without VNNI instructions, otherwise True.
    """
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return not is_x86 or bool({"avx512_vnni", "avx_vnni"} & set(_read_cpu_info("flags").split()))


def has_nvidia_driver() -> bool:
    """Check for an NVIDIA driver without loading TensorFlow or CUDA.

    Returns:
        Whether a driver is installed. TensorFlow also needs the CUDA libraries and a visible device to use a GPU.
    """
    return any((_ROOT / path).exists() for path in _NVIDIA_DRIVER_PATHS)


def check_device_name(device: str) -> None:
    """Raise MabsaError unless `device` is a value of the parameter of that name."""
    if device not in ("auto", "cpu", "gpu"):
        raise MabsaError(f"`device` must be auto, cpu or gpu. Received: {device!r}.")
