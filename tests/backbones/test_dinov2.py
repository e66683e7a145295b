"""A tiny DINOv2 checkpoint, compared with the equations of Transformers' Dinov2Model in NumPy."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import ndtr, softmax

import mabsa_tf
from mabsa_tf.backbones import Backbones, load_backbones
from mabsa_tf.models import build_bundle

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
BLOCK = "encoder.layer.0"
# PyTorch's bicubic kernel midway between two samples is (-3, 19, 19, -3) / 32, and it repeats the edge sample.
RESIZE_4_TO_2 = np.array([[16, 19, -3, 0], [0, -3, 19, 16]]) / 32


@pytest.fixture
def tensors(tmp_path):
    shapes = {
        "embeddings.cls_token": (1, 1, 8),
        "embeddings.mask_token": (1, 8),
        "embeddings.position_embeddings": (1, 17, 8),
        f"{BLOCK}.layer_scale1.lambda1": (8,),
        f"{BLOCK}.layer_scale2.lambda1": (8,),
    }
    kernels = {
        "embeddings.patch_embeddings.projection": (8, 3, 16, 16),
        f"{BLOCK}.mlp.fc1": (16, 8),
        f"{BLOCK}.mlp.fc2": (8, 16),
    }
    kernels |= {
        f"{BLOCK}.attention.{name}": (8, 8)
        for name in ("attention.query", "attention.key", "attention.value", "output.dense")
    }
    kernels |= dict.fromkeys(("layernorm", f"{BLOCK}.norm1", f"{BLOCK}.norm2"), (8,))
    for name, shape in kernels.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    tensors = {
        name: random.normal(0, 0.03 if len(shape) == 4 else 0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    checkpoint_config = {
        "model_type": "dinov2",
        "image_size": 64,
        "patch_size": 16,
        "hidden_size": 8,
        "mlp_ratio": 2,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "layerscale_value": 1.0,
        "use_swiglu_ffn": False,
        "hidden_dropout_prob": 0.0,
        "drop_path_rate": 0.0,
    }
    save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(checkpoint_config))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [*MEAN], "image_std": [*STD]}))
    return tensors


def apply_dinov2(tensors, pixels):
    def apply_dense(name, x):
        return x @ tensors[f"{name}.weight"].reshape(-1, x.shape[-1]).T + tensors[f"{name}.bias"]

    def apply_layer_norm(name, x):
        normalized = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return normalized * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    patches = ((pixels / 255 - MEAN) / STD).reshape(2, 16, 2, 16, 3).transpose(0, 2, 4, 1, 3).reshape(4, -1)
    positions = tensors["embeddings.position_embeddings"][0]
    x = (
        apply_dense("embeddings.patch_embeddings.projection", patches)
        + np.kron(RESIZE_4_TO_2, RESIZE_4_TO_2) @ positions[1:]
    )
    x = np.vstack([tensors["embeddings.cls_token"][0] + positions[0], x])
    query, key, value = (
        apply_dense(f"{BLOCK}.attention.attention.{name}", apply_layer_norm(f"{BLOCK}.norm1", x))
        for name in ("query", "key", "value")
    )
    attended = apply_dense(f"{BLOCK}.attention.output.dense", softmax(query @ key.T / 8**0.5, axis=1) @ value)
    x += tensors[f"{BLOCK}.layer_scale1.lambda1"] * attended
    hidden = apply_dense(f"{BLOCK}.mlp.fc1", apply_layer_norm(f"{BLOCK}.norm2", x))
    x += tensors[f"{BLOCK}.layer_scale2.lambda1"] * apply_dense(f"{BLOCK}.mlp.fc2", hidden * ndtr(hidden))
    return apply_layer_norm("layernorm", x)


def test_dinov2_matches_reference_and_is_rebuilt_from_its_config(tensors, make_tiny_config, tmp_path):
    config = make_tiny_config("chifn-plus", image_encoder=str(tmp_path))
    bundle = build_bundle(config, load_backbones(config))
    backbones = Backbones.from_config(json.loads(json.dumps(bundle.backbones.get_config())), tmp_path)
    backbones.weights = {key: variable.numpy() for key, variable in bundle.weights.items()}
    assert build_bundle(config, backbones).weights.keys() == bundle.weights.keys()
    pixels = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    regions = backbones.image.encoder(pixels, np.ones(1, np.int32))
    np.testing.assert_allclose(regions[0], apply_dinov2(tensors, pixels[0]), atol=1e-4)


def test_image_size_must_be_multiple_of_patch_size(tensors, make_tiny_config, tmp_path):
    with pytest.raises(mabsa_tf.MabsaError, match=r"multiple of the patch size 16\. Received: 40"):
        load_backbones(make_tiny_config("chifn", image_encoder=str(tmp_path), image_size=40))
