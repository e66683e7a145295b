import json

import pytest
from synthetic_data import CASES, FILLER, SHALLOW_CHIFN

import mabsa_tf

EMOTIONS = {"good": "joy", "bad": "anger", "again": "surprise"}


@pytest.fixture
def train_and_load(make_tiny_config, tmp_path):
    def train(preset, data, **overrides):
        metrics = mabsa_tf.train(make_tiny_config(preset, **overrides), data, out=tmp_path / "model")
        return mabsa_tf.load(tmp_path / "model"), metrics

    return train


@pytest.mark.parametrize("preset", ["chifn-plus", "bert-text"])
def test_class_names_in_the_data_are_learned(preset, train_and_load):
    rows = [
        {"text": f"{a} {word} {b}", "label": label}
        for word, label in EMOTIONS.items()
        for a in FILLER[:4]
        for b in FILLER[5:]
    ]
    model, metrics = train_and_load(preset, rows, epochs=12, patience=12)
    assert model.config.labels == ("anger", "joy", "surprise")
    assert metrics["test"]["accuracy"] == 1
    assert "macro_f1" in metrics["test"]
    result = model.predict("paris bad today", probabilities=True)[0].to_dict()
    assert list(result) == ["id", "text", "label", "confidence", "probabilities", "warnings"]
    assert result["label"] == max(result["probabilities"], key=result["probabilities"].get) == "anger"


def test_aspects_take_class_names(train_and_load):
    spans = [("paris", "joy"), ("lakers", "anger")]
    rows = [
        {"text": f"{name} {a} {b}", "aspects": [{"start": 0, "end": len(name), "label": label}]}
        for name, label in spans
        for a in FILLER
        for b in FILLER[:4]
    ]
    model, _ = train_and_load("chifn", rows, **SHALLOW_CHIFN, epochs=12, patience=12)
    (aspect,) = model.predict("lakers saw there")[0].to_dict()["aspects"]
    assert (list(aspect), aspect["label"]) == (["text", "start", "end", "label", "confidence"], "anger")


def test_emotions_file_trains(train_and_load):
    model, metrics = train_and_load("bert-text", CASES / "emotions.csv")
    assert model.predict("good")[0].label in model.config.labels
    assert {"accuracy", "macro_f1"} <= metrics["test"].keys()


@pytest.mark.parametrize("name", ["binary.csv", "stars5.csv"])
def test_undeclared_integers_are_refused(name, train_and_load):
    with pytest.raises(mabsa_tf.MabsaError, match="score_range"):
        train_and_load("bert-text", CASES / name)


def test_declared_classes_give_integers_their_meaning(make_tiny_config, run_cli, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text(make_tiny_config("bert-text").model_dump_json())
    data, out = ("--data", CASES / "binary.csv"), tmp_path / "model"
    code, _, stderr = run_cli("train", settings, *data, "--set", "labels=[negative,positive]", "--out", out)
    assert code == 0
    assert "0=negative, 1=positive" in stderr
    result = json.loads(run_cli("predict", out, "--text", "bad", "--probabilities", "--json")[1])
    assert list(result["probabilities"]) == ["negative", "positive"]
    assert run_cli("evaluate", out, *data)[0] == 0


def test_scores_are_reported_in_the_declared_range(train_and_load):
    rows = [
        {"text": f"{a} {word} {b}", "label": stars}
        for word, stars in (("bad", 1), ("good", 5))
        for a in FILLER
        for b in FILLER[:3]
    ]
    model, _ = train_and_load("bert-text", rows, score_range=(1, 5), epochs=15, patience=15, dropout=0.0)
    bad, good = model.predict(["we bad there", "we good there"])
    assert (bad.score, good.score) == pytest.approx((1, 5), abs=0.5)
    assert (bad.polarity, good.polarity) == ("negative", "positive")
    assert model.evaluate(CASES / "stars5.csv")["mae"] < 4
