"""Built models used through plain Keras, on batches that need no codec."""

import gc
import weakref
import zipfile

import keras
import keras_nlp
import numpy as np
import pytest
import tensorflow as tf

import mabsa_tf
from mabsa_tf.backbones import ImageEncoder, KerasHubImageBackbone, load_backbones
from mabsa_tf.models import build_bundle, get_bundle
from mabsa_tf.models.optimizer import is_pretrained

random = np.random.default_rng(0)
MASK = np.array([[1, 1, 1, 1], [1, 1, 0, 0]], np.int32)
TEXT = {"piece_ids": random.integers(4, 30, (2, 4), np.int32), "piece_mask": MASK}
POSTS = TEXT | {
    "word_starts": np.arange(4, dtype=np.int32) * MASK,
    "word_mask": MASK,
    "pixels": random.integers(0, 256, (2, 32, 32, 3), np.uint8),
    "has_photo": np.array([1, 0], np.int32),
}
POST_LABELS = {
    "tag_logits": np.array([[0, 1, 7, 0], [12, 0, -1, -1]], np.int32),
    "boundary_logits": np.array([[0, 1, 3, 0], [4, 0, -1, -1]], np.int32),
    "polarity_logits": np.array([2, -1], np.int32),
}


@pytest.fixture(scope="module")
def chifn_config(make_tiny_config):
    overrides = {"encoder_dropout": 0, "media_dropout": 0, "word_layer": "dense", "parser": None}
    return make_tiny_config("chifn", predicts_polarity=True, l2=0.01, **overrides)


@pytest.fixture(scope="module")
def fitted_chifn(chifn_config):
    model = mabsa_tf.build_chifn(chifn_config)
    dataset = tf.data.Dataset.from_tensors((POSTS, POST_LABELS))
    early_stopping = keras.callbacks.EarlyStopping("val_joint_f1", patience=99)
    model.fit(
        dataset.repeat(10), validation_data=dataset, epochs=4, verbose=0, shuffle=False, callbacks=[early_stopping]
    )
    return model


def test_fit_logs_task_metrics(fitted_chifn):
    history = fitted_chifn.history.history
    assert history["loss"][-1] < history["loss"][0]
    for name in ("joint_f1", "post_accuracy", "post_macro_f1"):
        assert history[name][-1] == history[f"val_{name}"][-1] == 1
    assert fitted_chifn.evaluate(POSTS, POST_LABELS, verbose=0, return_dict=True)["joint_f1"] == 1


def test_loss_is_sum_of_cross_entropies_and_l2(fitted_chifn):
    kernels = [weight for weight in fitted_chifn.trainable_weights if weight.name == "kernel"]
    expected = 0.01 * sum(np.sum(np.square(kernel)) for kernel in kernels if "block_" not in kernel.path)
    for name, logits in fitted_chifn(POSTS).items():
        is_labelled = POST_LABELS[name] >= 0
        logits, labels = logits.numpy()[is_labelled], POST_LABELS[name][is_labelled]
        expected += np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(labels)), labels])
    assert fitted_chifn.evaluate(POSTS, POST_LABELS, verbose=0, return_dict=True)["loss"] == pytest.approx(
        expected, rel=1e-4
    )


def assert_training_continues_identically(model, loaded):
    assert [weight.path for weight in loaded.trainable_weights] == [weight.path for weight in model.trainable_weights]
    assert int(loaded.optimizer.iterations) == int(model.optimizer.iterations) > 0
    expected, actual = (
        one.fit(POSTS, POST_LABELS, epochs=2, shuffle=False, verbose=0).history for one in (model, loaded)
    )
    assert actual["loss"] == pytest.approx(expected["loss"], rel=1e-5)
    assert actual["joint_f1"] == expected["joint_f1"]
    for actual_weight, expected_weight in zip(loaded.weights, model.weights, strict=True):
        np.testing.assert_allclose(actual_weight, expected_weight, atol=1e-6)


def test_keras_round_trip_with_tensorflow_hub_encoder(fitted_chifn, tmp_path):
    fitted_chifn.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_training_continues_identically(fitted_chifn, loaded)
    assert get_bundle(loaded) is None
    assert b"bundle" not in zipfile.ZipFile(tmp_path / "model.keras").read("config.json")


