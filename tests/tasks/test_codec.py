"""Windows, labels and offsets, without a network."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import texts
from synthetic_data import CASES, read_json_lines

from mabsa_tf import MabsaError
from mabsa_tf.data.records import Span
from mabsa_tf.preprocessing.words import split_post
from mabsa_tf.tasks.heads import TeacherOutput
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.training.preparation import create_codec


@pytest.fixture(scope="module")
def make_codec(make_tiny_config):
    return lambda preset, **overrides: create_codec(make_tiny_config(preset, photos=False, **overrides), [])


@pytest.fixture(scope="module")
def codec(make_codec):
    return make_codec("chifn")


def decode_outputs(codec, example, outputs):
    (prediction,) = codec.merge_window_outputs([example], outputs)
    return codec.decode_prediction(prediction)


@given(texts.filter(split_post))
def test_windows_fit_and_cover_every_word(codec, text):
    (example,) = codec.encode_records([Post(text=text)])
    assert {word for w in example.windows for word in range(w.start, w.end)} == set(range(len(example.words)))
    for window in example.windows:
        assert len(window.token_ids) <= 32
        assert np.all(np.diff([0, *window.word_starts, len(window.token_ids) - 1]) > 0)
        assert not {2, 3} & set(window.token_ids[1:-1])  # a typed [SEP] is text


@given(texts.filter(split_post), texts.filter(split_post))
def test_caption_ends_every_window(make_codec, text, caption):
    codec = make_codec("chifn-plus")
    (example,) = codec.encode_records([Post(text=text, caption=caption)])
    (alone,) = make_codec("chifn-plus", max_pieces=512).encode_records([Post(text=caption)])
    assert {word for w in example.windows for word in range(w.start, w.end)} == set(range(len(example.words)))
    for window in example.windows:
        tokens = window.token_ids.tolist()
        second = tokens[tokens.index(3) + 1 : -1]
        assert len(tokens) <= 32
        assert window.word_starts[-1] < tokens.index(3)
        assert second == alone.windows[0].token_ids[1:-1].tolist()[:7]


def test_crf_conditionals_become_marginals(make_codec):
    codec = make_codec("bert-crf")
    (example,) = codec.encode_records([Post(text="new york")])
    chain = np.full((3, 13, 13), 1e-12)  # the third word is padding
    chain[0, 0, [0, 3]], chain[1, 0, 0], chain[1, 3, [0, 9]] = (0.2, 0.8), 1, (0.25, 0.75)
    tags = codec.heads[0].merge_windows(example, [{"chain_logits": np.log(chain)}])
    assert tags[:, [0, 3, 9]] == pytest.approx(np.array([[0.2, 0.8, 0], [0.4, 0, 0.6]]), abs=1e-9)


def test_bounded_logits_give_each_word_its_best_tag(make_codec):
    codec = make_codec("chifn-literal")
    (example,) = codec.encode_records([Post(text="we saw paris")])
    result = decode_outputs(codec, example, [{"tag_logits": 0.9 * np.eye(13)[[0, 0, 12]]}])
    assert [(aspect.text, aspect.polarity) for aspect in result.aspects] == [("paris", "positive")]


@st.composite
def draw_spans(draw, count):
    cuts = sorted(draw(st.sets(st.integers(0, count))))
    return [(a, b, draw(st.integers(0, 2))) for a, b in itertools.pairwise(cuts) if draw(st.booleans())]


@given(texts.map(lambda text: text.replace("://", "")).filter(split_post), st.data())
def test_labels_decode_back_to_the_same_offsets_across_windows(codec, text, data):
    words, names = split_post(text), ["negative", "neutral", "positive"]
    gold = [Span(words[a].start, words[b - 1].end, names[p]) for a, b, p in data.draw(draw_spans(len(words)))]
    (example,) = codec.encode_records([Post(text=text, aspects=gold)])
    outputs = [{"tag_logits": 20 * np.eye(13)[labels["tag_logits"]]} for labels in codec.encode_labels(example)]
    result = decode_outputs(codec, example, outputs)
    assert [(a.start, a.end, a.polarity) for a in result.aspects] == gold
    assert all(text[a.start : a.end] == a.text for a in result.aspects)


def test_targets_are_offsets_or_strings(codec):
    batch = codec.encode([{"text": "#GoLakers beat Celtics, celtics", "targets": [{"start": 3, "end": 8}, "CELTICS"]}])
    (result,) = codec.decode(batch, {"tag_logits": 20 * np.eye(13)[[[0, 12, 0, 10, 0, 11]]]})
    actual = [(aspect.text, aspect.start, aspect.polarity) for aspect in result.aspects]
    assert actual == [("Laker", 3, "positive"), ("Celtics", 15, "negative"), ("celtics", 24, "neutral")]


def test_url_is_never_extracted(codec):
    batch = codec.encode("Adidashttps://t.co/a1 pic.twitter.com/x")
    (result,) = codec.decode(batch, {"tag_logits": 20 * np.eye(13)[[[12, 12, 12]]]})
    assert [aspect.text for aspect in result.aspects] == ["Adidas"]


def test_probabilities_are_given_on_request(codec):
    batch, logits = codec.encode("paris"), np.log([[[1e-9] * 10 + [0.1, 0.2, 0.7]]])
    (plain,), (complete,) = (codec.decode(batch, {"tag_logits": logits}, requested) for requested in (False, True))
    aspect = {"text": "paris", "start": 0, "end": 5, "polarity": "positive", "confidence": 0.7}
    assert plain.to_dict()["aspects"] == [aspect]
    assert complete.to_dict()["aspects"] == [
        aspect | {"probabilities": {"negative": 0.1, "neutral": 0.2, "positive": 0.7}}
    ]


def test_unknown_emoji_are_read_as_their_names(codec):
    def encode(text):
        return codec.encode(text)["piece_ids"].tolist()

    assert encode("Nike 😡") == encode("Nike enraged face")
    assert encode("Nike 😡") != encode("Nike 😍")


def test_exported_text_encodes_as_plain_text(codec):
    rows = read_json_lines(CASES / "escaped-tweets.jsonl") + read_json_lines(CASES / "encoding/format-characters.jsonl")
    examples = codec.encode(rows).examples
    token_ids = [[window.token_ids.tolist() for window in example.windows] for example in examples]
    assert (token_ids[0], token_ids[2], token_ids[6], token_ids[7]) == (token_ids[1], token_ids[3], *[token_ids[5]] * 2)
    assert (examples[4].record.targets, examples[8].record.targets) == ([(0, 8, None)], [(0, 9, None)])


def test_unlabelled_words_of_a_partial_row_have_no_label(codec):
    post = Post(text="we saw paris", aspects=[Span(7, 12, "positive")], exhaustive=False)
    (example,) = codec.encode_records([post])
    (labels,) = codec.encode_labels(example)
    assert (labels["tag_logits"].tolist(), labels["boundary_logits"].tolist()) == ([-1, -1, 12], [-1, -1, 4])

    teacher = TeacherOutput(example.words, {"tagger": np.eye(13)[[0, 11, 10]]}, weight=0.25)
    (labels,) = codec.encode_labels(example, teacher)
    assert labels["tag_logits"][:, [0, 10, 11, 12]].tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0.25, 0, 0.75]]


@pytest.mark.parametrize(
    "targets", [["a"] * 256, ["a"] * 1001, [{"start": 0, "end": 1}] * 1001, [{"start": 0, "end": 1500}]]
)
def test_targets_are_limited(codec, targets):
    with pytest.raises(MabsaError, match="may have 1,000"):
        codec.encode({"text": "a " * 900, "targets": targets})


@pytest.mark.parametrize(
    ("other", "changes_result"), [([0, 0.3, 0.7], False), ([0, 0.6, 0.4], True), ([0.6, 0, 0.4], True)]
)
def test_confident_change_of_a_class_or_boundary(codec, other, changes_result):
    def make_tags(outside, negative, positive):
        return np.array([[outside] + [0] * 9 + [negative, 0, positive]], float)

    (example,), (head,) = codec.encode("paris").examples, codec.heads
    assert head.changes_confident_result(example, make_tags(0, 0.05, 0.95), make_tags(*other)) == changes_result
    assert not head.changes_confident_result(example, make_tags(0.3, 0.3, 0.4), make_tags(*other))
