import os
import stat

import numpy as np
import pytest

import mabsa_tf
from mabsa_tf.training.store import FeatureStore, StoredArray

ROWS = [{"text": f"we saw {index}", "label": index / 10 - 1} for index in range(20)]


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MABSA_TF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_cache_is_private_and_zero_filled_entries_are_recomputed(cache_directory, make_tiny_config):
    config = make_tiny_config("bert-text", trained_layers=1, train_embeddings=False)
    codec, model = mabsa_tf.build_codec(config, ROWS), mabsa_tf.build_model(config, cache_features=True)

    def read_features():
        return next(iter(mabsa_tf.make_dataset(codec, ROWS, "dev", model=model)))[0]["piece_states"].numpy()

    expected, entries = read_features(), list(cache_directory.glob("features/*/*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in (cache_directory, *entries)} == {0o700, 0o600}
    for entry in entries:
        entry.write_bytes(bytes(entry.stat().st_size))
    np.testing.assert_array_equal(read_features(), expected)
    assert np.abs(expected).max() > 0.1


def test_least_recently_used_entries_are_evicted(cache_directory, monkeypatch):
    monkeypatch.setenv("MABSA_TF_CACHE_GB", "0.0001")
    store = FeatureStore()
    directory = store.get_directory("states")
    for name, use_time in (("b", 1), ("a", 2), ("c", 3)):
        StoredArray(directory / name, (10_000,)).write(np.ones(10_000))
        os.utime(directory / name, (use_time, use_time))
    store.close()
    assert sorted(path.name for path in directory.iterdir()) == ["a", "c"]


def test_clear_cache_refuses_a_cache_in_use(cache_directory, run_cli):
    store = FeatureStore()
    entry = StoredArray(store.get_directory("states") / "a", (4,))
    entry.write(np.ones(4))
    assert (run_cli("clear-cache")[0], entry.path.exists()) == (1, True)
    store.close()
    assert (run_cli("clear-cache")[0], entry.path.exists()) == (0, False)
