import sys

import pytest

from mabsa_tf.utils import tensorflow_startup


@pytest.mark.parametrize(("is_cli_process", "has_images"), [(True, True), (False, False), (True, False)])
def test_onednn_is_forced_only_in_a_cli_process_without_images(is_cli_process, has_images, monkeypatch):
    environment = {}
    monkeypatch.setattr(tensorflow_startup.os, "environ", environment)
    monkeypatch.setattr(tensorflow_startup.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(tensorflow_startup, "_is_cli_process", is_cli_process)
    monkeypatch.delitem(sys.modules, "tensorflow", raising=False)
    tensorflow_startup.configure_training_allocator(has_images)
    is_safe = is_cli_process and not has_images
    assert environment == {"TF_ENABLE_ONEDNN_OPTS" if is_safe else "TF_CPU_ALLOCATOR_USE_BFC": "1"}
