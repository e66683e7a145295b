"""The codec for posts, which adds word positions, dependency graphs, captions and calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from mabsa_tf.configs import ChifnConfig
from mabsa_tf.data.records import Record
from mabsa_tf.preprocessing.parsing import DependencyParser
from mabsa_tf.preprocessing.tensor_names import ADJACENCY, WORD_MASK, WORD_STARTS
from mabsa_tf.preprocessing.words import Word, split_post
from mabsa_tf.tasks.calibration import Calibration
from mabsa_tf.tasks.codec import Codec, Prediction
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.heads import ClassHead
from mabsa_tf.tasks.posts import heads  # noqa: F401  (registers them)
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.utils.files import read_json, write_json

_PARSER_DIRECTORY, _CALIBRATION_FILE = "parser", "calibration.json"
_MAX_CAPTION_CHARACTERS = 2000  # more than a window takes of it


class PostCodec(Codec[ChifnConfig]):
    base_record_class = Post
    split_words = split_post
    parser: DependencyParser | None = None
    calibration = Calibration()

    @classmethod
    def adapt_config(cls, config: ChifnConfig, records: Sequence[Post], is_fine_tuning: bool) -> ChifnConfig:
        config = config.replace(captions=config.captions and (is_fine_tuning or any(post.caption for post in records)))
        return super().adapt_config(config, records, is_fine_tuning)

    def fit(self, records: Sequence[Record]) -> None:
        super().fit(records)
        self.parser = DependencyParser(self.config.parser) if self.config.parser else None

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.parser = DependencyParser(directory / _PARSER_DIRECTORY) if self.config.parser else None
        if self.config.calibrate and (directory / _CALIBRATION_FILE).exists():  # a base model may have none
            self.set_calibration(Calibration(**read_json(directory / _CALIBRATION_FILE)))

    def save(self, directory: Path) -> None:
        super().save(directory)
        if self.parser:
            self.parser.save(directory / _PARSER_DIRECTORY)
        if self.config.calibrate:
            write_json(directory / _CALIBRATION_FILE, asdict(self.calibration))

    def _get_class_heads(self) -> list[ClassHead]:
        return [head for head in self.heads if isinstance(head, ClassHead)]

    def set_calibration(self, calibration: Calibration) -> None:
        self.calibration = calibration
        for head in self._get_class_heads():
            head.calibration = calibration

    def calibrate(self, train: Sequence[Record], dev: Sequence[Prediction]) -> None:
        if not self.config.calibrate:
            return
        pairs = [
            pair
            for prediction in dev
            for head in self._get_class_heads()
            for pair in head.get_labelled_distributions(prediction.example, prediction.outputs[head.key])
        ]
        names, counts = self.label_set.class_names, Counter(label for post in train for label in post.get_labels())
        distributions, labels = (
            np.array([one for one, _ in pairs]),
            np.array([names.index(label) for _, label in pairs]),
        )
        train_counts = np.array([counts[name] for name in names])
        self.set_calibration(
            Calibration.fit(distributions, labels, train_counts) if pairs and counts else Calibration()
        )

    def _get_second_segment(self, record: Post) -> list[Word]:
        caption = record.caption if self.config.captions else None
        return split_post(caption[:_MAX_CAPTION_CHARACTERS], self.preprocessing_version) if caption else []

    def encode_text(self, records: Sequence[Record]) -> list[Example]:
        examples = super().encode_text(records)
        sentences = (
            [word.form for word in e.words[window.start : window.end]] for e in examples for window in e.windows
        )
        adjacencies = iter(self.parser.compute_adjacencies(sentences)) if self.parser else None

        def add_word_tensors(example: Example[Post]) -> Example[Post]:
            inputs = [
                tensors
                | {WORD_STARTS: window.word_starts, WORD_MASK: np.ones_like(window.word_starts)}
                | ({ADJACENCY: next(adjacencies)} if adjacencies else {})
                for window, tensors in zip(example.windows, example.inputs, strict=True)
            ]
            ignores_targets = example.record.targets is not None and not self.config.predicts_aspects
            warnings = ["this model was trained on whole posts, so it ignored the targets"] * ignores_targets
            return replace(example, inputs=inputs, warnings=example.warnings + warnings)

        return list(map(add_word_tensors, examples))
