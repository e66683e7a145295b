"""The manual's examples, run on tiny presets in a directory that has the files they name.

Blocks marked `console` start servers or clusters; the tests of serving, Ray and distribution do the same.
"""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import openpyxl
import pytest
import tensorflow as tf
from synthetic_data import SHALLOW_CHIFN, make_tone, read_json_lines, write_audio, write_json_lines

import mabsa_tf
from mabsa_tf.cli.main import main
from mabsa_tf.configs import presets

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOK = ROOT / "docs" / "tutorial.ipynb"
RELEASED_PAGES = sorted((ROOT / "tests" / "fixtures" / "format_v1" / "manual").iterdir())
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.fixture
def working_directory(page, get_trained_model, make_tiny_config, synthetic_datasets, tmp_path, monkeypatch):
    models = {"chifn-plus": ("twitter", "twitter-sample"), "lg-bert": ("voice", "mosi-sample")}
    for preset, names in models.items():
        for name in names:
            shutil.copytree(get_trained_model(preset).directory.path, tmp_path / "runs" / name)
    data = shutil.copytree(synthetic_datasets["posts"], tmp_path / "data" / "twitter")
    shutil.copy(data / "test0.png", tmp_path / "w.jpg")
    rows = read_json_lines(data / "train.jsonl")[:30]
    write_json_lines(tmp_path / "more-posts.jsonl", [{"text": row["text"]} for row in rows])
    labelled = [
        (row["text"], row["text"][a["start"] : a["end"]], a["polarity"]) for row in rows for a in row["aspects"]
    ]
    (tmp_path / "my-posts.csv").write_text("\n".join(map(",".join, [("text", "brand", "sentiment"), *labelled])))
    for name in ("gold", "predictions"):
        write_json_lines(tmp_path / f"{name}.jsonl", rows)
    sheet = openpyxl.Workbook()
    sheet.active["A1"], sheet.active["A2"] = "Message", "we saw paris"
    sheet.save(tmp_path / "export.xlsx")
    for name in ("clip", "interview"):
        write_audio(tmp_path / f"{name}.wav", make_tone(300, 2))
    (tmp_path / "interview.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nwe saw\n")
    for source in RELEASED_PAGES if page in RELEASED_PAGES else PAGES:
        for _, title, code in BLOCK.findall(source.read_text()):
            if title:
                (tmp_path / title).write_text(code)

    tiny_presets = {
        name: make_tiny_config(name).model_dump() | {"description": name} for name in mabsa_tf.list_presets()
    }
    for name in ("chifn", "chifn-fast"):
        tiny_presets[name] |= SHALLOW_CHIFN
    monkeypatch.setattr(presets, "_load_presets", lambda: tiny_presets)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tensorflow_serving_stub(get_trained_model):
    """TensorFlow Serving's REST API, in its columnar format."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            served = tf.saved_model.load(str(get_trained_model("chifn-plus").directory.saved_model))
            signature = served.signatures["serving_default"]
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
            specs = signature.structured_input_signature[1]
            outputs = signature(**{name: tf.constant(given[name], spec.dtype) for name, spec in specs.items()})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"outputs": {n: o.numpy().tolist() for n, o in outputs.items()}}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        listener.shutdown()


def parse_examples(page):
    if page == NOTEBOOK:
        cells = json.loads(page.read_text())["cells"]
        yield from ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        return
    for language, title, code in BLOCK.findall(page.read_text()):
        if language == "python" and not title:
            yield code
        elif language == "sh":
            commands = (shlex.split(line, comments=True) for line in code.splitlines())
            yield from (words[1:] for words in commands if words and words[0].endswith("mabsa-tf"))


def select_examples(page):
    """A current page's examples that the released manual also has are run only there."""
    released = [] if page in RELEASED_PAGES else [one for other in RELEASED_PAGES for one in parse_examples(other)]
    return [example for example in parse_examples(page) if example not in released]


@pytest.mark.parametrize(
    "page",
    [*filter(select_examples, RELEASED_PAGES + PAGES), pytest.param(NOTEBOOK, marks=pytest.mark.slow)],
    ids=lambda page: page.name,
)
def test_examples_run(page, working_directory, server, tensorflow_serving_stub, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    addresses = {"http://127.0.0.1:8000/models/twitter": f"{server}/models/images"}
    addresses["http://127.0.0.1:8501"] = tensorflow_serving_stub
    names = {}
    for example in select_examples(page):
        if isinstance(example, list):
            assert main(example) == 0, example
        else:
            exec(re.sub("|".join(map(re.escape, addresses)), lambda match: addresses[match[0]], example), names)


def test_api_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["render_api_reference"](), "run make docs"


def test_links_resolve():
    for page in PAGES:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
            target = page.parent / (file or page.name)
            assert target.is_file(), (page.name, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                    page.name,
                    heading,
                )


STATEFUL_FUSION = """
import keras

@keras.saving.register_keras_serializable(package="tests")
class Stateful(keras.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.mix, self.norm = keras.layers.Dense(8), keras.layers.BatchNormalization()

    def call(self, text, audio, training=False):
        return self.norm(self.mix(keras.ops.concatenate([text, audio], axis=-1)), training=training)
"""


@pytest.mark.slow
def test_custom_layer_loads_without_its_code_and_rebuilds_with_it(make_tiny_config, synthetic_datasets, tmp_path):
    (tmp_path / "plugin.py").write_text(STATEFUL_FUSION)
    (tmp_path / "own.yaml").write_text(make_tiny_config("lg-bert", fusion="tests>Stateful", epochs=3).model_dump_json())
    command = [
        "train",
        "own.yaml",
        "--plugin",
        "plugin.py",
        "--data",
        synthetic_datasets["utterances"],
        "--out",
        "model",
    ]
    subprocess.run([sys.executable, "-m", "mabsa_tf", *command], cwd=tmp_path, check=True)

    model = mabsa_tf.load(tmp_path / "model")
    recorded = json.loads((tmp_path / "model" / "metrics.json").read_text())
    best = recorded["history"][recorded["best_epoch"] - 1]["dev"]["mae"]
    assert model.evaluate(synthetic_datasets["utterances"], "dev")["mae"] == pytest.approx(best, abs=1e-3)
    with pytest.raises(mabsa_tf.MabsaError, match="--plugin"):
        model.keras_model  # noqa: B018
    exec(STATEFUL_FUSION, {})
    batch = model.codec.encode("we saw")
    assert model.keras_model(dict(batch))["score"].numpy() == pytest.approx(
        model.get_engine().forward(batch)["score"].numpy(), abs=1e-4
    )
