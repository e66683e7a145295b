"""Models that the first release saved: see fixtures/format_v1/README.md."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import mabsa_tf
import mabsa_tf.models

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_v1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())
REGULAR_ROW_COUNT = 5
every_model = pytest.mark.parametrize("name", EXPECTED)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format_v1")
    for archive in FIXTURES.glob("*.tar.xz"):
        shutil.unpack_archive(archive, directory)
    return directory


@pytest.fixture(scope="module")
def models(directory):
    return {name: mabsa_tf.load(directory / name, "reference") for name in EXPECTED}


def approximate(value, tolerance):
    if isinstance(value, dict):
        return {key: approximate(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [approximate(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def get_inputs(name, directory):
    return [
        row | {field: directory / "data" / row[field] for field in ("image", "audio") if field in row}
        for row in EXPECTED[name]["inputs"]
    ]


def assert_predictions(results, name, engine="reference", tolerance=1e-3):
    expected = EXPECTED[name]["predictions"][engine][: len(results)]
    predicted = [{field: result.to_dict()[field] for field in expected[0]} for result in results]
    assert predicted == approximate(expected, tolerance)


def test_fixtures_are_small():
    assert sum(path.stat().st_size for path in FIXTURES.rglob("*") if path.is_file()) < 3_000_000


@every_model
def test_tokens_and_predictions_are_unchanged(name, models, directory):
    inputs = get_inputs(name, directory)
    token_ids = [models[name].codec.encode(row["text"])["piece_ids"].tolist() for row in inputs]
    assert token_ids == EXPECTED[name]["token_ids"]
    assert_predictions(models[name].predict(inputs), name)


@every_model
def test_rebuilt_keras_model_has_the_saved_weights(name, models, directory):
    model = models[name]
    batch = model.codec.encode(get_inputs(name, directory))
    assert_predictions(model.codec.decode(batch, model.keras_model(dict(batch))), name)


def test_saved_engine_predicts_the_same(directory):
    model = mabsa_tf.load(directory / "features", "optimized")
    # Int8 kernels round differently on other processors.
    assert_predictions(model.predict(get_inputs("features", directory)), "features", "optimized", tolerance=0.02)


def test_keras_file_loads(models, directory):
    codec = models["aspects"].codec
    batch = codec.encode(get_inputs("aspects", directory))
    assert_predictions(codec.decode(batch, keras.saving.load_model(FIXTURES / "aspects.keras")(dict(batch))), "aspects")


@every_model
def test_evaluate_recognizes_the_training_file(name, models, directory):
    metrics, expected = (
        models[name].evaluate(directory / "data" / EXPECTED[name]["data"]),
        EXPECTED[name]["test_metrics"],
    )
    expected = {metric: value for metric, value in expected.items() if metric != "data_sets"}
    assert metrics["rows"] < 10  # of the file's 40
    assert {metric: metrics[metric] for metric in expected} == approximate(expected, 1e-3)


@every_model
def test_fine_tuning_starts_from_the_saved_weights(name, models, directory, tmp_path):
    config = models[name].config.replace(epochs=1, learning_rate=1e-9, encoder_learning_rate=1e-9)
    mabsa_tf.train(config, directory / "data" / EXPECTED[name]["data"], out=tmp_path / "m", from_model=directory / name)
    # The fine-tuned model has the current preprocessing, which reads the irregular texts differently.
    assert_predictions(mabsa_tf.load(tmp_path / "m").predict(get_inputs(name, directory)[:REGULAR_ROW_COUNT]), name)


@every_model
def test_optimize(name, directory, tmp_path):
    path = shutil.copytree(directory / name, tmp_path / name)
    reference, *trials = mabsa_tf.optimize(path, directory / "data" / EXPECTED[name]["data"])["trials"]
    metric = next(metric for metric in ("joint_f1", "post_accuracy", "mae") if metric in reference["dev"])
    np.testing.assert_allclose(trials[-1]["dev"][metric], reference["dev"][metric], atol=0.05)