@pytest.mark.slow
def test_keras_round_trip_keeps_keras_hub_encoder_frozen(chifn_config, tmp_path):
    backbones = load_backbones(chifn_config.replace(photos=False))
    resnet = keras_nlp.models.ResNetBackbone([64], [3], [64], [1], [1], "basic_block")
    backbones.image = KerasHubImageBackbone(ImageEncoder(resnet, 32, [0.01] * 3, [-1.0] * 3))
    bundle = build_bundle(chifn_config, backbones)
    model = bundle.compile(bundle.model)
    model.fit(POSTS, POST_LABELS, shuffle=False, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert {weight.trainable for weight in loaded.get_layer("regions").weights} == {False}
    assert_training_continues_identically(model, loaded)


def test_summary_names_modules_of_paper(fitted_chifn):
    lines = []
    fitted_chifn.summary(line_length=200, print_fn=lambda text, **_: lines.append(text))
    for name in ("textual_attention (AttentionBlock)", "fusion (GatedFusion)", "boundary (BoundaryModule)"):
        assert name in "".join(lines)


def test_keras_accuracy_ignores_padding(make_tiny_config):
    model = mabsa_tf.build_model(make_tiny_config("bert-linear"))
    inputs = {name: POSTS[name] for name in model.input}
    labels = np.where(MASK, np.argmax(model(inputs)["tag_logits"], axis=-1), -1)
    labels[0, 0] = (labels[0, 0] + 1) % 13
    model.compile(loss=model.loss, metrics=["accuracy"])
    assert model.evaluate(inputs, {"tag_logits": labels}, verbose=0, return_dict=True)["accuracy"] == pytest.approx(
        5 / 6
    )


def test_mixed_precision_outputs_are_float32_and_masked(chifn_config):
    logits = mabsa_tf.build_model(chifn_config.replace(precision="mixed_bfloat16"))(POSTS)["tag_logits"]
    assert logits.dtype == tf.float32
    np.testing.assert_array_equal(logits._keras_mask, MASK.astype(bool))
    assert keras.config.dtype_policy().name == "float32"


def test_cache_features_returns_trainable_part(chifn_config):
    model = mabsa_tf.build_model(chifn_config, cache_features=True)
    bundle = get_bundle(model)
    assert model is bundle.trainable_model
    assert get_bundle(bundle.model) is bundle
    assert model.compiled
    features = {
        submodel.model.name: submodel.model({name: POSTS[name] for name in submodel.model.input})
        for submodel in bundle.frozen_submodels
    }
    assert features.keys() == {"piece_states", "regions"}
    outputs = model({name: tf.convert_to_tensor((POSTS | features)[name]) for name in model.input})
    np.testing.assert_allclose(outputs["tag_logits"], bundle.model(POSTS)["tag_logits"], atol=1e-6)


def test_bundle_is_freed_with_its_model(make_tiny_config):
    reference = weakref.ref(get_bundle(mabsa_tf.build_model(make_tiny_config("bert-text"))))
    gc.collect()
    assert reference() is None


def test_scheduled_compile_has_no_metrics(make_tiny_config):
    bundle = get_bundle(mabsa_tf.build_model(make_tiny_config("bert-text")))
    model = bundle.compile(bundle.model, steps=10)
    assert model.evaluate(TEXT, {"score": np.zeros(2)}, verbose=0, return_dict=True).keys() == {"loss"}


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("chifn-fast", {"boundary_logits": (5,), "tag_logits": (17,)}),
        ("chifn-plus", {"tag_logits": (17,)}),
        ("bert-crf", {"chain_logits": (17, 17)}),
    ],
)
def test_labels_set_number_of_tags(preset, expected, make_tiny_config):
    config = make_tiny_config(preset, labels=["joy", "anger", "fear", "calm"], photos=False, predicts_polarity=True)
    shapes = {name: tensor.shape for name, tensor in mabsa_tf.build_model(config).output.items()}
    assert shapes == {name: (None, None, *shape) for name, shape in expected.items()} | {"polarity_logits": (None, 4)}


@pytest.mark.slow
def test_utterance_classifier_fits_under_xla(make_tiny_config):
    model = mabsa_tf.build_lg_bert(
        make_tiny_config(
            "lg-bert", labels=["joy", "anger", "fear", "calm"], xla=True, audio=None, trained_layers=1, dropout=0
        )
    )
    assert {name: tensor.shape for name, tensor in model.output.items()} == {"polarity_logits": (None, 4)}
    history = model.fit(TEXT, {"polarity_logits": np.array([3, 1])}, epochs=8, verbose=0).history
    assert model.jit_compile
    assert history["accuracy"][-1] == history["macro_f1"][-1] == 1
    new_layers = {
        weight.path.split("/")[1] for weight in model.get_layer("block_1").weights if not is_pretrained(weight)
    }
    assert new_layers == {"channel"}
    assert not any(map(is_pretrained, model.get_layer("text_attention").weights))


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("chifn", {"tagger": "crf"}, "boundary_guidance"),
        ("chifn", {"word_layer": None}, "word_layer"),
        ("chifn-plus", {"photo_keys": "last"}, "only with an LSTM"),
        ("cm-bert", {"fusion": "mine>Fusion"}, "keep one"),
        ("mult", {"attention_heads": 3}, "divide"),
        ("bert-linear", {"attention_heads": 5}, "`attention_heads` must divide .* 48. Received: 5"),
        ("lg-bert", {"heads": [5]}, "`heads` must divide .* 48"),
        ("lg-bert", {"max_pieces": 1024}, "limit of 512 tokens. Received: 1024"),
        ("lg-bert", {"fusion": "mine>Unregistered"}, "No layer is registered as 'mine>Unregistered'"),
    ],
)
def test_invalid_settings_are_named(preset, overrides, message, make_tiny_config):
    with pytest.raises(mabsa_tf.MabsaError, match=message):
        mabsa_tf.build_model(make_tiny_config(preset, **overrides))


def test_builder_rejects_config_of_other_model():
    with pytest.raises(mabsa_tf.MabsaError, match="must be a ChifnConfig"):
        mabsa_tf.build_chifn(mabsa_tf.get_preset("lg-bert"))
