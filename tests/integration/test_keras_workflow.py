"""Models that the user builds and fits in Keras."""

import keras
import numpy as np
import pandas as pd
import pytest
from synthetic_data import SHALLOW_CHIFN, read_json_lines

import mabsa_tf
from mabsa_tf.inference import optimization


def assert_same_results(path, keras_model, codec, rows):
    batch = codec.encode(rows)
    expected = codec.decode(batch, keras_model({name: batch[name] for name in keras_model.input}), probabilities=True)
    for actual, result in zip(mabsa_tf.load(path).predict(rows, probabilities=True), expected, strict=True):
        assert actual.score == pytest.approx(result.score, abs=1e-3)
        for aspect, expected_aspect in zip(actual.aspects or (), result.aspects or (), strict=True):
            assert (aspect.start, aspect.end) == (expected_aspect.start, expected_aspect.end)
            assert aspect.probabilities == pytest.approx(expected_aspect.probabilities, abs=1e-3)


@pytest.mark.parametrize("cache_features", [False, True])
def test_fitted_model_is_saved_as_a_model_directory(cache_features, make_tiny_config, synthetic_datasets, tmp_path):
    data = synthetic_datasets["posts"]
    codec = mabsa_tf.build_codec(make_tiny_config("chifn", **SHALLOW_CHIFN), data)
    keras_model = mabsa_tf.build_model(codec.config, cache_features=cache_features)
    train, dev = (mabsa_tf.make_dataset(codec, data, split, model=keras_model) for split in ("train", "dev"))
    history = keras_model.fit(train, validation_data=dev, epochs=8, verbose=0).history
    mabsa_tf.save_model(keras_model, codec, tmp_path / "mine")
    metrics = mabsa_tf.load(tmp_path / "mine").evaluate(data, "dev")
    assert metrics["joint_f1"] == pytest.approx(history["val_joint_f1"][-1], abs=1e-4)
    assert metrics["joint_f1"] > 0.3
    if not cache_features:
        rows = [row | {"image": data / row["image"]} for row in read_json_lines(data / "test.jsonl")]
        assert_same_results(tmp_path / "mine", keras_model, codec, rows)


def build_mean_embedding_network(output_name):
    token_ids = keras.Input((None,), dtype="int32", name="piece_ids")
    features = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(400, 8, mask_zero=True)(token_ids))
    return keras.Model({"piece_ids": token_ids}, {output_name: keras.layers.Dense(1)(features)[:, 0]})


@pytest.fixture
def frame():
    texts = [f"{word} {index}" for index in range(30) for word in ("good", "bad")]
    return pd.DataFrame({"text": texts, "label": [2.0, -2.0] * 30})


def test_custom_network_predicts_evaluates_and_optimizes(frame, make_tiny_config, tmp_path, monkeypatch):
    codec, network = mabsa_tf.build_codec(make_tiny_config("bert-text"), frame), build_mean_embedding_network("score")
    network.compile(keras.optimizers.Adam(0.1), {"score": "mse"})
    network.fit(mabsa_tf.make_dataset(codec, frame, model=network), epochs=8, verbose=0)
    mabsa_tf.save_model(network, codec, tmp_path / "mine")
    assert_same_results(tmp_path / "mine", network, codec, ["good", "we saw bad"])
    metrics = mabsa_tf.load(tmp_path / "mine").evaluate(frame)
    assert (metrics["acc2"], metrics["rows"]) == (1, 6)

    def benchmark_engine(codec, engine, examples):
        return list(codec.predict_examples(examples, engine)), 1 + (engine.name != "reference")

    monkeypatch.setattr(optimization, "benchmark_engine", benchmark_engine)
    assert mabsa_tf.optimize(tmp_path / "mine", frame)["name"].startswith("onnx")
    scores = [result.score for result in mabsa_tf.load(tmp_path / "mine", "optimized").predict(["good", "bad"])]
    assert list(np.sign(scores)) == [1, -1]


def test_network_with_other_outputs_is_refused(frame, make_tiny_config, tmp_path):
    codec = mabsa_tf.build_codec(make_tiny_config("bert-text"), frame)
    with pytest.raises(mabsa_tf.MabsaError, match="cannot decode"):
        mabsa_tf.save_model(build_mean_embedding_network("rating"), codec, tmp_path / "mine")
    assert not list(tmp_path.iterdir())
