"""Registered models and users' own Keras models, through a SavedModel and ONNX."""

from contextlib import nullcontext
from types import SimpleNamespace

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import mabsa_tf
from mabsa_tf import layers, models
from mabsa_tf.configs import LgBertConfig
from mabsa_tf.configs.presets import CONFIG_CLASSES
from mabsa_tf.saving.onnx_export import export_directory_onnx, quantize
from mabsa_tf.saving.saved_model import export_keras_model, export_saved_model, restore_bundle

MASK = np.array([[1, 1, 1], [1, 1, 0]], np.int32)
BATCH = {"piece_ids": np.array([[5, 6, 7], [8, 9, 0]], np.int32), "piece_mask": MASK, "word_mask": MASK}
SPECS = {name: tf.TensorSpec((None, None), tf.int32) for name in BATCH}


def make_directory_stub(path, config=None, backbones_config=None):
    manifest = {"encoders": backbones_config}
    return SimpleNamespace(path=path, saved_model=path, manifest=manifest, config=config, reading=nullcontext)


def run_saved_model(path, batch):
    saved_model = tf.saved_model.load(str(path))
    return saved_model.signatures["serving_default"](**batch)


def run_onnx(path, batch):
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {tensor.name: batch[tensor.name] for tensor in session.get_inputs()})
    return {tensor.name: output for tensor, output in zip(session.get_outputs(), outputs, strict=True)}


class GestureConfig(LgBertConfig):
    model: str = "gesture"


def build_gesture_outputs(config, builder):
    """LG-BERT with one more input and one more output. No layer has a name."""
    gestures = keras.Sequential([keras.layers.Dense(4)])(builder.get_input("gestures", (3,), "float32"))
    features = keras.layers.Concatenate()([models.build_lg_bert_features(config, builder), gestures])
    sarcasm = models.Output(keras.layers.Dense(2)(features), models.LabelledCrossEntropy())
    return models.build_utterance_heads(config, features) | {"sarcasm_logits": sarcasm}


def test_registered_model_with_new_input_and_output_is_restored(make_tiny_config, tmp_path, request):
    models.register_model(GestureConfig, build_gesture_outputs)
    request.addfinalizer(lambda: CONFIG_CLASSES.pop("gesture"))
    config = GestureConfig.from_settings(make_tiny_config("bert-text").model_dump() | {"model": "gesture"})
    batch = {"piece_ids": BATCH["piece_ids"], "piece_mask": MASK, "gestures": np.eye(2, 3, dtype=np.float32)}
    model = mabsa_tf.build_model(config)
    labels = {"score": np.array([2.0, -2.0]), "sarcasm_logits": np.array([0, 1])}
    history = model.fit(batch, labels, epochs=20, verbose=0).history
    assert history["sarcasm_logits_loss"][-1] < history["sarcasm_logits_loss"][0] / 2
    assert history["mae"][-1] < history["mae"][0]

    bundle = models.get_bundle(model)
    export_saved_model(bundle, tmp_path)
    restored = restore_bundle(make_directory_stub(tmp_path, config, bundle.backbones.get_config()))
    assert models.get_bundle(restored.model) is restored
    for outputs in (restored.model(batch), run_saved_model(tmp_path, batch)):
        for name, expected in model(batch).items():
            np.testing.assert_allclose(outputs[name], expected, atol=1e-5)


def make_custom_tagger(as_dicts=True, dtype="float32"):
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in ("word_mask", "piece_ids")}
    states = keras.layers.Embedding(10, 8, "random_normal")(inputs["piece_ids"])
    states = layers.BiLSTM(4)(keras.layers.Dropout(0.5)(states), inputs["word_mask"])
    logits = keras.layers.Dense(13, name="tag_logits", dtype=dtype)(states)
    return keras.Model(inputs, {"tag_logits": logits}) if as_dicts else keras.Model(list(inputs.values()), logits)


def test_custom_model_is_exported_and_quantized(tmp_path):
    model, directory = make_custom_tagger(), make_directory_stub(tmp_path / "saved_model")
    expected = model({name: BATCH[name] for name in model.input})["tag_logits"]
    export_keras_model(model, directory.saved_model, SPECS)
    np.testing.assert_allclose(run_saved_model(directory.saved_model, BATCH)["tag_logits"], expected, atol=1e-6)
    with pytest.raises(mabsa_tf.MabsaError, match="custom Keras model"):
        restore_bundle(directory)

    targets = export_directory_onnx(directory, tmp_path / "float32.onnx")
    np.testing.assert_allclose(run_onnx(tmp_path / "float32.onnx", BATCH)["tag_logits"], expected, atol=1e-5)
    quantize(tmp_path / "float32.onnx", tmp_path / "int8.onnx", [BATCH], False, True, targets)
    error = np.abs(run_onnx(tmp_path / "int8.onnx", BATCH)["tag_logits"] - expected).max()
    assert 1e-6 < error < 0.05 * np.abs(expected).max()


def test_list_inputs_and_bfloat16_output_get_standard_signature(tmp_path):
    model = make_custom_tagger(as_dicts=False, dtype="mixed_bfloat16")
    export_keras_model(model, tmp_path, SPECS)
    output = run_saved_model(tmp_path, BATCH)["tag_logits"]
    assert output.dtype == tf.float32
    np.testing.assert_allclose(output, tf.cast(model([MASK, BATCH["piece_ids"]]), tf.float32), atol=1e-3)


def test_unknown_input_is_named(tmp_path):
    with pytest.raises(mabsa_tf.MabsaError, match=r"Received: \['word_mask'\]"):
        export_keras_model(make_custom_tagger(), tmp_path, {"piece_ids": SPECS["piece_ids"]})


def test_operation_without_onnx_form_is_reported(tmp_path):
    token_ids = keras.Input((None,), dtype="int32", name="piece_ids")
    score = keras.layers.Lambda(lambda ids: tf.math.digamma(tf.cast(ids[:, 0], tf.float32)), name="score")(token_ids)
    export_keras_model(keras.Model(token_ids, score), tmp_path, SPECS)
    with pytest.raises(mabsa_tf.MabsaError, match="cannot be converted to ONNX"):
        export_directory_onnx(make_directory_stub(tmp_path), tmp_path / "model.onnx")
