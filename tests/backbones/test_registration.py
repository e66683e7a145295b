"""A text backbone that is added from outside the package."""

import json
import shutil
from dataclasses import dataclass

import keras
import numpy as np
import pytest
from fastapi.testclient import TestClient
from safetensors.numpy import save_file
from synthetic_data import write_json_lines

import mabsa_tf
from mabsa_tf.backbones import TextBackbone, register_backbone
from mabsa_tf.backbones.base import TEXT_BACKBONES
from mabsa_tf.layers import MaskedMean
from mabsa_tf.models.optimizer import is_pretrained
from mabsa_tf.serving.app import make_app


class MeanMixerBlock(keras.Layer):
    """Adds a projection of the sequence's mean to every token."""

    def build(self, states_shape):
        self.pooling = MaskedMean(dtype=self.dtype_policy)
        self.kernel = self.add_weight((states_shape[-1],) * 2, name="kernel")

    def call(self, states, padding_mask):
        return states + keras.ops.matmul(self.pooling(states, padding_mask), self.kernel)[:, None]


@dataclass(frozen=True)
class MeanMixerBackbone(TextBackbone):
    model_types = ("mean-mixer",)

    vocabulary_size: int

    @classmethod
    def from_checkpoint_config(cls, checkpoint_config):
        return cls(8, checkpoint_config["depth"], 1, 512, checkpoint_config["vocab_size"])

    def convert_weights(self, tensors):
        kernels = {f"block_{index}/kernel": kernel for index, kernel in enumerate(tensors["kernels"])}
        return kernels | {"embedding/embeddings": tensors["table"]}

    def make_embedding(self, **kwargs):
        return keras.layers.Embedding(self.vocabulary_size, self.hidden_dim, **kwargs)

    def make_block(self, index, dropout, **kwargs):
        return MeanMixerBlock(**kwargs)


@pytest.fixture
def tensors(tiny_bert, tmp_path):
    """Register the backbone, write its checkpoint to `tmp_path`, and return the checkpoint's tensors."""
    random, vocabulary_size = (
        np.random.default_rng(0),
        json.loads((tiny_bert / "config.json").read_text())["vocab_size"],
    )
    tensors = {"table": random.normal(size=(vocabulary_size, 8)), "kernels": random.normal(0, 0.5, (2, 8, 8))}
    save_file(tensors, tmp_path / "model.safetensors")
    shutil.copy(tiny_bert / "tokenizer.json", tmp_path)
    checkpoint_config = {"model_type": "mean-mixer", "depth": 2, "vocab_size": vocabulary_size}
    (tmp_path / "config.json").write_text(json.dumps(checkpoint_config))
    register_backbone(MeanMixerBackbone)
    yield tensors
    del TEXT_BACKBONES["mean-mixer"]


def test_registered_backbone_trains_saves_reloads_and_serves(tensors, make_tiny_config, tmp_path):
    config = make_tiny_config("bert-text", text_encoder=str(tmp_path), trained_layers=1, epochs=3, learning_rate=0.05)
    (tmp_path / "data").mkdir()
    for split, count in (("train", 40), ("dev", 2)):
        rows = [{"text": "good", "label": 2.5}, {"text": "bad", "label": -2.5}] * count
        write_json_lines(tmp_path / "data" / f"{split}.jsonl", rows)
    mabsa_tf.train(config, tmp_path / "data", out=tmp_path / "model")
    (tmp_path / "model.safetensors").unlink()

    model = mabsa_tf.load(tmp_path / "model")
    scores = [result.score for result in model.predict(["good", "bad"])]
    assert scores == pytest.approx([2.5, -2.5], abs=1)

    weights = {weight.path: weight for weight in model.keras_model.weights}
    pretrained_paths = {path for path, weight in weights.items() if is_pretrained(weight)}
    assert pretrained_paths == {"embedding/embeddings", "block_0/kernel", "block_1/kernel"}
    np.testing.assert_allclose(weights["block_0/kernel"], tensors["kernels"][0], rtol=1e-6)
    # Thirty Adam steps at the encoder's learning rate of 0.001.
    assert 1e-3 < np.abs(weights["block_1/kernel"] - tensors["kernels"][1]).max() < 0.03
    outputs = model.keras_model(dict(model.codec.encode(["good", "bad"])))
    np.testing.assert_allclose(np.clip(outputs["score"], -3, 3), scores, atol=1e-3)

    with TestClient(make_app({"mixer": model}), base_url="http://localhost") as client:
        response = client.post("/models/mixer/predict", json={"inputs": [{"text": "good"}, {"text": "bad"}]})
    assert [result["score"] for result in response.json()["results"]] == pytest.approx(scores, abs=1e-3)


def test_lg_bert_layers_require_support_from_backbone(tensors, make_tiny_config, tmp_path):
    with pytest.raises(mabsa_tf.MabsaError, match="must be null for a text encoder of type 'mean-mixer'"):
        mabsa_tf.build_model(make_tiny_config("lg-bert", text_encoder=str(tmp_path)))


def test_register_backbone_rejects_other_classes():
    with pytest.raises(mabsa_tf.MabsaError, match="must subclass TextBackbone or ImageBackbone"):
        register_backbone(MeanMixerBlock)
