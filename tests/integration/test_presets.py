"""The harness that every preset joins, at a tiny size."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from synthetic_data import read_json_lines

import mabsa_tf
from mabsa_tf.models import get_bundle
from mabsa_tf.saving.onnx_export import export_onnx

# Together these have every layer and output head, so only they go through `train`, the SavedModel and ONNX.
TRAINED_PRESETS = ["chifn", "chifn-plus", "chifn-literal", "bert-crf", "lg-bert", "cm-bert", "lmf", "mult"]
BASE_PRESETS = {"posts": "chifn", "utterances": "lg-bert"}
MEDIA_FIELDS = {"posts": "image", "utterances": "audio"}
# With one key, attention weights are constant, which is why the default departs from the paper.
WEIGHTS_WITHOUT_GRADIENT = {
    "chifn-literal": {f"textual_attention/attention/{name}" for name in ("query/kernel", "query/bias", "key/kernel")}
}

pytestmark = pytest.mark.filterwarnings("ignore:You are using a softmax over axis")  # for a single key
each_preset = pytest.mark.parametrize("preset", mabsa_tf.list_presets())
each_trained_preset = pytest.mark.parametrize("preset", TRAINED_PRESETS)


class TrainingResult(NamedTuple):
    path: Path
    metrics: dict
    model: mabsa_tf.Model


@pytest.fixture(scope="module")
def train_preset(make_tiny_config, synthetic_datasets, tmp_path_factory):
    @functools.cache
    def train(preset):
        config, path = make_tiny_config(preset), tmp_path_factory.mktemp("presets") / preset
        metrics = mabsa_tf.train(config, synthetic_datasets[config.task], out=path)
        return TrainingResult(path, metrics, mabsa_tf.load(path, "reference"))

    return train


@pytest.fixture(scope="module")
def build_preset(make_tiny_config, train_preset):
    """Build a preset's Keras model. Returns it with its task's base codec, which has every input and label."""

    @functools.cache
    def build(preset):
        config = make_tiny_config(preset)
        codec = train_preset(BASE_PRESETS[config.task]).model.codec
        if preset in TRAINED_PRESETS:
            return train_preset(preset).model.keras_model, codec
        if config.task == "utterances" and config.audio:
            config = config.replace(audio=codec.config.audio, audio_width=codec.config.audio_width)
        return mabsa_tf.build_model(config), codec

    return build


@pytest.fixture(scope="module")
def get_dev_batch(train_preset, synthetic_datasets):
    @functools.cache
    def get_batch(task):
        codec = train_preset(BASE_PRESETS[task]).model.codec
        return next(iter(mabsa_tf.make_dataset(codec, synthetic_datasets[task], "dev")))

    return get_batch


def make_rows(task, synthetic_datasets):
    """Rows of different lengths: two with an image or audio, and one without."""
    directory, field = synthetic_datasets[task], MEDIA_FIELDS[task]
    first, second = (directory / row[field] for row in read_json_lines(directory / "test.jsonl")[:2])
    return [
        {"text": "we saw paris", field: first},
        {"text": "paris"},
        {"text": "we saw the lakers at wembley again today " * 3, field: second},
    ]


def call_model(keras_model, batch):
    return keras_model({name: tf.convert_to_tensor(batch[name]) for name in keras_model.input}, training=False)


@each_preset
def test_every_trainable_weight_has_gradient(preset, build_preset, get_dev_batch):
    keras_model, codec = build_preset(preset)
    inputs, labels = get_dev_batch(codec.config.task)
    with tf.GradientTape() as tape:
        # Unequal row weights, so that L1's signs cannot cancel; and no L2 term, which reaches every kernel.
        loss = sum(
            tf.range(1.0, 9.0) ** 2 * output
            if name == "score"
            else keras_model.loss[name](labels.get(name, labels["tag_logits"]), output)
            for name, output in call_model(keras_model, inputs).items()
        )
    gradients = tape.gradient(loss, keras_model.trainable_weights)
    expected = WEIGHTS_WITHOUT_GRADIENT.get(preset, set())
    tolerances = dict.fromkeys(expected, 1e-6)  # on some processors, a softmax over one key is 1 only within rounding
    actual = {
        weight.path
        for weight, gradient in zip(keras_model.trainable_weights, gradients, strict=True)
        if gradient is None or np.abs(tf.convert_to_tensor(gradient)).max() <= tolerances.get(weight.path, 0)
    }
    assert actual == expected


@each_preset
def test_outputs_do_not_depend_on_padding(preset, build_preset, synthetic_datasets):
    keras_model, codec = build_preset(preset)
    rows = make_rows(codec.config.task, synthetic_datasets)
    batch_outputs = call_model(keras_model, codec.encode(rows))
    for index, row in enumerate(rows):
        for name, output in call_model(keras_model, codec.encode([row])).items():
            unpadded = batch_outputs[name][(index, *map(slice, output.shape[1:]))]
            np.testing.assert_allclose(output[0], unpadded, atol=1e-4)


def test_trained_presets_cover_every_layer_class(build_preset):
    def get_layer_classes(presets):
        return {type(layer) for preset in presets for layer in build_preset(preset)[0]._flatten_layers()}

    assert get_layer_classes(TRAINED_PRESETS) == get_layer_classes(mabsa_tf.list_presets())


@each_trained_preset
def test_saved_model_reproduces_training_metrics(preset, train_preset, synthetic_datasets):
    _, metrics, model = train_preset(preset)
    evaluated = model.evaluate(synthetic_datasets[model.config.task])
    expected = {name: value for name, value in metrics["test"].items() if isinstance(value, int | float)}
    assert np.isfinite(metrics["history"][-1]["loss"])
    assert expected.keys() & {"joint_f1", "mae"}
    assert {name: evaluated[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert evaluated["media_share"] == (preset != "bert-crf")


@each_trained_preset
def test_saved_model_and_onnx_match_keras(preset, train_preset, synthetic_datasets, tmp_path):
    path, _, model = train_preset(preset)
    batch = dict(model.codec.encode(make_rows(model.config.task, synthetic_datasets)))
    saved_model = tf.saved_model.load(str(path / "saved_model"))
    saved_model_outputs = saved_model.signatures["serving_default"](**batch)
    export_onnx(get_bundle(model.keras_model), tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {tensor.name: batch[tensor.name] for tensor in session.get_inputs()}
    for name, expected in call_model(model.keras_model, batch).items():
        np.testing.assert_allclose(saved_model_outputs[name], expected, atol=1e-4)
        np.testing.assert_allclose(session.run([name], feed)[0], expected, atol=1e-4)
