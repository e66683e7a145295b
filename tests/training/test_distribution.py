"""Training on several replicas, in processes on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from synthetic_data import find_free_port, read_json_lines, write_json_lines

import mabsa_tf
from mabsa_tf.training.roles import get_worker_role

NO_DROPOUT = {"dropout": 0.0, "encoder_dropout": 0.0, "media_dropout": 0.0}

TWO_CPUS_AS_GPUS = """
import sys, tensorflow as tf
from mabsa_tf.cli import main as cli
from mabsa_tf.training import distribution
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
distribution.list_local_devices = lambda: tf.config.list_logical_devices("CPU")
sys.exit(cli.main())
"""

STOPS_AFTER_ONE_EPOCH = """
import os, sys
from mabsa_tf.cli import main as cli
from mabsa_tf.training import callbacks
callbacks.WorkerSyncCallback.on_epoch_begin = lambda self, epoch, logs=None: epoch and os._exit(9)
sys.exit(cli.main())
"""


@pytest.fixture
def train_single_replica(make_tiny_config, synthetic_datasets, tmp_path):
    """Train in this process, and give the arguments that do the same elsewhere."""

    def train(preset):
        config = make_tiny_config(preset, epochs=2, **NO_DROPOUT)
        source = synthetic_datasets[config.task]
        # Of 17 rows, the last batch has one, so that one replica is left without any.
        for split in ("train", "dev"):
            write_json_lines(tmp_path / f"{split}.jsonl", read_json_lines(source / f"{split}.jsonl")[:17])
        (tmp_path / "settings.yaml").write_text(config.model_dump_json())
        mabsa_tf.train(config, tmp_path, out=tmp_path / "single", options=mabsa_tf.ReadOptions(media_root=source))
        return ["train", tmp_path / "settings.yaml", "--data", tmp_path, "--media-root", source, "--resume", "--out"]

    return train


def assert_same_weights(distributed, single):
    assert json.loads((distributed / "config.json").read_text())["replicas"] == 2
    actual, expected = (
        tf.saved_model.load(str(directory / "saved_model")).weights for directory in (distributed, single)
    )
    assert actual.keys() == expected.keys()
    for name in actual:
        # One step moves a weight by about 5e-3.
        np.testing.assert_allclose(actual[name], expected[name], atol=2e-4, err_msg=name)


@pytest.mark.slow
def test_two_workers_resume_and_reach_the_weights_of_one(train_single_replica, tmp_path):
    arguments = train_single_replica("chifn")

    def run_workers(*program):
        cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
        workers = [
            subprocess.Popen(
                [sys.executable, *program, *arguments, tmp_path / f"worker{index}" / "model"],
                env=os.environ
                | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
            )
            for index in range(2)
        ]
        try:
            return [worker.wait(300) for worker in workers]
        finally:
            for worker in workers:
                worker.kill()

    assert 9 in run_workers("-c", STOPS_AFTER_ONE_EPOCH)
    assert run_workers("-m", "mabsa_tf") == [0, 0]
    assert not (tmp_path / "worker1").exists()
    assert_same_weights(tmp_path / "worker0" / "model", tmp_path / "single")


@pytest.mark.slow
def test_two_devices_of_one_machine_reach_the_weights_of_one(train_single_replica, tmp_path):
    subprocess.run(
        [sys.executable, "-c", TWO_CPUS_AS_GPUS, *train_single_replica("lg-bert"), tmp_path / "distributed"], check=True
    )
    assert_same_weights(tmp_path / "distributed", tmp_path / "single")


@pytest.mark.parametrize(
    ("cluster", "task", "role"),
    [
        ({"worker": ["a:1"]}, ("worker", 0), "single_worker"),
        ({"worker": ["a:1", "b:1"]}, ("worker", 0), "chief"),
        ({"chief": ["a:1"], "worker": ["b:1"]}, ("worker", 0), "worker"),
        ({"worker": ["a:1", "b:1"]}, ("worker", 2), None),
        ({"ps": ["a:1"], "worker": ["b:1"]}, ("worker", 0), None),
    ],
)
def test_role_from_tf_config(cluster, task, role, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": task[0], "index": task[1]}}))
    if role:
        assert get_worker_role() == role
    else:
        with pytest.raises(mabsa_tf.MabsaError, match="TF_CONFIG must name workers"):
            get_worker_role()
