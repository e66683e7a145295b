"""The output heads for utterances."""

import numpy as np

from mabsa_tf.configs import SCORE_LIMIT, UtteranceConfig
from mabsa_tf.data.labels import LabelSet, get_score_polarity
from mabsa_tf.data.rows import Values
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tensor_names import SCORE
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.heads import OutputHead, TeacherOutput, TextClassifierHead, register_output_head
from mabsa_tf.tasks.utterances.schema import Utterance

# A polarity is confident if the score would have to move this far to change it.
_CONFIDENT_MARGIN = 0.25


@register_output_head
class RegressorHead(OutputHead[UtteranceConfig, Utterance]):
    """One score. It merges to the network's scale, -3 to 3, and decodes to the model's `score_range`."""

    name = "regressor"
    monitors = {"mae": "min"}

    def __init__(self, config: UtteranceConfig) -> None:
        super().__init__(config)
        self.label_set = LabelSet.from_config(config)

    @property
    def is_enabled(self) -> bool:
        return self.config.labels is None

    def encode_labels(self, example: Example[Utterance], teacher: TeacherOutput | None) -> list[Arrays]:
        label = example.record.label
        gold = None if label is None else self.label_set.normalize_score(float(label))
        target = teacher.mix_targets(gold, teacher.outputs[self.key]) if teacher else np.array(gold, np.float32)
        return [{SCORE: target}] * len(example.windows)

    def merge_windows(self, example: Example[Utterance], outputs: list[Arrays]) -> np.ndarray:
        word_counts = [window.end - window.start for window in example.windows]
        score = np.average([float(output[SCORE]) for output in outputs], weights=word_counts)
        return np.asarray(np.clip(score, -SCORE_LIMIT, SCORE_LIMIT))

    def decode(self, example: Example[Utterance], merged: np.ndarray) -> Values:
        score = round(self.label_set.denormalize_score(float(merged)), 4)
        return {"score": score, "polarity": get_score_polarity(self.label_set.normalize_score(score))}

    def changes_confident_result(self, example: Example[Utterance], reference: np.ndarray, other: np.ndarray) -> bool:
        nearby = {get_score_polarity(float(reference) + shift) for shift in (-_CONFIDENT_MARGIN, _CONFIDENT_MARGIN)}
        return len(nearby) == 1 and get_score_polarity(float(other)) not in nearby


@register_output_head
class UtteranceClassifierHead(TextClassifierHead[UtteranceConfig, Utterance]):
    name = "utterance_classifier"
    label_field = "label"

    @property
    def is_enabled(self) -> bool:
        return self.config.labels is not None
