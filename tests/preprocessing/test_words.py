import re

import pytest
from hypothesis import given
from strategies import texts
from synthetic_data import CASES, read_json_lines

from mabsa_tf.preprocessing.parsing import DependencyParser
from mabsa_tf.preprocessing.words import split_post, split_speech


def get_forms(text, split=split_post):
    return [word.form for word in split(text)]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("#Apple, Obama’s @a_b!", "# Apple , Obama ' s @ a_b !"),
        ("see https://t.co/x?y=1. Now", "see http . Now"),
        ("Café\u200b\n\n👩‍👩‍👧🇫🇷ok", "Café 👩‍👩‍👧 🇫🇷 ok"),
        ("東京is ＢＩＧ नमस्ते", "東 京 is BIG नमस्ते"),
    ],
)
def test_typed_and_pretokenized_text_give_the_same_words(typed, expected):
    assert get_forms(typed) == get_forms(expected) == expected.split(" ")


@given(texts)
def test_words_are_ordered_and_cover_every_letter(text):
    words = split_post(text)
    assert [word.start for word in words] == sorted(word.start for word in words)
    assert all(word.start < word.end for word in words)
    covered = {index for word in words for index in range(word.start, word.end)}
    covered |= {index for entity in re.finditer(r"&#?\w+;", text) for index in range(*entity.span())}
    assert all(index in covered for index, character in enumerate(text) if character.isalnum())


@pytest.mark.parametrize("split", [split_post, split_speech])
@pytest.mark.parametrize(
    ("exported", "plain"),
    [
        ("AT&amp;T &lt;3 it&#39;s &#x1F621;", "AT&T <3 it's 😡"),
        ("Marks &amp;amp; Spencer&nbsp;Caf&eacute;", "Marks & Spencer Café"),
        ("Voda\u00adfone sup\u2060port\u200e \ufeffis ter\u200dri\u200bble", "Vodafone support is terrible"),
        ("𝐍𝐢𝐤𝐞 i\u0332s\u0332 b\u0336a\u0336d\u0336", "Nike is bad"),
    ],
)
def test_exported_text_gives_the_words_of_plain_text(exported, plain, split):
    assert get_forms(exported, split) == get_forms(plain, split)


def test_text_that_only_resembles_an_entity_is_kept():
    assert get_forms("R&D; a&copy=1 &unknown;") == ["R", "&", "D", ";", "a", "&", "copy", "=", "1", "&", "unknown", ";"]


def test_offsets_index_the_text_as_given():
    assert [word[:2] for word in split_post("AT&amp;T Voda\u00adfone")] == [(0, 2), (2, 7), (7, 8), (9, 18)]


def test_url_is_one_word_and_ends_before_the_text():
    rows = read_json_lines(CASES / "encoding" / "link-boundary.jsonl")
    for row, span in zip(rows, [(27, 33), (26, 32), (7, 13), (7, 13), (7, 13)], strict=True):
        words = split_post(row["text"])
        assert [word[:2] for word in words if word.form == "Adidas"] == [span]
        assert [word.form for word in words if word.is_url] == ["http"]
        assert {word.form for word in words} <= {"See", "http", ".", "Adidas", "is", "awful", "I", "love"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see bit.ly/3x-Y, Nike", "see http , Nike"),
        ("(https://a.org/@1.2,3.4/)", "( http )"),
        ("Adidaspic.twitter.com/Xy7", "Adidas http"),
        ("Amazon.com is good/bad", "Amazon . com is good / bad"),
    ],
)
def test_url_boundaries(text, expected):
    assert get_forms(text) == expected.split()


def test_version_1_is_unchanged():
    assert [word.form for word in split_post("AT&amp;T a\u00adb กล้อง", 1)] == [
        "AT",
        "&",
        "amp",
        ";",
        "T",
        "a",
        "b",
        "กล้อง",
    ]


def test_adjacency_is_the_undirected_dependency_tree():
    (matrix,) = DependencyParser("en_core_web_sm").compute_adjacencies([["She", "likes", "green", "apples"]])
    assert matrix.tolist() == [[0, 1, 0, 0], [1, 0, 0, 1], [0, 0, 0, 1], [0, 1, 1, 0]]
