import json
import logging
import shutil
import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
from synthetic_data import FILLER, read_files, read_json_lines, write_file, write_json_lines

import mabsa_tf
from mabsa_tf import MabsaError
from mabsa_tf.saving import save


@pytest.fixture(autouse=True)
def capture_progress_messages(caplog):
    caplog.set_level(logging.INFO, "mabsa_tf")


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text())


@pytest.fixture(scope="module")
def feature_data(tmp_path_factory):
    """One file with no split, with ready-made audio features."""
    random = np.random.default_rng(0)
    rows = [
        {
            "text": " ".join(random.choice(FILLER, 4)),
            "audio_features": random.normal(size=(3, 7)).tolist(),
            "label": random.uniform(-3, 3),
        }
        for _ in range(40)
    ]
    rows[0]["audio_features"][0][:2] = [float("nan"), float("-inf")]
    return write_json_lines(tmp_path_factory.mktemp("features") / "clips.jsonl", rows)


@pytest.fixture(scope="module")
def feature_config(make_tiny_config):
    return make_tiny_config("lg-bert", epochs=3, precision="mixed_bfloat16", trained_layers=1)


@pytest.fixture(scope="module")
def uninterrupted_model(feature_config, feature_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("uninterrupted_model") / "model"
    mabsa_tf.train(feature_config, feature_data, out=out)
    return out


def test_label_that_depends_only_on_the_image_is_learned(get_trained_model):
    test = read_metrics(get_trained_model("chifn").directory.path)["test"]
    assert test["asc_accuracy"] > 0.9
    assert test["joint_f1"] > 0.9


def test_label_that_depends_only_on_the_audio_is_learned(get_trained_model):
    assert read_metrics(get_trained_model("lg-bert").directory.path)["test"]["acc2"] > 0.9


@pytest.mark.slow
def test_lg_bert_fits_under_xla(make_tiny_config, feature_data):
    config = make_tiny_config("lg-bert", audio_width=7, xla=True)
    model = mabsa_tf.build_lg_bert(config)
    losses = model.fit(mabsa_tf.make_dataset(config, feature_data, "dev"), epochs=9, verbose=0).history["loss"]
    assert model.jit_compile
    assert losses[-1] < losses[0]


def train_until_killed(function, config, data, out, *flags):
    """Train in a process that is killed on its first call of `function`."""
    settings = out.with_suffix(".json")
    settings.write_text(config.model_dump_json())
    script = (
        "import os, sys; from mabsa_tf.cli import main as cli\n"
        "from mabsa_tf.saving import save; from mabsa_tf.training import callbacks\n"
        f"{function} = lambda *a, **k: os.kill(os.getpid(), 9)\ncli.main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "train", settings, "--data", data, "--out", out, *flags]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL


def test_killed_run_resumes_to_the_same_metrics(uninterrupted_model, feature_config, feature_data, tmp_path, caplog):
    out = tmp_path / "model"
    train_until_killed(
        "callbacks.WorkerSyncCallback.on_epoch_end", feature_config, feature_data, out
    )  # just after the first checkpoint
    assert not out.exists()
    with pytest.raises(MabsaError, match="--resume"):
        mabsa_tf.train(feature_config, feature_data, out=out)
    with pytest.raises(MabsaError, match="differ"):
        mabsa_tf.train(feature_config.replace(seed=1), feature_data, out=out, resume=True)
    assert mabsa_tf.train(feature_config, feature_data, out=out, resume=True) == read_metrics(uninterrupted_model)
    assert "Resuming after epoch 1" in caplog.text
    assert "text states: 0 computed" in caplog.text
    assert "line 1: replaced 2 non-finite" in caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "model.json"]


def test_kill_or_full_disk_while_saving_keeps_the_earlier_model(
    uninterrupted_model, feature_config, feature_data, tmp_path, monkeypatch
):
    out, config = shutil.copytree(uninterrupted_model, tmp_path / "model"), feature_config.replace(seed=5, epochs=1)
    train_until_killed("save.write_manifest", config, feature_data, out, "--overwrite")
    assert read_files(out) == read_files(uninterrupted_model)

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(save, "export_saved_model", raise_disk_full)
        mabsa_tf.train(config, feature_data, out=out, overwrite=True, resume=True)
    assert read_files(out) == read_files(uninterrupted_model)

    mabsa_tf.train(config, feature_data, out=out, overwrite=True, resume=True)
    assert json.loads((out / "config.json").read_text())["seed"] == 5


def test_existing_directory_is_replaced_only_with_overwrite(
    uninterrupted_model, feature_config, feature_data, tmp_path
):
    before = read_files(uninterrupted_model)
    with pytest.raises(MabsaError, match="already holds a model"):
        mabsa_tf.train(feature_config, feature_data, out=uninterrupted_model)
    with pytest.raises(MabsaError, match="already holds a model"):
        mabsa_tf.train(feature_config.replace(epochs=4), feature_data, out=uninterrupted_model, resume=True)
    assert mabsa_tf.train(feature_config, feature_data, out=uninterrupted_model, resume=True) == read_metrics(
        uninterrupted_model
    )
    assert read_files(uninterrupted_model) == before
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(MabsaError, match="never replaced"):
        mabsa_tf.train(feature_config, feature_data, out=tmp_path, overwrite=True)


@pytest.mark.parametrize("name", ["notes.txt", "logs/notes.txt", "saved_model/assets/mine.csv", "engine/old.onnx"])
def test_overwrite_is_refused_for_a_directory_with_user_files(
    uninterrupted_model, feature_config, feature_data, tmp_path, name
):
    out = shutil.copytree(uninterrupted_model, tmp_path / "model")
    write_file(out / name, "mine")
    before = read_files(out)
    with pytest.raises(MabsaError, match=name):
        mabsa_tf.train(feature_config, feature_data, out=out, overwrite=True)
    assert read_files(out) == before


def test_model_on_precomputed_features(uninterrupted_model, feature_data, synthetic_datasets):
    model = mabsa_tf.load(uninterrupted_model)
    assert model.config.audio_width == 7
    assert model.evaluate(feature_data)["rows"] == 4  # not the rows that it was trained on
    with pytest.raises(MabsaError, match="train a model on rows with an `audio` file"):
        model.predict([{"text": "good", "audio": synthetic_datasets["utterances"] / "test0.wav"}])
    with pytest.raises(MabsaError, match="input 1: audio_features has 5 columns"):
        model.predict(["good", {"text": "good", "audio_features": [[0] * 5]}])
    assert model.predict([{"text": "good", "audio_features": [[np.inf] * 7]}])[0].warnings == [
        "replaced 7 non-finite audio features"
    ]


def test_fine_tuning_keeps_the_weights_and_adds_a_whole_post_head(
    get_trained_model, synthetic_datasets, tmp_path, caplog
):
    base_model = get_trained_model("chifn")
    rows = [
        {
            "text": row["text"],
            "image": str(synthetic_datasets["posts"] / row["image"]),
            "polarity": row["aspects"][0]["polarity"],
        }
        for row in read_json_lines(synthetic_datasets["posts"] / "train.jsonl")
    ]
    data = write_json_lines(tmp_path / "posts.jsonl", [*rows, {**rows[0], "image": "lost.png"}])
    with pytest.raises(MabsaError, match="'lstm_units' cannot change"):
        mabsa_tf.train(
            base_model.config.replace(lstm_units=4), data, out=tmp_path / "m", from_model=base_model.directory.path
        )
    config = base_model.config.replace(epochs=4, l2=0)
    metrics = mabsa_tf.train(config, data, out=tmp_path / "m", from_model=base_model.directory.path)
    assert "lost.png does not exist" in caplog.text
    assert "image features: 1 computed" in caplog.text  # only the blank one is new
    assert metrics["test"]["post_accuracy"] > 0.9
    fine_tuned = mabsa_tf.load(tmp_path / "m")
    result = fine_tuned.predict([{**rows[2], "text": "we saw paris today"}])[0].to_dict()
    assert result["polarity"] == "negative"
    assert "aspects" not in result  # the tagger got no labels, and would have decayed
    before, after = (
        next(w.numpy().ravel() for w in model.keras_model.weights if w.path == "fusion/fuse/kernel")
        for model in (base_model, fine_tuned)
    )
    assert 0.7 < np.corrcoef(before, after)[0, 1] < 1


def test_fine_tuning_on_one_brand_keeps_the_other_aspects(get_trained_model, synthetic_datasets, tmp_path):
    base_model, source = get_trained_model("chifn"), synthetic_datasets["posts"]
    rows = [
        {
            "text": f"{row['text']} paris",
            "image": source / row["image"],
            "aspect": "paris",
            "polarity": row["aspects"][0]["polarity"],
        }
        for row in read_json_lines(source / "train.jsonl")
        if "paris" not in row["text"]
    ]
    rates, out = [], tmp_path / "model"
    callback = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: rates.append(float(callback.model.optimizer.learning_rate))
    )
    config = base_model.config.replace(epochs=2, batch_size=24)
    metrics = mabsa_tf.train(config, rows, out=out, from_model=base_model.directory.path, callbacks=[callback])
    assert "joint_f1" not in metrics["test"]
    assert metrics["train"]["rows"] > 400  # with the replayed texts
    assert max(rates) == pytest.approx(config.learning_rate / 10)
    assert mabsa_tf.load(out).evaluate(source)["joint_f1"] > base_model.evaluate(source)["joint_f1"] - 0.03


