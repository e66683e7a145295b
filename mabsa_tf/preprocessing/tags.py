"""The BIOES tagging scheme. Tag 0 is O, and tag 1 + num_classes * (boundary - 1) + class_index is any other."""

from collections.abc import Iterable

import numpy as np

from mabsa_tf.preprocessing.tensor_names import IGNORE_INDEX

BOUNDARIES = ("O", "B", "I", "E", "S")
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(len(BOUNDARIES))
BOUNDED_LOGIT_SCALE = 30
_SPAN_BOUNDARY_COUNT = len(BOUNDARIES) - 1


def get_tag_boundaries(num_classes: int) -> np.ndarray:
    """Get the boundary index of each of the 1 + 4 * `num_classes` tags."""
    return np.array([OUTSIDE, *np.repeat([BEGIN, INSIDE, END, SINGLE], num_classes)], np.int32)


def encode_tags(word_count: int, spans: Iterable[tuple[int, int, int]], num_classes: int) -> np.ndarray:
    """Encode (start word, end word, class index) `spans` as one tag for each word."""
    tags = np.zeros(word_count, np.int32)
    for start, end, class_index in spans:
        boundaries = [SINGLE] if end - start == 1 else [BEGIN, *[INSIDE] * (end - start - 2), END]
        tags[start:end] = [1 + num_classes * (boundary - 1) + class_index for boundary in boundaries]
    return tags


def get_boundaries(tags: np.ndarray, num_classes: int) -> np.ndarray:
    """Marginalize out the class, of (words,) tag indices or of (words, tags) distributions."""
    tag_boundaries = get_tag_boundaries(num_classes)
    if tags.ndim == 1:
        return np.where(tags == IGNORE_INDEX, tags, tag_boundaries[tags])
    return np.add.reduceat(tags, np.searchsorted(tag_boundaries, range(len(BOUNDARIES))), axis=1)


def _count_classes(probabilities: np.ndarray) -> int:
    return probabilities.shape[-1] // _SPAN_BOUNDARY_COUNT


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Compute the softmax over the last axis, in float64."""
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def compute_tag_probabilities(logits: np.ndarray, is_bounded: bool = False) -> np.ndarray:
    """Compute (words, tags) marginals from a tagger's (words, tags) logits, or a CRF's (words, tags, tags).

    `is_bounded` is for `boundary_guidance="product"`. Its logits lie in [-1, 1], where a sum over the classes would
    outweigh even the most confident O, so they are scaled until each word's best tag decides.
    """
    probabilities = compute_softmax(BOUNDED_LOGIT_SCALE * logits if is_bounded else logits)
    if logits.ndim == 2:
        return probabilities
    marginals = [probabilities[0, OUTSIDE]]
    for transitions in probabilities[1:]:
        marginals.append(marginals[-1] @ transitions)
    return np.array(marginals)


def decode_spans(probabilities: np.ndarray) -> list[tuple[int, int]]:
    """Decode the word spans of the most probable valid boundary sequence (Viterbi), from (words, tags) marginals.

    Classes are summed out first, so that uncertainty about the polarity does not hide an aspect.
    """
    log_probabilities = np.log(get_boundaries(probabilities, _count_classes(probabilities)) + 1e-300)
    # After O, E or S the path is outside an aspect, and after B or I inside one, so two scores are enough.
    closed, opened, backpointers = 0.0, -np.inf, []
    for outside, begin, inside, end, single in log_probabilities.tolist():
        (closed, closing), (opened, opening) = (
            max((closed + outside, OUTSIDE), (opened + end, END), (closed + single, SINGLE)),
            max((closed + begin, BEGIN), (opened + inside, INSIDE)),
        )
        backpointers.append((closing, opening))

    spans, stop, is_open = [], 0, False
    for word in reversed(range(len(backpointers))):
        boundary = backpointers[word][is_open]
        if boundary in (END, SINGLE):
            stop = word + 1
        if boundary in (BEGIN, SINGLE):
            spans.append((word, stop))
        is_open = boundary in (INSIDE, END)
    return spans[::-1]


def get_class_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Get the distribution over classes, given that the words of the (words, tags) `probabilities` are an aspect."""
    mass = probabilities[:, 1:].reshape(-1, _count_classes(probabilities)).sum(axis=0) + 1e-300
    return mass / mass.sum()
