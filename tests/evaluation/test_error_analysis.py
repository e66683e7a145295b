import pytest

from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.records import Span
from mabsa_tf.tasks.metrics import ScoredRow
from mabsa_tf.tasks.posts.error_analysis import PostErrorAnalysis
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.tasks.results import Aspect, Result
from mabsa_tf.tasks.utterances.error_analysis import UtteranceErrorAnalysis
from mabsa_tf.tasks.utterances.schema import Utterance

TEXT = "aa bb cc dd ee ff"


def make_result(*aspects):
    return Result(aspects=[Aspect(TEXT[start:end], start, end, *fields) for start, end, *fields in aspects])


def analyze_rows(rows, **label_set):
    analysis_class = PostErrorAnalysis if isinstance(rows[0].record, Post) else UtteranceErrorAnalysis
    analysis = analysis_class(LabelSet(**label_set))
    analysis.add_rows(rows)
    return analysis


def get_errors(analysis):
    return {kind: [(one.label, one.prediction) for one in analysis.get_worst_errors(kind)] for kind in analysis.errors}


def get_matrix(analysis):
    labelled, predicted = analysis.get_confusion_axes()
    return [[analysis.confusion[label, name] for name in predicted] for label in labelled]


def test_each_error_on_a_post_has_one_kind():
    gold = [Span(0, 2, "positive"), Span(3, 5, "negative"), Span(6, 11, "neutral"), Span(12, 14, "positive")]
    post = Post(text=TEXT, aspects=gold)
    result = make_result((0, 2, "positive", 0.92), (3, 5, "neutral", 0.98), (9, 11, "neutral"), (15, 17, "negative"))
    analysis = analyze_rows([ScoredRow(post, result), ScoredRow(post, Result(error="not predicted"))])
    assert get_errors(analysis) == {
        "missed": [("positive", "no aspect")],
        "spurious": [("no aspect", "negative")],
        "wrong boundary": [("“cc dd”", "“dd”")],
        "wrong polarity": [("negative", "neutral (0.98)")],
    }
    assert get_matrix(analysis) == [[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 0, 0]]
    assert analysis.compute_calibration_bins() == [pytest.approx((2, 0.95, 0.5))]


def test_partly_labelled_row_has_no_spurious_error():
    post = Post(text=TEXT, aspects=[Span(0, 2, "positive")], exhaustive=False)
    analysis = analyze_rows([ScoredRow(post, make_result((3, 5, "neutral")), make_result((0, 2, "negative", 0.7)))])
    assert get_errors(analysis) == {
        "missed": [("positive", "no aspect")],
        "wrong boundary": [],
        "wrong polarity": [("positive", "negative (0.70)")],
    }
    assert analysis.confusion == {("positive", "negative"): 1}


def test_missed_aspects_are_ordered_worst_first():
    misses = [  # the term's start, its label, and its class as a target
        *[(0, "neutral", "neutral")] * 3,
        (3, "positive", "positive"),
        (6, "positive", "negative"),
        *[(9, "negative", "negative")] * 2,
    ]
    rows = [
        ScoredRow(Post(text=TEXT, aspects=[Span(at, at + 2, label)]), make_result(), make_result((at, at + 2, name)))
        for at, label, name in misses
    ]
    worst = analyze_rows(rows).get_worst_errors("missed")
    assert [TEXT[slice(*error.excerpt.spans[0][:2])] for error in worst] == ["dd", "cc", "bb", "aa"]
    assert worst[0].prediction == "no aspect (missed 2 times)"


@pytest.mark.parametrize(("record_class", "field"), [(Post, "polarity"), (Utterance, "label")])
def test_whole_texts_with_user_labels(record_class, field):
    triples = [("joy", "joy", 0.9), ("joy", "no aspect", 0.6), ("no aspect", "joy", 0.8)]
    rows = [
        ScoredRow(record_class(text="t", **{field: label}), Result(label=name, confidence=confidence))
        for label, name, confidence in triples
    ]
    analysis = analyze_rows(rows, names=("no aspect", "unused", "joy"))
    assert get_errors(analysis) == {"wrong class": [("no aspect", "joy (0.80)"), ("joy", "no aspect (0.60)")]}
    assert get_matrix(analysis) == [[0, 1], [1, 1]]


def test_utterances_are_ordered_by_error():
    pairs = [(2, 1.8), (3, 1.6), (-1, 0.8), (-2, 1.2), (0.2, -0.4)]
    analysis = analyze_rows([ScoredRow(Utterance(text="t", label=label), Result(score=one)) for label, one in pairs])
    assert get_errors(analysis) == {
        "wrong polarity": [("-2.00", "+1.20"), ("-1.00", "+0.80")],
        "wrong strength": [("+3.00", "+1.60")],
    }
    assert analysis.compute_calibration_error() == pytest.approx((1 * 0.6 + 2 * 2.5 + 2 * 0.8) / 5)


def test_scores_are_compared_on_the_score_range():
    pairs = [(1, 1.5), (3, 3.2), (5, 4.2), (2, 4)]
    rows = [ScoredRow(Utterance(text="t", label=label), Result(score=score)) for label, score in pairs]
    analysis = analyze_rows(rows, score_range=(1, 5))
    assert get_errors(analysis) == {"wrong polarity": [("2.00", "4.00")], "wrong strength": [("5.00", "4.20")]}
    assert get_matrix(analysis) == [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
