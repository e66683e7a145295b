import pytest

from mabsa_tf.data.records import Span
from mabsa_tf.reporting.excerpts import make_excerpt
from mabsa_tf.reporting.summary import Summary
from mabsa_tf.tasks.results import Aspect, Result


def make_summary(results):
    summary = Summary()
    for result in results:
        summary.add_result(result.to_dict())
    return summary


@pytest.mark.parametrize("field", ["polarity", "label"])
def test_aspects_are_counted_in_any_case_with_the_most_confident_example(field):
    rows = (("Puma", "neutral", 1), ("Nike", "positive", 0.5), ("NIKE!", "positive", 0.9))
    results = [
        Result(text=text, aspects=[Aspect(text[:4], 0, 4, confidence=confidence, **{field: name})])
        for text, name, confidence in rows
    ]
    nike, puma = make_summary([*results, Result(error="empty")]).get_top_aspects()
    assert (nike.name, nike.counts, puma.counts) == ("Nike", {"positive": 2}, {"neutral": 1})
    assert nike.examples["positive"].text == "NIKE!"


def test_input_column_named_label_is_not_a_prediction():
    assert not make_summary([Result(text="t", aspects=[], extra={"label": "spam"})]).texts.counts


def test_score_examples_need_no_known_scale():
    scores = {"negative": (2, 1.1, 1.5), "neutral": (2.7, 3.3, 3.0, 2.8), "positive": (4, 4.9, 4.5)}
    results = [Result(text=f"{one}", score=one, polarity=name) for name, values in scores.items() for one in values]
    examples = {name: excerpt.text for name, excerpt in make_summary(results).texts.examples.items()}
    assert examples == {"negative": "1.1", "neutral": "3.0", "positive": "4.9"}


def test_excerpt_keeps_its_span_on_the_aspect():
    text, (span,) = make_excerpt("x" * 500 + "Paris" + "y" * 500, Span(500, 505))
    assert (text[span.start : span.end], text[0], text[-1], len(text)) == ("Paris", "…", "…", 287)
