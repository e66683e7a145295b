"""Formats with a sentence, #### and its labels on each line: BERT-E2E-ABSA's, and ASTE's triplets."""

import ast
import re
from itertools import groupby

from mabsa_tf.data.readers.aspects import make_post_from_words
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import TEXT_SUFFIXES, make_line_reader, match_most_lines
from mabsa_tf.data.rows import Values

# The sentence may end in a #, and the first word may start with one.
_SENTENCE = re.compile(r"^.*####(?!=(?:O|T-\w+)(?:\s|$))")


def _parse_word_tags(line: str) -> Values:
    items = [item.rpartition("=") for item in _SENTENCE.sub("", line).split()]
    if not all(word and re.fullmatch(r"O|T-\w+", tag, re.IGNORECASE) for word, _, tag in items):
        raise ValueError("expected 'sentence####word=TAG word=TAG', with tags O, T-POS, T-NEU and T-NEG")
    spans, start = [], 0
    for tag, run in groupby(tag.upper() for _, _, tag in items):
        end = start + len(list(run))
        spans += [] if tag == "O" else [(start, end, tag[2:])]
        start = end
    return make_post_from_words([word for word, _, _ in items], spans)


def _parse_triplets(line: str) -> Values:
    sentence, _, triplets = line.rpartition("####")
    try:
        spans = [(min(aspect), max(aspect) + 1, polarity) for aspect, _, polarity in ast.literal_eval(triplets.strip())]
    except ValueError, TypeError, SyntaxError, RecursionError:
        raise ValueError("expected 'sentence####[([aspect indices], [opinion indices], polarity), ...]'") from None
    return make_post_from_words(sentence.split(), spans)


E2E_ABSA = Reader("e2e-absa", TEXT_SUFFIXES, make_line_reader(_parse_word_tags), match_most_lines(r"####\S+=\S"))
ASTE = Reader("aste", TEXT_SUFFIXES, make_line_reader(_parse_triplets), match_most_lines(r"####\s*\[(\(\[|\])"))
