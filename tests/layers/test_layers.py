"""Each layer compared with its equation in NumPy."""

import itertools
import math
import statistics

import keras
import numpy as np
import pytest

from mabsa_tf import layers
from mabsa_tf.models.losses import ChainCrossEntropy

random = np.random.default_rng(0)
X, Y = random.normal(size=(2, 2, 5, 12)).astype(np.float32)
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], np.int32)


def run_layer(layer, *inputs):
    """Return the layer's output with random weights, and those weights by path. Also check its serialization."""
    layer(*inputs)
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    copy(*inputs)
    copy.set_weights(layer.get_weights())
    frozen = type(layer).from_config(layer.get_config() | {"trainable": False})
    frozen(*inputs)
    assert not any(weight.trainable for weight in frozen.weights)
    output = keras.tree.map_structure(np.asarray, layer(*inputs))
    keras.tree.map_structure(assert_close, output, copy(*inputs))
    return output, {weight.path.partition("/")[2]: weight.numpy() for weight in layer.weights}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def apply_dense(weights, name, x):
    return x @ weights[f"{name}/kernel"] + weights.get(f"{name}/bias", 0)


def apply_layer_norm(weights, name, x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weights[
        f"{name}/gamma"
    ] + weights[f"{name}/beta"]


def apply_attention(weights, queries, keys, num_heads):
    q, k, v = (
        np.split(apply_dense(weights, f"attention/{name}", x), num_heads, -1)
        for name, x in (("query", queries), ("key", keys), ("value", keys))
    )
    head_outputs = [softmax(q[h] @ k[h].T / np.sqrt(q[h].shape[-1])) @ v[h] for h in range(num_heads)]
    return apply_dense(weights, "attention/merge", np.concatenate(head_outputs, -1))


def apply_lstm(weights, name, steps):
    kernel, recurrent, bias = (weights[f"{name}/lstm_cell/{part}"] for part in ("kernel", "recurrent_kernel", "bias"))
    hidden = cell = np.zeros(len(recurrent))
    states = []
    for step in steps:
        input_gate, forget_gate, candidate, output_gate = np.split(step @ kernel + hidden @ recurrent + bias, 4)
        cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(candidate)
        hidden = sigmoid(output_gate) * np.tanh(cell)
        states.append(hidden)
    return np.array(states)


def apply_bilstm(weights, steps, prefix=""):
    return np.hstack(
        [apply_lstm(weights, f"{prefix}forwards", steps), apply_lstm(weights, f"{prefix}backwards", steps[::-1])[::-1]]
    )


def apply_gate_channel(weights, x, prefix=""):
    memory_gate, update_gate = (
        sigmoid(apply_dense(weights, f"{prefix}memory", x)),
        sigmoid(apply_dense(weights, f"{prefix}update", x)),
    )
    return np.tanh(x * memory_gate + apply_dense(weights, f"{prefix}memory", x)) * update_gate + x * (1 - update_gate)


def test_word_pooling_takes_first_tokens():
    output, _ = run_layer(
        layers.WordPooling(), X, np.array([[1, 2, 4], [1, 2, 0]], np.int32), np.array([[1, 1, 1], [1, 1, 0]])
    )
    assert_close(output, [X[0, [1, 2, 4]], [X[1, 1], X[1, 2], np.zeros(12)]])


def test_last_step_and_masked_mean():
    assert_close(run_layer(layers.LastStep(), X, MASK)[0], [X[0, 4], X[1, 2]])
    assert_close(run_layer(layers.MaskedMean(), X, MASK)[0], [X[0].mean(0), X[1, :3].mean(0)])
    for layer in (layers.LastStep(), layers.MaskedMean()):
        assert_close(layer(X, 0 * MASK), np.zeros((2, 12)))


@pytest.mark.parametrize("training", [False, True])
def test_lstm(training):
    layer = layers.LSTM(3)
    weights = {f"only/{name}": value for name, value in run_layer(layer, X)[1].items()}
    assert_close(layer(X, training=training), [apply_lstm(weights, "only", row) for row in X])


def test_bilstm():
    output, weights = run_layer(layers.BiLSTM(3), X, MASK)
    assert_close(output[0], apply_bilstm(weights, X[0]))
    assert_close(output[1], np.vstack([apply_bilstm(weights, X[1, :3]), np.zeros((2, 6))]))


@pytest.mark.parametrize("last_only", [False, True])
def test_region_encoder(last_only):
    output, weights = run_layer(layers.RegionEncoder(3, last_only), X)
    states = apply_bilstm(weights, apply_layer_norm(weights, "norm", X[0]), "lstm/")
    assert_close(output[0], [[*states[-1, :3], *states[0, 3:]]] if last_only else states)


def test_region_projection():
    output, weights = run_layer(layers.RegionProjection(3), X)
    linear = apply_dense(weights, "project", apply_layer_norm(weights, "norm", X))
    assert_close(output, linear * np.vectorize(statistics.NormalDist().cdf)(linear))


def test_audio_encoder():
    output, weights = run_layer(layers.AudioEncoder(4), X, MASK)
    assert_close(
        output[1, :3],
        np.tanh(apply_dense(weights, "project", apply_lstm(weights, "upper", apply_lstm(weights, "lower", X[1, :3])))),
    )
    assert not output[1, 3:].any()


@pytest.mark.parametrize("skip", [False, True])
def test_graph_encoder(skip):
    chain = np.eye(5, k=1) + np.eye(5, k=-1)
    output, weights = run_layer(
        layers.GraphEncoder((6, 12), skip), X, (chain * MASK[:, None] * MASK[..., None]).astype("uint8"), MASK
    )
    a, b = 1 / 2, 1 / math.sqrt(6)  # a chain of three words has degrees 2, 3, 2
    normalized, states = np.array([[a, b, 0], [b, 1 / 3, b], [0, b, a]]), X[1, :3]
    for name in ("convolution_0", "convolution_1"):
        states = np.maximum(apply_dense(weights, name, normalized @ states), 0)
    assert_close(output[1, :3], states + skip * X[1, :3])
    assert not output[1, 3:].any()


def test_attention_block_ignores_masked_keys():
    output, weights = run_layer(layers.AttentionBlock(3), X, Y, MASK * [[0], [1]])
    for row, attended in ((0, 0), (1, apply_attention(weights, X[1], Y[1, :3], 3))):
        z = apply_layer_norm(weights, "attention_norm", X[row] + attended)
        assert_close(
            output[row],
            apply_layer_norm(
                weights,
                "output_norm",
                z + apply_dense(weights, "contract", np.maximum(apply_dense(weights, "expand", z), 0)),
            ),
        )


@pytest.mark.parametrize(("gate", "num_heads"), [(None, 2), ("grafted", 4), ("literal", 12)])
def test_encoder_block(gate, num_heads):
    output, weights = run_layer(layers.EncoderBlock(num_heads, 7, gate, epsilon=1e-5), X, MASK)
    x = apply_layer_norm(weights, "attention_norm", X[1, :3] + apply_attention(weights, X[1, :3], X[1, :3], num_heads))
    if gate == "literal":
        total = x + apply_gate_channel(weights, x, "channel/")
    else:
        inner = apply_dense(weights, "expand", x)
        total = apply_dense(weights, "contract", inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2)
        total += apply_gate_channel(weights, x, "channel/") if gate else x
    assert_close(output[1, :3], apply_layer_norm(weights, "output_norm", total))


def test_token_and_position_embedding():
    output, weights = run_layer(layers.TokenAndPositionEmbedding(9, 6, 12, 1e-5), np.array([[3, 8, 3]]))
    assert_close(output[0], apply_layer_norm(weights, "norm", weights["pieces"][[3, 8, 3]] + weights["positions"][:3]))


def test_gate_channel_starts_near_identity():
    output, weights = run_layer(layers.GateChannel(), X)
    assert_close(output, apply_gate_channel(weights, X))
    np.testing.assert_allclose(layers.GateChannel(-4.0)(X), X, atol=0.06)


@pytest.mark.parametrize("gate", [sigmoid, softmax])
def test_gated_fusion(gate):
    output, weights = run_layer(layers.GatedFusion(gate.__name__), X, Y)
    g = gate(X @ weights["weigh/kernel"][:12] + Y @ weights["weigh/kernel"][12:] + weights["weigh/bias"])
    assert_close(
        output, np.tanh((g * X) @ weights["fuse/kernel"][:12] + Y @ weights["fuse/kernel"][12:] + weights["fuse/bias"])
    )


def test_tensor_fusion():
    text, audio = X[0], Y[0, :, :4]
    output, weights = run_layer(layers.TensorFusion(3), text, audio)
    outer = np.outer(
        [*apply_dense(weights, "text_projection", text[2]), 1], [*apply_dense(weights, "audio_projection", audio[2]), 1]
    )
    assert_close(output[2], [*text[2], *audio[2], *np.maximum(apply_dense(weights, "fuse", outer.ravel()), 0)])


def test_low_rank_fusion_equals_dense_on_outer_product():
    text, audio = X[:, 0], Y[:, 0, :5]
    output, weights = run_layer(layers.LowRankFusion(4, rank=3), text, audio)
    left, right = weights["text_factors/kernel"].reshape(13, 3, 4), weights["audio_factors/kernel"].reshape(6, 3, 4)
    outer = np.outer([*text[0], 1], [*audio[0], 1])
    assert_close(output[0], np.tensordot(outer, np.einsum("tru,aru->tau", left, right)))


@pytest.mark.parametrize(("frames", "aligned"), [(5, [0, 1, 3]), (2, [0, 0, 1]), (0, [])])
def test_masked_multimodal_attention(frames, aligned):
    frame_mask = np.array([[1] * 5, [1] * frames + [0] * (5 - frames)], np.int32)
    output, weights = run_layer(layers.MaskedMultimodalAttention(4), X, Y, MASK, frame_mask)
    text, audio = (
        apply_dense(weights, "text_projection", X[1, :3]),
        apply_dense(weights, "audio_projection", Y[1, :frames]),
    )
    scores = weights["shares"][0] * np.maximum(text @ text[0], 0) / 2
    if frames:
        scores += weights["shares"][1] * np.maximum(audio[aligned] @ audio.mean(0), 0) / 2
    assert_close(
        output[1],
        apply_layer_norm(weights, "norm", apply_dense(weights, "merge", X[1, 0] + softmax(scores) @ X[1, :3])),
    )


def test_factored_tagger():
    output, weights = run_layer(layers.FactoredTagger(), X)
    boundary, polarity = (
        softmax(apply_dense(weights, "boundary", X[0, 0])),
        softmax(apply_dense(weights, "polarity", X[0, 0])),
    )
    assert_close(softmax(output[0, 0]), [boundary[0], *np.outer(boundary[1:], polarity).flat])


def test_crf_loss_matches_path_enumeration():
    scores = X[..., :3]
    output, weights = run_layer(layers.ChainCrf(), scores, MASK)
    (transitions,) = weights.values()

    def compute_path_loss(row, path):
        def compute_path_weight(tags):
            steps = enumerate(itertools.pairwise([0, *tags]))
            return np.exp(sum(scores[row, word, tag] + transitions[previous, tag] for word, (previous, tag) in steps))

        return -np.log(
            compute_path_weight(path) / sum(map(compute_path_weight, itertools.product(range(3), repeat=len(path))))
        )

    labels = np.array([[2, 0, 1, 1, 2], [1, 2, 0, -1, -1]])
    assert_close(
        ChainCrossEntropy()(labels, output), (compute_path_loss(0, labels[0]) + compute_path_loss(1, labels[1, :3])) / 8
    )


def test_boundary_module():
    layer, expected = layers.BoundaryModule(), np.zeros((5, 13))
    layer(X)
    expected[0, 0] = 1
    expected[1, 1:4] = expected[2, 4:7] = expected[3, 7:10] = expected[4, 10:13] = 1 / 3
    assert_close(layer.transitions, expected)
    (logits, guidance), weights = run_layer(layer, X)
    assert_close(logits, apply_dense(weights, "classify", X))
    assert_close(guidance, softmax(apply_dense(weights, "classify", X)) @ weights["transitions"])


@pytest.mark.parametrize("product", ["log", "product"])
def test_prediction_module(product):
    guidance = random.random((2, 5, 13)).astype(np.float32)
    output, weights = run_layer(layers.PredictionModule(product), X, guidance)
    gate, scores = softmax(apply_dense(weights, "guide", guidance)), apply_dense(weights, "classify", X)
    assert_close(output, np.log(gate) + scores if product == "log" else gate * np.tanh(scores))


def test_media_dropout_masks_complete_rows_only_in_training():
    keras.utils.set_random_seed(0)
    layer, mask = layers.MediaDropout(0.25), np.ones((2000, 3), np.int32)
    output = np.asarray(layer(mask, training=True))
    assert set(output.sum(axis=1)) == {0, 3}
    assert output.mean() == pytest.approx(0.75, abs=0.04)
    assert np.all(run_layer(layer, mask)[0])


@pytest.mark.parametrize(("num_classes", "num_tags"), [(2, 9), (5, 21)])
def test_tagging_layers_take_num_classes(num_classes, num_tags):
    (_, guidance), _ = run_layer(layers.BoundaryModule(num_classes), X)
    assert guidance.shape == (2, 5, num_tags)
    assert run_layer(layers.PredictionModule(num_classes=num_classes), X, guidance)[0].shape == (2, 5, num_tags)
    assert run_layer(layers.FactoredTagger(num_classes), X)[0].shape == (2, 5, num_tags)


def test_attach_mask_sets_keras_mask_only_on_output():
    values = keras.ops.convert_to_tensor(X)
    output = layers.AttachMask()([values, MASK])
    assert_close(output, X)
    np.testing.assert_array_equal(output._keras_mask, MASK.astype(bool))
    assert not hasattr(values, "_keras_mask")
