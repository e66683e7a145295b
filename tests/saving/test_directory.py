import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import mabsa_tf

NO_NETWORK = "import socket; socket.socket.connect = socket.getaddrinfo = None\n"


def run_offline(script, *arguments, home):
    process = subprocess.run(
        [sys.executable, "-c", NO_NETWORK + script, *arguments], capture_output=True, env={"HOME": str(home)}, cwd=home
    )
    assert process.returncode == 0, process.stderr.decode()
    return json.loads(process.stdout)


@pytest.fixture
def moved_directory(get_trained_model, tmp_path):
    return shutil.copytree(get_trained_model("chifn").directory.path, tmp_path / "moved")


def test_moved_directory_predicts_offline_and_its_codec_needs_no_tensorflow(
    get_trained_model, moved_directory, synthetic_datasets, tmp_path
):
    rows = ["we saw paris", {"text": "the lakers", "image": str(synthetic_datasets["posts"] / "test0.png")}]
    script = (
        "import json, sys, mabsa_tf\n"
        "rows = json.loads(sys.argv[1])\n"
        "mabsa_tf.load_codec('moved').encode(rows); assert 'tensorflow' not in sys.modules\n"
        "print(json.dumps([result.to_dict() for result in mabsa_tf.load('moved').predict(rows)]))"
    )
    assert run_offline(script, json.dumps(rows), home=tmp_path) == [
        r.to_dict() for r in get_trained_model("chifn").predict(rows)
    ]


def test_saved_models_run_without_the_package(get_trained_model, tmp_path):
    texts, models = (["paris"], ["we saw the lakers at wembley", "new york", "again"]), ("chifn", "lg-bert")
    for preset in models:
        shutil.copytree(get_trained_model(preset).directory.saved_model, tmp_path / preset)
        for index, batch in enumerate(texts):
            np.savez(tmp_path / f"{preset}{index}.npz", **get_trained_model(preset).codec.encode(batch))
    script = (
        "import json, sys, numpy as np, tensorflow as tf, tensorflow_hub as hub\n"
        "served = [load(name) for name in sys.argv[1:] for load in (tf.saved_model.load, hub.load)]\n"
        "outputs = [one.signatures['serving_default'](**np.load(f'{sys.argv[1 + n // 2]}{n % 2}.npz'))"
        " for n, one in enumerate(served)]\n"
        "assert 'mabsa_tf' not in sys.modules\n"
        "print(json.dumps([{name: value.numpy().tolist() for name, value in one.items()} for one in outputs]))"
    )
    outputs = iter(run_offline(script, *models, home=tmp_path))
    for model in map(get_trained_model, models):
        for batch in texts:
            assert model.codec.decode(model.codec.encode(batch), next(outputs)) == model.predict(batch)


def test_directory_has_metadata_and_no_absolute_path_text_or_special_operation(moved_directory, tmp_path_factory):
    manifest = json.loads((moved_directory / "config.json").read_text())
    assert manifest["format_version"] == 2
    assert manifest["device"].startswith(("CPU", "GPU"))
    assert [entry["train"] for entry in manifest["data"].values()] == [96]
    assert (moved_directory / "history.png").read_bytes().startswith(b"\x89PNG")
    assert list(moved_directory.glob("logs/validation/events.*"))
    for file in filter(lambda path: path.is_file(), moved_directory.rglob("*")):
        for path in (tmp_path_factory.getbasetemp(), sys.prefix):
            assert str(path).encode() not in file.read_bytes(), file
    assert b"we saw" not in (moved_directory / "training_rows.safetensors").read_bytes()
    graph = (moved_directory / "saved_model" / "saved_model.pb").read_bytes()
    assert b"Cudnn" not in graph
    assert b"_XlaMustCompile\x12\x02(\x01" not in graph


@pytest.mark.parametrize(
    "name",
    ["config.json", "tokenizer.json", "parser/parser/model", "saved_model/variables/variables.data-00000-of-00001"],
)
@pytest.mark.parametrize("damage", ["truncated", "removed"])
def test_damaged_file_is_reported(moved_directory, name, damage):
    (moved_directory / name).write_bytes((moved_directory / name).read_bytes()[:50]) if damage == "truncated" else (
        moved_directory / name
    ).unlink()
    with pytest.raises(mabsa_tf.MabsaError, match="moved is damaged"):
        mabsa_tf.load(moved_directory)


def test_corrupted_weights_are_reported(moved_directory):
    weights = next(moved_directory.glob("saved_model/variables/*.data-*"))
    weights.write_bytes(b"\xff" * 64 + weights.read_bytes()[64:])
    with pytest.raises(mabsa_tf.MabsaError, match="moved is damaged"):
        mabsa_tf.load(moved_directory)


@pytest.mark.parametrize("preset", ["chifn", "lg-bert"])
def test_absent_settings_take_their_defaults(preset, get_trained_model, tmp_path):
    later = {"min_epoch_steps", "captions", "word_layer", "image_attention", "tagger", "calibrate"}
    later |= {"text_attention", "masked_attention", "adam_beta2"}
    file = shutil.copytree(get_trained_model(preset).directory.path, tmp_path / "earlier") / "config.json"
    manifest = json.loads(file.read_text())
    manifest["settings"] = {name: value for name, value in manifest["settings"].items() if name not in later}
    file.write_text(json.dumps(manifest))
    assert mabsa_tf.load_codec(file.parent).config == get_trained_model(preset).config


def test_newer_format_is_reported(moved_directory):
    (moved_directory / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(mabsa_tf.MabsaError, match="newer mabsa_tf"):
        mabsa_tf.load(moved_directory)


def test_model_loads_after_an_interrupted_replacement(moved_directory):
    moved_directory.rename(moved_directory.with_name(".moved.replaced"))
    assert mabsa_tf.load_codec(moved_directory).config.model == "chifn"
