import numpy as np
import pytest
from sklearn.metrics import f1_score
from synthetic_data import write_json_lines

import mabsa_tf


@pytest.fixture
def score(tmp_path):
    return lambda gold, predicted, **options: mabsa_tf.score(
        write_json_lines(tmp_path / "gold.jsonl", gold),
        write_json_lines(tmp_path / "predicted.jsonl", predicted),
        mabsa_tf.ReadOptions(**options),
    )


def make_post(name, *spans):
    return {"id": name, "text": "aa bb cc dd", "aspects": [{"start": a, "end": b, "polarity": p} for a, b, p in spans]}


GOLD = [make_post(1, (0, 2, "POS"), (3, 5, "NEG")), make_post(2, (0, 5, "NEU")), make_post(3, (6, 8, "POS"))]


def test_span_metrics_match_by_id_and_count_error_rows_as_misses(score):
    actual = score(
        GOLD, [{"id": 3, "error": "x"}, make_post("2", (0, 2, "NEU")), make_post(1, (0, 2, "POS"), (3, 5, "POS"))]
    )
    expected = {"joint_precision": 1 / 3, "joint_recall": 1 / 4, "joint_f1": 2 / 7, "ate_f1": 4 / 7}
    assert actual == pytest.approx(expected | {"rows": 3, "error_rows": 1})  # no ASC: a gold span has no prediction


def test_polarity_metrics_when_every_gold_span_is_predicted(score):
    actual = score(GOLD, [make_post(1, (0, 2, "POS"), (3, 5, "POS")), make_post(2, (0, 5, "NEU"))])
    assert actual["asc_accuracy"] == 0.5
    assert actual["asc_macro_f1"] == pytest.approx((0 + 1 + 0.5) / 3)


def test_zero_conventions(score):
    labels, scores = [0, 0, 1.5, -2, 2.5, -0.4], [0.3, -0.1, 0, -3.6, 2.4, 0.2]
    actual = score([{"text": "x", "label": y} for y in labels], [{"text": "x", "score": p} for p in scores])
    y, p = np.array(labels), np.array(scores)
    assert actual == pytest.approx(
        {
            "acc2": 3 / 6,
            "f1": f1_score(y > 0, p > 0, average="weighted"),
            "acc2_has0": 4 / 6,
            "f1_has0": f1_score(y >= 0, p >= 0, average="weighted"),
            "acc2_non0": 2 / 4,
            "f1_non0": f1_score(y[2:] > 0, p[2:] > 0, average="weighted"),
            "acc7": 4 / 6,
            "mae": 4.2 / 6,
            "corr": np.mean((y - y.mean()) * (p - p.mean())) / y.std() / p.std(),
            "rows": 6,
            "error_rows": 0,
        }
    )


def test_undefined_metrics_are_omitted(score):
    actual = score([{"text": "a", "label": 0}, {"text": "b", "label": 0}], [{"score": -1}, {"error": "x"}])
    assert (actual["acc2"], actual["mae"]) == (0.5, 1)
    assert not {"corr", "acc2_non0"} & actual.keys()


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([{"text": "b", "score": 1}, {"text": "a", "score": 1}], "line 1: the text differs"),
        ([{"score": 1}], "1 rows and the gold 2"),
        ([{"id": 9, "score": 1}], "'9' is not in the gold"),
        ([{"id": 1, "score": "high"}], "needs a number"),
    ],
)
def test_mismatched_predictions_are_refused(score, predicted, message):
    with pytest.raises(mabsa_tf.MabsaError, match=message):
        score([{"id": 1, "text": "a", "label": 1}, {"id": 2, "text": "b", "label": -1}], predicted)


def test_partial_labels_give_no_extraction_metrics(score):
    predicted = [make_post(1, (0, 2, "POS"), (3, 5, "POS"), (6, 8, "NEG"))]
    expected = {"asc_accuracy": 0.5, "asc_macro_f1": 1 / 3, "rows": 1, "error_rows": 0}
    assert score(GOLD[:1], predicted, exhaustive=False) == pytest.approx(expected)


def test_other_classes_give_accuracy_and_macro_f1(score):
    gold, predicted = (
        [{"text": "a", "label": name} for name in names.split()] for names in ("joy joy anger", "joy anger anger")
    )
    assert score(gold, predicted) == pytest.approx({"accuracy": 2 / 3, "macro_f1": 2 / 3, "rows": 3, "error_rows": 0})


def test_stars_are_measured_on_their_own_scale(score):
    metrics = score(
        [{"text": "a", "label": 1}, {"text": "b", "label": 4}], [{"score": 2}, {"score": 2.5}], score_range=[1, 5]
    )
    assert (metrics["mae"], metrics["acc2"]) == (1.25, 0.5)
