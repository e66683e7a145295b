"""The output heads for posts."""

from collections.abc import Sequence

import numpy as np

from mabsa_tf.configs import ChifnConfig
from mabsa_tf.data.labels import Label
from mabsa_tf.data.rows import Values
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tags import (
    OUTSIDE,
    compute_tag_probabilities,
    decode_spans,
    encode_tags,
    get_boundaries,
    get_class_probabilities,
    get_tag_boundaries,
)
from mabsa_tf.preprocessing.tensor_names import BOUNDARY_LOGITS, CHAIN_LOGITS, IGNORE_INDEX, TAG_LOGITS
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.heads import (
    CONFIDENT_PROBABILITY,
    ClassHead,
    TeacherOutput,
    TextClassifierHead,
    register_output_head,
)
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.tasks.posts.spans import get_word_range
from mabsa_tf.tasks.results import Aspect


def get_span_probabilities(example: Example[Post], tags: np.ndarray, start: int, end: int) -> np.ndarray:
    """Get the distribution over classes for a span of the text, from (words, tags) probabilities."""
    return get_class_probabilities(tags[slice(*get_word_range(example.words, start, end))])


@register_output_head
class TaggerHead(ClassHead[ChifnConfig, Post]):
    """Extracts and classifies aspects with one BIOES tag for each word. It merges to (words, tags) probabilities."""

    name = "tagger"
    monitors = {"joint_f1": "max", "asc_macro_f1": "max", "macro_f1": "max"}
    output_name = TAG_LOGITS

    @property
    def is_enabled(self) -> bool:
        return self.config.predicts_aspects and (self.config.tagger == "crf") == (self.output_name == CHAIN_LOGITS)

    @property
    def key(self) -> str:
        return TaggerHead.name

    def adapt_config(self, records: Sequence[Post]) -> ChifnConfig:
        # An output that gets no labels would degrade as the layers below it change, so it is dropped.
        return self.config.replace(predicts_aspects=any(post.aspects is not None for post in records))

    def _encode_gold_tags(self, example: Example[Post]) -> np.ndarray:
        post = example.record
        spans: list[tuple[int, int, int]] = []
        for start, end, label in post.aspects or ():
            first, stop = get_word_range(example.words, start, end)
            if not spans or first >= spans[-1][1]:  # of two aspects in one word, the first gets its tag
                spans.append((first, stop, self.class_names.index(label)))
        tags = encode_tags(len(example.words), spans, len(self.class_names))
        if post.aspects is None or not post.exhaustive:
            tags[tags == OUTSIDE] = IGNORE_INDEX
        return tags

    def encode_labels(self, example: Example[Post], teacher: TeacherOutput | None) -> list[Arrays]:
        tags = self._encode_gold_tags(example)
        if teacher:
            # A teacher of another preprocessing version may split the text into other words.
            indices = [get_word_range(teacher.words, word.start, word.end)[0] for word in example.words]
            predicted = teacher.outputs[self.key][indices]
            mixed = teacher.mix_targets(np.eye(predicted.shape[1])[tags], predicted)
            tags = np.where((tags == IGNORE_INDEX)[:, None], predicted, mixed).astype(np.float32)
        labels = {self.output_name: tags}
        if self.config.boundary_guidance:
            labels[BOUNDARY_LOGITS] = get_boundaries(tags, len(self.class_names))
        return [{name: one[window.start : window.end] for name, one in labels.items()} for window in example.windows]

    def merge_windows(self, example: Example[Post], outputs: list[Arrays]) -> np.ndarray:
        """Windows meet in the middle of their overlap, so that every word has context on both sides."""
        tags, covered = np.empty((len(example.words), len(get_tag_boundaries(len(self.class_names))))), 0
        for window, output in zip(example.windows, outputs, strict=True):
            overlap_midpoint = (window.start + covered) // 2
            logits = output[self.output_name][: window.end - window.start]
            probabilities = compute_tag_probabilities(logits, self.config.boundary_guidance == "product")
            tags[overlap_midpoint : window.end] = probabilities[overlap_midpoint - window.start :]
            covered = window.end
        return tags

    def _get_spans(self, example: Example[Post], tags: np.ndarray) -> list[tuple[int, int]]:
        if example.record.targets is not None:
            return [(start, end) for start, end, _ in example.record.targets]
        if urls := [index for index, word in enumerate(example.words) if word.is_url]:
            tags = tags.copy()
            tags[urls] = np.arange(tags.shape[1]) == OUTSIDE
        return [(example.words[first].start, example.words[stop - 1].end) for first, stop in decode_spans(tags)]

    def decode(self, example: Example[Post], merged: np.ndarray) -> Values:
        def classify_span(start: int, end: int) -> Aspect:
            fields = self.classify(get_span_probabilities(example, merged, start, end))
            return Aspect(example.record.text[start:end], start, end, **fields)

        return {"aspects": [classify_span(*span) for span in self._get_spans(example, merged)]}

    def changes_confident_result(self, example: Example[Post], reference: np.ndarray, other: np.ndarray) -> bool:
        before, after = (get_boundaries(tags, len(self.class_names)) for tags in (reference, other))
        is_confident = before.max(axis=1) >= CONFIDENT_PROBABILITY
        return bool(np.any(is_confident & (before.argmax(axis=1) != after.argmax(axis=1)))) or any(
            self.changes_confident_class(*(get_span_probabilities(example, tags, *span) for tags in (reference, other)))
            for span in self._get_spans(example, reference)
        )

    def get_labelled_distributions(self, example: Example[Post], merged: np.ndarray) -> list[tuple[np.ndarray, Label]]:
        aspects = example.record.aspects or ()
        return [(get_span_probabilities(example, merged, start, end), str(label)) for start, end, label in aspects]


@register_output_head
class CrfHead(TaggerHead):
    """The tagger, from a CRF's conditional logits."""

    name = "crf"
    output_name = CHAIN_LOGITS


@register_output_head
class PostClassifierHead(TextClassifierHead[ChifnConfig, Post]):
    name = "post_classifier"
    label_field = "polarity"

    @property
    def is_enabled(self) -> bool:
        return self.config.predicts_polarity

    def adapt_config(self, records: Sequence[Post]) -> ChifnConfig:
        return self.config.replace(predicts_polarity=any(post.polarity is not None for post in records))
