import json
import shutil

import numpy as np
import pytest

import mabsa_tf
from mabsa_tf.tasks.calibration import Calibration


def draw_labels(concentration, count=6000):
    """True distributions, and labels that follow them."""
    random = np.random.default_rng(0)
    truth = random.dirichlet(concentration, count)
    return truth, random.multinomial(1, truth).argmax(axis=1)


def test_temperature_recovers_true_probabilities():
    truth, labels = draw_labels([1, 1, 1])
    cubed = truth**3 / (truth**3).sum(axis=1, keepdims=True)
    calibration = Calibration.fit(cubed, labels, np.full(3, 100))
    assert calibration.temperature == pytest.approx(3, rel=0.07)
    assert calibration.get_probabilities(cubed) == pytest.approx(truth, abs=0.03)
    assert calibration.class_weights == (1, 1, 1)


def test_rare_class_wins_a_narrow_margin():
    truth, labels = draw_labels([0.6, 3, 1.5])
    calibration, narrow = Calibration.fit(truth, labels, np.bincount(labels)), np.array([0.42, 0.5, 0.08])
    assert (calibration.select_class(narrow), calibration.get_probabilities(narrow)[0]) == (
        0,
        pytest.approx(0.42, abs=0.02),
    )
    assert calibration.select_class(np.array([0.1, 0.8, 0.1])) == 1


def test_few_rows_give_no_certainty_and_unseen_class_no_weight():
    distributions = np.array([[0.98, 0.01, 0.01], [0.01, 0.01, 0.98]] * 2)
    calibration = Calibration.fit(distributions, np.array([0, 2, 0, 2]), np.array([5, 0, 20]))
    assert calibration.get_probabilities(distributions[0])[0] == pytest.approx(8 / 9, abs=0.01)
    assert calibration.class_weights == (1, 1, 1)


def test_model_predicts_with_its_stored_calibration(get_trained_model, synthetic_datasets, tmp_path):
    directory = shutil.copytree(get_trained_model("chifn-plus").directory.path, tmp_path / "model")
    model, post = mabsa_tf.load(directory), {"text": "we saw paris", "targets": ["paris"]}
    assert (
        model.codec.calibration.temperature == json.loads((directory / "calibration.json").read_text())["temperature"]
    )
    assert model.codec.calibration != Calibration()
    post["image"] = synthetic_datasets["posts"] / "test0.png"
    for weights, polarity in (((1e9, 1, 1), "negative"), ((1, 1, 1e9), "positive")):
        model.codec.set_calibration(Calibration(1e6, weights))
        (aspect,), (attribution,) = model.predict([post])[0].aspects, model.explain(post).to_dict()["looks"]
        assert (
            (aspect.polarity, aspect.confidence)
            == (attribution["polarity"], attribution["confidence"])
            == (polarity, 0.3333)
        )
    (directory / "calibration.json").unlink()
    with pytest.raises(mabsa_tf.MabsaError, match=r"calibration\.json is missing"):
        mabsa_tf.load(directory)
