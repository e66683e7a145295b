import keras
import numpy as np
import pytest

from mabsa_tf.layers import AttachMask
from mabsa_tf.models import ChainCrossEntropy, LabelledCrossEntropy

LOGITS = np.log([[[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]], [[0.3, 0.3, 0.4], [0.2, 0.2, 0.6]]]).astype(np.float32)
LABELS = np.array([[0, 2], [2, -1]])
A, B, C = -np.log([0.5, 0.8, 0.4])  # the losses of the three labelled positions
# A CRF whose conditionals do not depend on the previous tag has the same losses.
CHAIN_LOGITS = np.repeat(LOGITS[:, :, None], 3, axis=2)

each_loss = pytest.mark.parametrize(
    ("loss_class", "logits"), [(LabelledCrossEntropy, LOGITS), (ChainCrossEntropy, CHAIN_LOGITS)]
)


def test_labels_are_indices_or_distributions():
    loss, distributions = LabelledCrossEntropy(), np.full((2, 2, 3), -1.0)
    distributions[0, 0] = 0.5, 0.5, 0
    assert float(loss(LABELS, LOGITS)) == pytest.approx((A + B + C) / 3)
    assert float(loss(distributions, LOGITS)) == pytest.approx(-np.log(0.5 * 0.25) / 2)
    assert float(loss(np.full((2, 2), -1), LOGITS)) == 0
    assert (loss.count_labels(LABELS), loss.count_labels(distributions)) == (3, 1)


@each_loss
@pytest.mark.parametrize(
    ("sample_weight", "expected"),
    [
        ([1, 0], (A + B) / 3),
        ([0, 1], C / 3),
        ([[2], [0]], 2 * (A + B) / 3),
        ([[0, 3], [1, 9]], (3 * B + C) / 3),
        (2, 2 * (A + B + C) / 3),
    ],
)
def test_sample_weight(loss_class, logits, sample_weight, expected):
    assert float(loss_class()(LABELS, logits, np.array(sample_weight))) == pytest.approx(expected)


def test_sample_weight_of_class_logits():
    for sample_weight in ([1, 3], [[1], [3]]):
        assert float(LabelledCrossEntropy()(LABELS[:, 0], LOGITS[:, 0], sample_weight)) == pytest.approx(
            (A + 3 * C) / 2
        )


@each_loss
def test_keras_mask_combines_with_row_weights(loss_class, logits):
    masked = AttachMask()([logits, np.array([[1, 0], [1, 1]])])
    assert float(loss_class()(LABELS, masked)) == pytest.approx((A + C) / 2)
    assert float(loss_class()(LABELS, masked, [3, 1])) == pytest.approx((3 * A + C) / 2)


@pytest.mark.parametrize("reduction", ["sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", None])
def test_reduction_matches_keras_with_unlabelled_positions_masked(reduction):
    sample_weight = np.array([[2, 3], [5, 7]], np.float32)
    reference = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction=reduction)
    expected = reference(np.maximum(LABELS, 0), AttachMask()([LOGITS, (LABELS >= 0).astype(np.int32)]), sample_weight)
    loss = LabelledCrossEntropy.from_config(LabelledCrossEntropy(reduction=reduction).get_config())
    np.testing.assert_allclose(loss(LABELS, LOGITS, sample_weight), expected, rtol=1e-5)


def test_chain_loss_conditions_on_outside_after_unlabelled_word():
    logits = np.log(np.tile([[0.25, 0.75], [0.5, 0.5]], (1, 2, 1, 1)))
    assert float(ChainCrossEntropy()(np.array([[-1, 1]]), logits)) == pytest.approx(-np.log(0.75))


def test_replicas_weighted_by_label_count_average_to_batch_loss():
    loss = LabelledCrossEntropy()
    replica_losses = [
        loss(LABELS[[row]], LOGITS[[row]], [2 * loss.count_labels(LABELS[row]) / loss.count_labels(LABELS)])
        for row in range(2)
    ]
    assert np.mean(replica_losses) == pytest.approx((A + B + C) / 3)
