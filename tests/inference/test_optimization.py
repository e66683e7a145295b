import json
import shutil
import subprocess
import sys

import onnx
import pytest
import tensorflow as tf
from synthetic_data import extract_format_v1_model, read_json_lines

import mabsa_tf
from mabsa_tf.inference import engines, optimization
from mabsa_tf.tasks import Prediction


@pytest.fixture
def set_engine_speed(monkeypatch):
    """Tests time nothing: they set each engine's speed relative to the SavedModel's, and may alter its outputs."""

    def set_speed(speed, transform=lambda outputs: outputs):
        def benchmark_engine(codec, engine, examples):
            predictions = list(codec.predict_examples(examples, engine))
            if engine.name == "reference":
                return predictions, 1
            return [Prediction(one.example, transform(one.outputs)) for one in predictions], speed

        monkeypatch.setattr(optimization, "benchmark_engine", benchmark_engine)

    return set_speed


def test_optimized_engine_is_named_and_used_where_it_can_run(
    get_trained_model, synthetic_datasets, tmp_path, set_engine_speed, monkeypatch, caplog
):
    directory = shutil.copytree(get_trained_model("chifn").directory.path, tmp_path / "model")
    set_engine_speed(2)
    monkeypatch.setattr(optimization, "has_full_range_int8", lambda: False)
    assert mabsa_tf.optimize(directory)["name"] == "onnx-int8"
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    fast, reference = (
        mabsa_tf.load(directory, name).evaluate(synthetic_datasets["posts"]) for name in ("optimized", "reference")
    )
    assert (fast["engine"], reference["engine"]) == ("onnx-int8", "reference")
    assert fast["joint_f1"] == pytest.approx(reference["joint_f1"], abs=0.05)

    model = mabsa_tf.load(directory)
    assert "Engine: onnx-int8" in caplog.text
    posts = [
        row | {"image": synthetic_datasets["posts"] / row["image"]}
        for row in read_json_lines(synthetic_datasets["posts"] / "test.jsonl")
    ]
    for post, batched in zip(posts, model.predict(posts), strict=True):
        single = model.predict(post)[0].to_dict()["aspects"]
        assert single == [pytest.approx(one, abs=1e-3) for one in batched.to_dict()["aspects"]]
    assert not [node for node in onnx.load(directory / "engine" / "model.onnx").graph.node if "Dynamic" in node.op_type]

    script = (
        "import sys, mabsa_tf; (result,) = mabsa_tf.load(sys.argv[1], 'optimized').predict('we saw paris today')\n"
        "assert result.aspects[0].text == 'paris' and 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, directory], check=True)

    record = directory / "engine" / "engine.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"full_range": True}))
    monkeypatch.setattr(engines, "has_full_range_int8", lambda: False)
    assert mabsa_tf.load(directory).engine_name == "reference"
    monkeypatch.setattr(engines, "has_full_range_int8", lambda: True)
    (directory / "engine" / "model.onnx").write_bytes(b"cut")
    with pytest.raises(mabsa_tf.MabsaError, match="damaged"):
        mabsa_tf.load(directory, "optimized")


def test_slower_engine_is_rejected(get_trained_model, tmp_path, set_engine_speed):
    directory = shutil.copytree(get_trained_model("lg-bert").directory.path, tmp_path / "model")
    set_engine_speed(0.9)
    record = mabsa_tf.optimize(directory)
    assert record["name"] is None
    assert not (directory / "engine").exists()
    reference, *_, exact = record["trials"]
    assert exact["dev"] == pytest.approx(reference["dev"], abs=1e-3)
    assert (exact["agreement"], exact["confident_changes"]) == (1, 0)


def test_engine_that_changes_confident_results_is_rejected(get_trained_model, tmp_path, set_engine_speed, monkeypatch):
    directory = shutil.copytree(get_trained_model("lg-bert").directory.path, tmp_path / "model")
    monkeypatch.setattr(optimization, "TOLERANCE", 100)
    set_engine_speed(9, lambda outputs: {name: -value for name, value in outputs.items()})
    record = mabsa_tf.optimize(directory)
    assert record["name"] is None
    assert [(trial["agreement"], trial["confident_changes"]) for trial in record["trials"]] == [(1, 0), *[(0, 24)] * 3]


def test_nvidia_driver_without_a_usable_gpu_keeps_the_engine(monkeypatch, tmp_path):
    monkeypatch.setattr(engines, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: [])
    assert mabsa_tf.Model(extract_format_v1_model("features", tmp_path)).engine_name.startswith("onnx")


def test_engine_creates_no_telemetry_state(tmp_path):
    """With telemetry, ONNX Runtime stores a device identifier and its queued events in the home directory."""
    model, home = extract_format_v1_model("features", tmp_path), tmp_path / "home"
    home.mkdir()
    script = "import sys, mabsa_tf; mabsa_tf.load(sys.argv[1], 'optimized').predict('good')"
    subprocess.run([sys.executable, "-c", script, model], env={"HOME": str(home)}, check=True)
    assert not list(home.rglob("*"))
