import keras
import numpy as np
import pytest
import tensorflow as tf

import mabsa_tf
from mabsa_tf.models.optimizer import FineTuningAdam, WarmupDecay, make_optimizer


def make_kernel(scope):
    with keras.name_scope(scope):
        return keras.Variable([1.0, -2.0], name="kernel")


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(("scope", "learning_rate"), [("head", 0.1), ("block_3", 0.025)])
def test_matches_adamw_with_lower_rate_for_pretrained_weights(scope, learning_rate, is_format_1):
    config = FineTuningAdam(0.25, 0.5, pretrained_paths=["block_3/kernel"], learning_rate=0.1).get_config()
    if is_format_1:
        del config["pretrained_paths"], config["l2"]
    optimizer, reference = FineTuningAdam.from_config(config), keras.optimizers.AdamW(learning_rate, weight_decay=0.5)
    actual, expected = make_kernel(scope), make_kernel("reference")
    for gradient in ([0.3, -1.0], [0.1, 2.0], [-4.0, 0.5]):
        optimizer.apply([tf.constant(gradient)], [actual])
        reference.apply([tf.constant(gradient)], [expected])
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_sparse_gradient_updates_like_dense_one():
    sparse, dense = (keras.Variable(np.ones((3, 2), np.float32)) for _ in range(2))
    gradient = tf.IndexedSlices(tf.constant([[1.0, 2.0], [3.0, -5.0]]), tf.constant([2, 2]), tf.constant([3, 2]))
    for variable, one in ((sparse, gradient), (dense, tf.convert_to_tensor(gradient))):
        FineTuningAdam(learning_rate=0.1).apply([one], [variable])
        np.testing.assert_allclose(variable, [[1, 1], [1, 1], [0.9, 1.1]], atol=1e-5)


@pytest.mark.parametrize(("beta2", "expected_step"), [(0.999, 0.0187), (0.95, 0.9946)])
def test_adam_beta2_sets_second_moment_decay(beta2, expected_step):
    """After gradients of 1,000 and then 299 of 1, the second moment is 1 + 999,999 (1 - b) b^299 / (1 - b^300)."""
    config = mabsa_tf.get_preset("chifn", adam_beta2=beta2, learning_rate=1.0)
    optimizer, weight = make_optimizer(config, None), keras.Variable(0.0)
    optimizer.build([weight])
    apply_gradient = tf.function(lambda gradient: optimizer.apply([gradient], [weight]))
    for gradient in [1000.0] + [1.0] * 299:
        weight.assign(0.0)
        apply_gradient(tf.constant(gradient))
    assert -float(weight) == pytest.approx(expected_step, abs=2e-4)


def test_warmup_then_linear_decay():
    assert [float(WarmupDecay(8, 10, 0.2)(step)) for step in range(10)] == pytest.approx([4, 8, 8, 7, 6, 5, 4, 3, 2, 1])
