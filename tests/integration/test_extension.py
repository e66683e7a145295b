import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from synthetic_data import write_file

import mabsa_tf
from mabsa_tf.serving.app import make_app

PLUGIN = Path(__file__).with_name("extension_plugin.py")


def test_new_modality_and_output_head_train_save_reload_and_serve(make_tiny_config, tmp_path):
    config_class = runpy.run_path(str(PLUGIN))["ArousalConfig"]
    lines = [f"we saw {index},-0.5,{(60, 120)[index % 2]},{index % 2}" for index in range(80)]
    data, out = write_file(tmp_path / "a.csv", "\n".join(["text,label,Heart rate,arousal", *lines])), tmp_path / "model"
    settings = make_tiny_config("bert-text", epochs=10, patience=10, learning_rate=0.1).model_dump()
    metrics = mabsa_tf.train(config_class.from_settings(settings | {"model": "arousal"}), data, out=out)
    assert metrics["test"]["arousal_mae"] < 0.1

    with TestClient(make_app({"mine": mabsa_tf.load(out)}), base_url="http://127.0.0.1") as client:
        response = client.post("/models/mine/predict", json={"inputs": [{"text": "we saw", "pulse": 120}]}).json()
    assert response["results"][0]["arousal"] == pytest.approx(1, abs=0.1)

    command = [sys.executable, "-m", "mabsa_tf", "predict", out, "--text", "we", "--field", "pulse=60", "--json"]
    result = json.loads(subprocess.run([*command, "--plugin", PLUGIN], capture_output=True, check=True).stdout)
    assert result["arousal"] == pytest.approx(0, abs=0.1)
    assert "--plugin" in subprocess.run(command, capture_output=True, text=True).stderr
