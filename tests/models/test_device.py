import pytest
import tensorflow as tf

from mabsa_tf import MabsaError
from mabsa_tf.models.device import choose_precision, select_device


@pytest.fixture
def memory_growth(monkeypatch):
    """Stub two GPUs, of which the first is already initialized. Returns the memory growth that is set for each."""
    settings = {}

    def set_memory_growth(gpu, enable):
        if gpu == "gpu0":
            raise RuntimeError("Physical devices cannot be modified after being initialized")
        settings[gpu] = enable

    details = {"device_name": "Stub", "compute_capability": (7, 5)}
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["gpu0", "gpu1"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", set_memory_growth)
    return settings


def test_select_device_enables_memory_growth(memory_growth):
    assert select_device("auto") == "GPU (Stub)"
    assert memory_growth == {"gpu1": True}


def test_environment_variable_takes_precedence(memory_growth, monkeypatch):
    monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", "false")
    select_device("gpu")
    assert memory_growth == {}


def test_gpu_before_ampere_uses_float32(memory_growth):
    assert choose_precision("auto") == "float32"


def test_unavailable_device_is_rejected(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: [])
    with pytest.raises(MabsaError, match="detects no GPU"):
        select_device("gpu")
    with pytest.raises(MabsaError, match="Received: 'tpu'"):
        select_device("tpu")
