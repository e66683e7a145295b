import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mabsa_tf.preprocessing.tags import decode_spans, encode_tags, get_class_probabilities


def test_tag_indices():
    assert encode_tags(6, [(0, 1, 2), (1, 4, 0), (5, 6, 1)], 3).tolist() == [12, 1, 4, 7, 0, 11]
    assert encode_tags(3, [(0, 1, 1), (1, 3, 0)], 2).tolist() == [8, 1, 5]


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_decoding_finds_the_most_probable_valid_sequence(seed, count):
    probabilities = np.random.default_rng(seed).dirichlet([0.3] * 13, count)
    mass = [dict(zip("OBIES", np.add.reduceat(row, [0, 1, 4, 7, 10]), strict=True)) for row in probabilities]
    valid = [s for s in map("".join, itertools.product("OBIES", repeat=count)) if re.fullmatch("(O|S|BI*E)*", s)]
    best = max(valid, key=lambda tags: np.prod([row[tag] for row, tag in zip(mass, tags, strict=True)]))
    assert decode_spans(probabilities) == [match.span() for match in re.finditer("S|BI*E", best)]


def test_span_probabilities_sum_over_words():
    probabilities = np.zeros((2, 13))
    probabilities[0, [0, 1, 12]] = 0.5, 0.1, 0.4
    probabilities[1, [0, 7, 8]] = 0.5, 0.3, 0.2
    assert get_class_probabilities(probabilities) == pytest.approx([0.4, 0.2, 0.4])
