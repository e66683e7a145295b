"""Converted encoders compared with the outputs of the PyTorch originals (experiments/reference_outputs.py)."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest

import mabsa_tf
from mabsa_tf.backbones import KerasHubImageBackbone, load_backbones
from mabsa_tf.models import Output
from mabsa_tf.models.bundle import build_functional_models

REFERENCE = json.loads(Path(__file__).with_name("reference_outputs.json").read_text())


def build_text_states(config, builder):
    return {"states": Output(builder.encode_text(), keras.losses.MeanSquaredError())}


@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "sentence-transformers/all-MiniLM-L6-v2",
        pytest.param("FacebookAI/roberta-base", marks=pytest.mark.slow),
        pytest.param("FacebookAI/roberta-large", marks=pytest.mark.slow),
    ],
)
def test_text_encoder_matches_original(name):
    config = mabsa_tf.get_preset("bert-text", text_encoder=name, trained_layers=3, precision="float32")
    token_ids = np.array([REFERENCE[name]["ids"]], np.int32)
    batch = {"piece_ids": token_ids, "piece_mask": np.ones_like(token_ids)}
    bundle = build_functional_models(build_text_states, config, load_backbones(config))
    np.testing.assert_allclose(bundle.model(batch)["states"][0, :, ::96], REFERENCE[name]["states"], atol=2e-4)
    assert re.fullmatch("[0-9a-f]{40}", bundle.backbones.get_config()["revisions"]["text_encoder"])


@pytest.mark.parametrize("name", ["timm/vgg16.tv_in1k", "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_deserialized_image_encoder_matches_original(name, tmp_path):
    row, column, channel = np.mgrid[:224, :224, :3]
    pixels = np.stack([(row * (channel + 1) + column * column // 40) % 256] * 2).astype(np.uint8)
    loaded = KerasHubImageBackbone.load(name, 224)
    encoder = KerasHubImageBackbone.from_config(json.loads(json.dumps(loaded.get_config())), tmp_path).encoder
    encoder.set_weights(loaded.encoder.get_weights())
    without_image, regions = np.asarray(encoder(pixels, np.array([0, 1])))
    expected = REFERENCE[name]
    np.testing.assert_allclose(regions.sum(axis=1), expected["region_sums"], rtol=1e-3)
    np.testing.assert_allclose(regions.sum(axis=0)[::8], expected["channel_sums"], rtol=1e-3, atol=1e-3)
    assert not without_image.any()
    assert not np.any(encoder(pixels, np.array([0, 0])))