def test_predictions_never_replace_an_input_and_need_test_rows(
    feature_config, feature_data, synthetic_datasets, tmp_path
):
    before, out = feature_data.read_bytes(), tmp_path / "model"
    with pytest.raises(MabsaError, match="the input itself"):
        mabsa_tf.train(feature_config, feature_data, out=out, predictions=feature_data)
    with pytest.raises(MabsaError, match="inside it"):
        mabsa_tf.train(feature_config, feature_data, out=out, predictions=out / "predictions.csv")
    with pytest.raises(MabsaError, match="no test rows"):
        mabsa_tf.train(
            feature_config, synthetic_datasets["utterances"] / "train.jsonl", out=out, predictions=tmp_path / "a.csv"
        )
    assert feature_data.read_bytes() == before
    assert not list(tmp_path.iterdir())


def test_early_stopping_keeps_the_best_epoch(make_tiny_config, tmp_path):
    for split, sign in (("train", 1), ("dev", -1)):  # the better it learns, the worse on dev
        write_json_lines(tmp_path / f"{split}.jsonl", [{"text": "good", "label": 3 * sign}] * 8)
    config = make_tiny_config("lg-bert", epochs=9, patience=2, learning_rate=1e-3, warmup=0)
    history = keras.callbacks.History()
    metrics = mabsa_tf.train(config, tmp_path, out=tmp_path / "m", callbacks=[history])
    assert history.history["val_mae"] == [epoch["dev"]["mae"] for epoch in metrics["history"]]
    assert (metrics["best_epoch"], len(metrics["history"])) == (1, 3)
    assert metrics["dev"]["mae"] == metrics["history"][0]["dev"]["mae"] < metrics["history"][2]["dev"]["mae"]
    result = mabsa_tf.load(tmp_path / "m").predict([{"text": "good", "audio": "any.wav"}])[0]
    assert result.warnings == ["this model was trained without audio input, so it ignored the audio"]


def test_invalid_data_stops_training_before_a_backbone_is_loaded(make_tiny_config, tmp_path):
    config = make_tiny_config("chifn", text_encoder="never/fetched")
    posts = [{"text": f"post {index}", "polarity": "neutral", "image": "lost.jpg"} for index in range(20)]
    with pytest.raises(MabsaError, match="None of the 20 media files"):
        mabsa_tf.train(config, write_json_lines(tmp_path / "a.jsonl", posts), out=tmp_path / "m")
    with pytest.raises(MabsaError, match="line 21: no label"):
        mabsa_tf.train(config, write_json_lines(tmp_path / "a.jsonl", [*posts, {"text": "x"}]), out=tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]
