import os

import pytest

from mabsa_tf.utils import hardware


@pytest.fixture
def write_system_files(tmp_path, monkeypatch):
    """Simulate a machine with 16 cores, whose root directory holds only the files that the test writes."""
    monkeypatch.setattr(hardware, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write_files(contents_by_path):
        for path, contents in contents_by_path.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(contents + "\n")

    return write_files


@pytest.mark.parametrize(
    ("membership", "cgroup_files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/job", {"pod/cpu.max": "400000 100000", "pod/job/cpu.max": "800000 100000"}, 4),
        ("4:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "50000"}, 2),
        ("5:memory:/\n4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_core_count_respects_cgroup_quota(membership, cgroup_files, expected, write_system_files):
    write_system_files({"proc/self/cgroup": membership})
    write_system_files({f"sys/fs/cgroup/{path}": contents for path, contents in cgroup_files.items()})
    assert hardware.count_usable_cores() == expected


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("0", 1), ("", 16)])
def test_omp_num_threads_overrides_core_count(value, expected, write_system_files, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert hardware.count_usable_cores() == expected


def test_processor_features_are_read_from_cpuinfo(write_system_files, monkeypatch):
    monkeypatch.setattr(hardware.platform, "machine", lambda: "x86_64")
    checks = (hardware.get_processor_name, hardware.has_bfloat16, hardware.has_full_range_int8)
    assert [check() for check in checks] == ["x86_64", False, False]
    write_system_files({"proc/cpuinfo": "model name\t: Example CPU\nflags\t\t: sse2 avx_vnni amx_bf16"})
    assert [check() for check in checks] == ["Example CPU", True, True]


@pytest.mark.parametrize("path", ["proc/driver/nvidia/version", "dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so.1"])
def test_nvidia_driver_is_detected(path, write_system_files):
    assert not hardware.has_nvidia_driver()
    write_system_files({path: ""})
    assert hardware.has_nvidia_driver()
