import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import accuracy_score, f1_score

import mabsa_tf
from mabsa_tf.layers import AttachMask
from mabsa_tf.models import make_metrics
from mabsa_tf.models.metrics import ClassificationMetric, JointF1
from mabsa_tf.preprocessing.tags import compute_tag_probabilities, decode_spans, encode_tags, get_class_probabilities


def compute_metric(metric, *arguments):
    metric.update_state(*arguments)
    return float(metric.result()[metric.name])


def encode_rows(rows, word_count=6):
    return np.array([encode_tags(word_count, spans, 3) for spans in rows])


def test_joint_f1_requires_exact_span_and_class():
    gold = encode_rows([[(0, 2, 0), (3, 4, 2)], [(1, 4, 1)], [(5, 6, 0)]])
    logits = 9 * np.eye(13)[encode_rows([[(0, 2, 0), (3, 4, 1)], [(1, 3, 1)], [(0, 1, 2), (5, 6, 0)]])]
    assert compute_metric(JointF1(), gold, logits) == pytest.approx(2 * 2 / (5 + 4))
    assert compute_metric(JointF1(), np.eye(13)[gold], logits) == pytest.approx(2 * 2 / (5 + 4))
    assert compute_metric(JointF1(), gold, logits, [1, 0, 2]) == pytest.approx(2 * 3 / (6 + 4))


def test_joint_f1_ignores_padding_and_rows_without_extraction_labels():
    gold = np.array([[10, 0, -1], [-1, -1, -1], [-1, 11, -1], [12, -1, -1]])
    logits = 9 * np.eye(13)[[[10, 0, 10], [10, 0, 0], [0, 12, 0], [11, 0, 0]]]
    mask = np.array([[1, 1, 0], [1, 1, 1], [1, 1, 1], [1, 1, 1]])
    assert compute_metric(JointF1(), gold, AttachMask()([logits, mask])) == 1
    assert compute_metric(JointF1(), gold[:3], logits[:3]) == 1


@pytest.mark.parametrize(
    ("is_chain", "is_bounded", "num_classes", "use_xla"),
    [(False, False, 3, False), (False, True, 2, False), (True, False, 5, True)],
)
def test_joint_f1_decodes_like_prediction(is_chain, is_bounded, num_classes, use_xla):
    random, num_tags = np.random.default_rng(0), 1 + 4 * num_classes
    logits = random.normal(0, 3, (100, 8, *[num_tags] * (1 + is_chain))).astype(np.float32)
    logits = np.tanh(logits / 9) if is_bounded else logits
    labels = np.full((100, 8), -1)
    for row, word_count in enumerate(random.integers(1, 9, 100)):
        probabilities = compute_tag_probabilities(logits[row, :word_count], is_bounded)
        spans = [
            (start, end, get_class_probabilities(probabilities[start:end]).argmax())
            for start, end in decode_spans(probabilities)
        ]
        labels[row, :word_count] = encode_tags(word_count, spans, num_classes)
    metric = JointF1(is_bounded)
    tf.function(metric.update_state, jit_compile=use_xla)(tf.constant(labels), tf.constant(logits))
    assert float(metric.result()["joint_f1"]) == 1


def test_class_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    labels, logits = random.integers(-1, 3, 60), random.normal(size=(60, 5)) - [0, 0, 0, 0, 99]
    gold, predicted = labels[labels >= 0], logits.argmax(axis=1)[labels >= 0]
    expected = {"accuracy": accuracy_score(gold, predicted), "macro_f1": f1_score(gold, predicted, average="macro")}
    for statistic, value in expected.items():
        metric = ClassificationMetric(statistic, 5)
        metric.update_state(labels[:20], logits[:20])
        assert compute_metric(metric, labels[20:], logits[20:]) == pytest.approx(value)


@pytest.mark.parametrize(("score_range", "expected_mae"), [(None, 0.75), ((1, 5), 0.5)])
def test_score_metrics(score_range, expected_mae):
    labels, scores = np.array([3, 0, -1, 1.0]), np.array([5, -0.5, 1, 0.5])
    metrics = make_metrics(mabsa_tf.get_preset("lg-bert", score_range=score_range))["score"]
    values = {metric.name: compute_metric(metric, labels, scores) for metric in metrics}
    assert values == pytest.approx({"mae": expected_mae, "acc2": 0.75})


@pytest.mark.parametrize(
    ("preset", "overrides", "expected"),
    [
        ("bert-crf", {}, {"chain_logits": ["joint_f1"]}),
        (
            "chifn",
            {"predicts_polarity": True, "labels": ["negative", "positive"]},
            {"tag_logits": ["joint_f1"], "polarity_logits": ["post_accuracy", "post_macro_f1"]},
        ),
        (
            "chifn",
            {"predicts_aspects": False, "predicts_polarity": True, "labels": ["joy", "anger"]},
            {"polarity_logits": ["accuracy", "macro_f1"]},
        ),
        ("lg-bert", {"labels": ["negative", "positive"]}, {"polarity_logits": ["accuracy", "macro_f1"]}),
    ],
)
def test_metric_names(preset, overrides, expected):
    metrics = make_metrics(mabsa_tf.get_preset(preset, **overrides))
    assert {
        output: [metric.name for metric in output_metrics] for output, output_metrics in metrics.items()
    } == expected
