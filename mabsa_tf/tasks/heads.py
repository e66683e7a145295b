"""The interface of an output head, and the classifier of whole texts that both tasks use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from mabsa_tf.configs import Config
from mabsa_tf.data.labels import Label, LabelSet
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import Values
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tags import compute_softmax
from mabsa_tf.preprocessing.tensor_names import CLASS_LOGITS, IGNORE_INDEX
from mabsa_tf.preprocessing.words import Word
from mabsa_tf.tasks.calibration import Calibration
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.metrics import Metrics, ScoredRow
from mabsa_tf.utils.registry import Registry

# An optimized engine must not change a decision that the SavedModel makes with at least this probability.
CONFIDENT_PROBABILITY = 0.9


@dataclass(frozen=True)
class TeacherOutput:
    """A teacher's merged outputs for one record, over its own `words`. `weight` is its weight in a labelled target."""

    words: list[Word]
    outputs: Arrays
    weight: float

    def mix_targets(self, gold: np.ndarray | float | None, predicted: np.ndarray) -> np.ndarray:
        mixed = predicted if gold is None else self.weight * predicted + (1 - self.weight) * gold
        return np.asarray(mixed, np.float32)


class OutputHead[ConfigType: Config, RecordType: Record](ABC):
    """Encodes one kind of label, and decodes the network's outputs for it. It imports no TensorFlow.

    Subclass it, pass the class to `register_output_head`, and list its `name` in a config's `output_heads`.

    Attributes:
        name: Its registered name.
        fields: A Record subclass that declares its label fields, and names them in `label_fields`.
        monitors: The metrics that may select the best epoch, each with its mode. The first that dev has is used.
    """

    name: ClassVar[str]
    fields: ClassVar[type[Record]] = Record
    monitors: ClassVar[dict[str, Literal["min", "max"]]] = {}

    def __init__(self, config: ConfigType) -> None:
        self.config = config

    @property
    def is_enabled(self) -> bool:
        """Whether the network has this head's outputs."""
        return True

    @property
    def key(self) -> str:
        """The name of its merged output. Heads with one key can learn from each other."""
        return self.name

    def adapt_config(self, records: Sequence[RecordType]) -> ConfigType:
        """Get the config whose outputs suit the labels of the training `records`."""
        return self.config

    @abstractmethod
    def encode_labels(self, example: Example[RecordType], teacher: TeacherOutput | None) -> list[Arrays]:
        """Get the training targets of each window, named like the network's outputs."""

    @abstractmethod
    def merge_windows(self, example: Example[RecordType], outputs: list[Arrays]) -> np.ndarray:
        """Merge the `outputs` of the example's windows into one array for the whole text."""

    @abstractmethod
    def decode(self, example: Example[RecordType], merged: np.ndarray) -> Values:
        """Get the result's fields from the array of `merge_windows`. Their values must be serializable as JSON."""

    def compute_metrics(self, rows: Sequence[ScoredRow[RecordType]]) -> Metrics:
        """Compute metrics beyond those of the task."""
        return {}

    def changes_confident_result(self, example: Example[RecordType], reference: np.ndarray, other: np.ndarray) -> bool:
        """Whether the merged outputs of another engine change a confident decision of the `reference` ones."""
        return not np.allclose(reference, other, atol=0.1, rtol=0.05)


class ClassHead[ConfigType: Config, RecordType: Record](OutputHead[ConfigType, RecordType]):
    """A head that decides between the classes of the model's label set."""

    def __init__(self, config: ConfigType) -> None:
        super().__init__(config)
        self.label_set = replace(LabelSet.from_config(config), codes=None)
        self.class_names = self.label_set.class_names
        self.calibration = Calibration()

    def classify(self, distribution: np.ndarray) -> Values:
        """Get the class, its confidence and all probabilities, as result fields."""
        probabilities = [round(float(value), 4) for value in self.calibration.get_probabilities(distribution)]
        index = self.calibration.select_class(distribution)
        return {
            self.label_set.class_field: self.class_names[index],
            "confidence": probabilities[index],
            "probabilities": dict(zip(self.class_names, probabilities, strict=True)),
        }

    def changes_confident_class(self, reference: np.ndarray, other: np.ndarray) -> bool:
        is_confident = self.classify(reference)["confidence"] >= CONFIDENT_PROBABILITY
        return is_confident and self.calibration.select_class(reference) != self.calibration.select_class(other)

    @abstractmethod
    def get_labelled_distributions(
        self, example: Example[RecordType], merged: np.ndarray
    ) -> list[tuple[np.ndarray, Label]]:
        """Pair each of the record's labels with the predicted distribution, for calibration."""


class TextClassifierHead[ConfigType: Config, RecordType: Record](ClassHead[ConfigType, RecordType]):
    """One class for the whole text, whose label is in the record's `label_field`."""

    label_field: ClassVar[str]
    monitors = {"post_macro_f1": "max", "macro_f1": "max"}

    def encode_labels(self, example: Example[RecordType], teacher: TeacherOutput | None) -> list[Arrays]:
        label = getattr(example.record, self.label_field)
        index = None if label is None else self.class_names.index(label)
        if teacher:
            gold = None if index is None else np.eye(len(self.class_names))[index]
            target = teacher.mix_targets(gold, teacher.outputs[self.key])
        else:
            target = np.array(IGNORE_INDEX if index is None else index, np.int32)
        return [{CLASS_LOGITS: target}] * len(example.windows)

    def merge_windows(self, example: Example[RecordType], outputs: list[Arrays]) -> np.ndarray:
        return np.mean([compute_softmax(output[CLASS_LOGITS]) for output in outputs], axis=0)

    def decode(self, example: Example[RecordType], merged: np.ndarray) -> Values:
        return self.classify(merged)

    def changes_confident_result(self, example: Example[RecordType], reference: np.ndarray, other: np.ndarray) -> bool:
        return self.changes_confident_class(reference, other)

    def get_labelled_distributions(
        self, example: Example[RecordType], merged: np.ndarray
    ) -> list[tuple[np.ndarray, Label]]:
        label = getattr(example.record, self.label_field)
        return [] if label is None else [(merged, label)]


OUTPUT_HEADS = Registry[type[OutputHead]]("output head")


def register_output_head[HeadType: type[OutputHead]](head_class: HeadType) -> HeadType:
    """Register an OutputHead subclass under its `name`. This works as a class decorator."""
    OUTPUT_HEADS[head_class.name] = head_class
    return head_class
