"""Tiny encoders in the real file formats, synthetic data, and models trained on them once for all tests."""

import functools
import gc
import json
import os
import socket
import threading

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from safetensors.numpy import save_file
from synthetic_data import WORDS, generate_audio_utterances, generate_image_posts, write_splits

import mabsa_tf
from mabsa_tf.cli.main import main

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Each pytest worker has one core.
for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory, worker_id):
    """A directory that all pytest workers of this run share."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session", autouse=True)
def private_cache(shared_directory):
    os.environ["MABSA_TF_CACHE"] = str(shared_directory / "cache")


@pytest.fixture(scope="module", autouse=True)
def freeze_surviving_objects():
    """Otherwise the garbage collector rescans the graphs of all earlier tests during each trace."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    directory, random, width = tmp_path_factory.mktemp("tiny-bert"), np.random.default_rng(0), 48
    characters = [chr(code) for code in range(33, 127) if not chr(code).isupper()]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS, *characters, *(f"##{character}" for character in characters)]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": index, "content": token, **flags} for index, token in enumerate(tokens[:4])],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "vocab_size": len(vocabulary),
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "hidden_size": width,
        "intermediate_size": 64,
        "max_position_embeddings": 512,
    }
    tables = {"word": len(vocabulary), "position": 512, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": random.normal(0, 1 if name == "word" else 0.1, (rows, width))
        for name, rows in tables.items()
    }
    linear, norms = {"pooler.dense": (width, width)}, ["embeddings"]
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            linear[f"{layer}.attention.{part}"] = (width, width)
        linear |= {f"{layer}.intermediate.dense": (64, width), f"{layer}.output.dense": (width, 64)}
        norms += [f"{layer}.attention.output", f"{layer}.output"]
    for name, shape in linear.items():
        weights |= {f"{name}.weight": random.normal(0, 0.1, shape), f"{name}.bias": np.zeros(shape[0])}
    for name in norms:
        weights |= {f"{name}.LayerNorm.weight": np.ones(width), f"{name}.LayerNorm.bias": np.zeros(width)}
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    return directory


@pytest.fixture(scope="session")
def tiny_hub_encoder(tmp_path_factory):
    """A TensorFlow Hub image module: 2 x 2 regions of 8 channels."""
    import tensorflow as tf

    class Encoder(tf.Module):
        def __init__(self):
            self.kernel = tf.Variable(np.random.default_rng(0).normal(size=(3, 3, 3, 8)).astype(np.float32))

        @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3))])
        def __call__(self, images):
            return tf.nn.avg_pool2d(tf.nn.conv2d(images, self.kernel, 1, "SAME"), 16, 16, "VALID")

    directory = tmp_path_factory.mktemp("tiny-hub")
    tf.saved_model.save(Encoder(), str(directory))
    return directory


@pytest.fixture(scope="session")
def make_tiny_config(tiny_bert, tiny_hub_encoder):
    """Any preset at a tiny size."""

    def make_config(preset, **overrides):
        config = mabsa_tf.get_preset(preset)
        sizes = {"text_encoder": str(tiny_bert), "epochs": 1, "batch_size": 8, "precision": "float32"}
        sizes |= {"learning_rate": 5e-3, "encoder_learning_rate": 1e-3, "max_pieces": 32, "min_epoch_steps": 0}
        if config.task == "posts":
            sizes |= {"image_encoder": str(tiny_hub_encoder), "image_size": 32, "lstm_units": 16, "attention_heads": 2}
            sizes |= {"trained_layers": min(config.trained_layers, 1), "dropout": 0.0}
        else:
            sizes |= {"audio_units": 8, "fusion_units": 4}
        return config.replace(**sizes | overrides)

    return make_config


@pytest.fixture(scope="session")
def synthetic_datasets(tmp_path_factory):
    """For each task, a set whose label depends only on the image or the audio."""
    directories = {task: tmp_path_factory.mktemp(task) for task in ("posts", "utterances")}
    write_splits(directories["posts"], generate_image_posts)
    write_splits(directories["utterances"], generate_audio_utterances)
    return directories


@pytest.fixture(scope="session")
def get_trained_model(make_tiny_config, synthetic_datasets, shared_directory):
    """The loaded model of a preset, trained on first use. The papers' two train long enough to learn."""

    @functools.cache
    def get_model(preset):
        path = shared_directory / "models" / preset
        with FileLock(shared_directory / f"{preset}.lock"):
            if not path.exists():
                config = make_tiny_config(preset, epochs=20 if preset in ("chifn", "lg-bert") else 1, patience=20)
                mabsa_tf.train(config, data=synthetic_datasets[config.task], out=path)
        return mabsa_tf.load(path)

    return get_model


@pytest.fixture
def run_cli(get_trained_model, capsys, monkeypatch):
    """Run a command in this process, and get its exit code, stdout and stderr. A preset stands for its model."""

    def run(command, *arguments):
        with monkeypatch.context() as patch:
            if command in ("predict", "evaluate", "explain") and arguments and arguments[0] in mabsa_tf.list_presets():
                model = get_trained_model(arguments[0])
                arguments = (model.directory.path, *arguments[1:])
                patch.setattr(mabsa_tf, "load", lambda *_: model)
            capsys.readouterr()
            return main([command, *map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def server(get_trained_model):
    """The URL of a server with a model of each task."""
    import uvicorn

    from mabsa_tf.serving.app import make_app

    app = make_app({"images": get_trained_model("chifn"), "voice": get_trained_model("lg-bert")})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        uvicorn_server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=uvicorn_server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        uvicorn_server.should_exit = True
        thread.join()
