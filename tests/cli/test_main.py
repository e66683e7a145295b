import json
import subprocess
import sys

import pytest
from synthetic_data import write_json_lines


def test_help_imports_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mabsa_tf", "--help"], capture_output=True, text=True
    )
    assert "check-data" in process.stdout
    assert not {"numpy", "tensorflow", "pydantic"} & set(process.stderr.split())


@pytest.mark.parametrize(("preset", "task", "suffix"), [("chifn", "posts", "csv"), ("lg-bert", "utterances", "jsonl")])
def test_predict_then_score_equals_evaluate(run_cli, preset, task, suffix, synthetic_datasets, tmp_path):
    gold, output = synthetic_datasets[task] / "test.jsonl", tmp_path / f"out.{suffix}"
    run_cli("predict", preset, "--input", gold, "--output", output)
    scored = json.loads(run_cli("score", gold, output, "--json")[1])
    evaluated = json.loads(run_cli("evaluate", preset, "--data", synthetic_datasets[task], "--json")[1])
    assert len(scored) > 5
    assert scored == {name: evaluated[name] for name in scored}


def test_invalid_arguments_give_a_message_and_change_nothing(run_cli, tmp_path):
    source = write_json_lines(tmp_path / "in.jsonl", [{"text": "paris"}])
    for arguments, message in (
        (("predict", tmp_path, "--text", "x"), "not a model directory"),
        (("predict", "chifn", "--input", source, "--output", source), "the input itself"),
        (("predict", "chifn", "--input", tmp_path / "lost.csv"), "does not exist"),
        (("predict", "chifn", "--text", ""), "the text is empty"),
        (("predict", "lg-bert", "--text", "x", "--image", "a.jpg"), "have no image"),
        (("train", "chfin", "--out", tmp_path / "m"), "The presets are: chifn"),
        (("train", "chifn", "--set", "epoch=1", "--out", tmp_path / "m"), "Did you mean 'epochs'"),
        (("train", "lg-bert", "--data", source, "--out", tmp_path / "m"), "line 1: no label"),
    ):
        code, out, stderr = run_cli(*arguments)
        assert (code, out) == (1, "")
        assert message in stderr
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either --text or --input"),
        (("--text", "x", "--image", "a.jpg", "--image", "b.jpg"), "a.jpg, b.jpg"),
        (("--input", "a.csv", "--target", "x"), "go with --text"),
        (("--text", "x", "--column", "text=a"), "need --input"),
    ],
)
def test_option_without_effect_is_a_usage_error(run_cli, arguments, message):
    code, _, stderr = run_cli("predict", "model", *arguments)
    assert code == 2
    assert message in stderr
