"""Variants of BERT and RoBERTa checkpoints."""

import json

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import mabsa_tf
from mabsa_tf.backbones import load_backbones


@pytest.fixture
def tensors(tiny_bert):
    return load_file(tiny_bert / "model.safetensors")


@pytest.fixture
def write_checkpoint(tiny_bert, make_tiny_config, tmp_path):
    """Write a variant of the tiny BERT, and return a config that names it."""

    def write(tensors, **overrides):
        checkpoint_config = json.loads((tiny_bert / "config.json").read_text()) | overrides
        (tmp_path / "config.json").write_text(json.dumps(checkpoint_config))
        save_file(tensors, tmp_path / "model.safetensors")
        return make_tiny_config("bert-text", text_encoder=str(tmp_path))

    return write


@pytest.mark.parametrize("prefix", ["", "roberta."])
def test_roberta_adds_token_type_and_offsets_positions_without_pooler(prefix, tensors, write_checkpoint):
    renamed = {prefix + name: tensor for name, tensor in tensors.items() if "pooler" not in name}
    model = mabsa_tf.build_model(write_checkpoint(renamed, model_type="roberta", pad_token_id=1, layer_norm_eps=1e-5))
    words, positions, token_types = (
        tensors[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    summed = words[[5, 9, 7]] + positions[2:5] + token_types[0]
    expected = (summed - summed.mean(1, keepdims=True)) / np.sqrt(summed.var(1, keepdims=True) + 1e-5)
    embedding = model.get_layer("embedding")
    np.testing.assert_allclose(embedding(np.array([[5, 9, 7]]))[0], expected, atol=1e-5)
    assert embedding.max_sequence_length == 510


def test_bfloat16_checkpoint_with_gamma_and_beta(tensors, write_checkpoint):
    tensors["encoder.layer.1.output.LayerNorm.weight"][:] = 1.5
    renamed = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.astype(
            ml_dtypes.bfloat16
        )
        for name, tensor in tensors.items()
    }
    weights = load_backbones(write_checkpoint(renamed)).weights
    np.testing.assert_array_equal(weights["block_1/output_norm/gamma"], np.full(48, 1.5, np.float32), strict=True)
    expected = tensors["encoder.layer.0.intermediate.dense.weight"].T
    np.testing.assert_allclose(weights["block_0/expand/kernel"], expected, rtol=2**-8)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"position_embedding_type": "relative_key"}, "`position_embedding_type` must be 'absolute'.*relative_key"),
        ({"hidden_act": "relu"}, "`hidden_act` must be 'gelu'"),
        ({"is_decoder": True}, "`is_decoder` must be False"),
        ({"model_type": "t5"}, "No text backbone is registered as 't5', only bert, roberta"),
        ({"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
        ({"intermediate_size": 32}, r"expand/kernel must have shape \(48, 32\)"),
    ],
)
def test_unsupported_or_inconsistent_checkpoint_is_rejected(overrides, message, tensors, write_checkpoint):
    with pytest.raises(mabsa_tf.MabsaError, match=message):
        mabsa_tf.build_model(write_checkpoint(tensors, **overrides))


def test_truncated_or_missing_weights_file_is_named(tensors, write_checkpoint, tmp_path):
    config, path = write_checkpoint(tensors), tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(mabsa_tf.MabsaError, match=f"Cannot load `text_encoder` '{tmp_path}'"):
        load_backbones(config)
    path.unlink()
    with pytest.raises(mabsa_tf.MabsaError, match=r"has no model\.safetensors"):
        load_backbones(config)
