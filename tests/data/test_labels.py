import pytest
from synthetic_data import CASES

from mabsa_tf import MabsaError, ReadOptions, check_data, read_splits
from mabsa_tf.data.labels import LabelSet


def resolve_labels(values, **options):
    splits = read_splits(
        [{"text": str(index), "label": one, "split": "dev"} for index, one in enumerate(values)], ReadOptions(**options)
    )
    return [row.get("polarity", row.get("label")) for row in splits["data"]["dev"]]


@pytest.mark.parametrize(("name", "values"), [("binary.csv", "0, 1"), ("stars5.csv", "1, 2, 3, 4, 5")])
@pytest.mark.parametrize("task", [None, "utterances"])
def test_undeclared_numbers_are_refused(name, values, task):
    with pytest.raises(MabsaError, match=rf"{values}, wh.*--set labels="):
        check_data(CASES / name, task=task)


@pytest.mark.parametrize("labels", [[0, 1, 2], [0, 4], [1, 2, 3], [0.1, 0.9], [0.5, 4.5], ["0.0", "1,0"]])
def test_numbers_without_a_negative_side_are_not_scores(labels):
    with pytest.raises(MabsaError, match="not clearly scores"):
        resolve_labels(labels)


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ([-1.5, 0, 3], {}, [-1.5, 0, 3]),
        ([1, 5], {"score_range": [1, 5]}, [1, 5]),
        ([1, 0, 1], {"labels": ["NEG", "POS"]}, ["positive", "negative", "positive"]),
        ([4, 0], {"labels": ["bad", "good"]}, ["good", "bad"]),
        ([-1, 1, 0], {"labels": ["negative", "neutral", "positive"]}, ["negative", "positive", "neutral"]),
        ([2, 0], {"labels": ["a", "b", "c"]}, ["c", "a"]),
        ([3, 1], {"labels": [1, 2, 3]}, ["3", "1"]),
        (["Joy", "anger", "joy", "joy", "NEU"], {}, ["joy", "anger", "joy", "joy", "neutral"]),
    ],
)
def test_meaning_of_labels(labels, options, expected):
    assert resolve_labels(labels, **options) == expected


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["positive", "negative", "postive"], {}, "row 2: the label 'postive' is none of"),
        ([-1, 2, "n/a"], {}, "row 2: the label 'n/a' is not a score"),
        ([-1, 7], {}, "row 1: .* not a score from -3 to 3; .*score_range"),
        ([1, 6], {"score_range": [1, 5]}, "row 1: .* not a score from 1 to 5"),
        ([0, 1, 2], {"labels": ["bad", "good"]}, "row 2: the label '2' is none of bad, good"),
        (["good"], {}, "Expected 2 to 100 classes"),
        ([1], {"score_range": [5, 1]}, "in increasing order"),
    ],
)
def test_label_outside_the_set_is_named(labels, options, message):
    with pytest.raises(MabsaError, match=message):
        resolve_labels(labels, **options)


def test_check_data_counts_the_classes_of_the_data():
    splits = check_data(CASES / "emotions.csv")["data_sets"]["emotions"].values()
    assert [sum(counts[name] for counts in splits) for name in ("anger", "joy")] == [10, 10]


def test_stars_map_linearly_to_the_networks_scale():
    stars = LabelSet(score_range=(1, 5))
    assert [stars.normalize_score(score) for score in (1, 3, 4)] == [-3, 0, 1.5]
    assert stars.denormalize_score(1.5) == 4
