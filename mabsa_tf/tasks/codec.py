"""Raw input to NumPy tensors, and a network's outputs to results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mabsa_tf.configs import Config
from mabsa_tf.data.discovery import Paths
from mabsa_tf.data.frames import Inputs, read_objects
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.row_hashes import RowHashes
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities import MODALITIES, UnreadableMediaError
from mabsa_tf.modalities.base import Shape
from mabsa_tf.preprocessing.batching import Arrays, Engine, collate, unbatch
from mabsa_tf.preprocessing.normalization import has_markup
from mabsa_tf.preprocessing.tensor_names import PADDING_MASK, TOKEN_IDS
from mabsa_tf.preprocessing.tokenization import WindowTokenizer
from mabsa_tf.preprocessing.words import PREPROCESSING_VERSION, Word
from mabsa_tf.tasks.components import extend_record_class, get_model_label_set, make_modalities, make_output_heads
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.heads import OUTPUT_HEADS, TeacherOutput
from mabsa_tf.tasks.results import TEXT_ONLY_SUFFIX, Result
from mabsa_tf.utils.iteration import map_in_threads

TOKENIZER_FILE, _ROW_HASHES_FILE = "tokenizer.json", "training_rows.safetensors"
_RESULT_ATTRIBUTES = {field.name for field in fields(Result)}


class Batch(dict[str, np.ndarray]):
    """The named tensors of the SavedModel's signature. It has one row for each window of each input."""

    examples: list[Example]


@dataclass(frozen=True)
class Prediction:
    """An example, and each output head's merged outputs by its key; none if the example has an error."""

    example: Example
    outputs: Arrays


class Codec[ConfigType: Config]:
    """Encodes and decodes for one model, by composing a tokenizer, modalities and output heads.

    Training and prediction share it, and it needs no TensorFlow. Get one from `build_codec` or `load_codec`.

    Attributes:
        config: The model's settings.
        training_data: The fingerprint and row counts of each dataset that it was trained on.
        data_source: The files that `build_codec` read, which `optimize` reads by default.
        is_loaded: Whether it belongs to a saved model.
        row_hashes: The hashes of the rows that the model has seen.
    """

    base_record_class: ClassVar[type[Record]]
    split_words: ClassVar[Callable[[str, int], list[Word]]]

    def __init__(self, config: ConfigType, tokenizer_path: Path, version: int = PREPROCESSING_VERSION) -> None:
        self.config, self.preprocessing_version = config, version
        self.tokenizer = WindowTokenizer(tokenizer_path, config.max_pieces, config.lowercase, names_emoji=version > 1)
        self.record_class = extend_record_class(self.base_record_class, config)
        self.label_set = get_model_label_set(config, self.record_class)
        self.all_modalities = make_modalities(config)
        self.modalities = [modality for modality in self.all_modalities if modality.is_enabled]
        self.heads = [head for head in make_output_heads(config) if head.is_enabled]
        self.is_loaded, self.row_hashes = False, RowHashes()
        self.training_data: dict[str, Any] = {}
        self.data_source: tuple[Paths, ReadOptions] | None = None
        self._absent_tensors = {name: one for m in self.modalities for name, one in m.get_absent_tensors().items()}

    def fit(self, records: Sequence[Record]) -> None:
        """Prepare a new model's codec on its training `records`."""
        for modality in self.modalities:
            modality.fit([record for record in records if modality.get_input(record) is not None])

    def load(self, directory: Path) -> None:
        self.is_loaded = True
        for modality in self.modalities:
            modality.load(directory)
        if (directory / _ROW_HASHES_FILE).exists():
            self.row_hashes = RowHashes.load(directory / _ROW_HASHES_FILE)

    def save(self, directory: Path) -> None:
        (directory / TOKENIZER_FILE).write_bytes(self.tokenizer.source)
        self.row_hashes.save(directory / _ROW_HASHES_FILE)
        for modality in self.modalities:
            modality.save(directory)

    def calibrate(self, train: Sequence[Record], dev: Sequence[Prediction]) -> None:
        """Fit whatever lies between the trained network's outputs and the results."""

    def get_row_key(self, record: Record) -> bytes:
        """Get what identifies a row: its text and the other inputs that the model reads, but not its labels."""
        text = " ".join(record.text.casefold().split()).encode(errors="backslashreplace")
        return b"\0".join([text, *(modality.get_identity(record) for modality in self.modalities)])

    def get_input_shapes(self) -> dict[str, Shape]:
        """Get the shape of each input tensor, without the batch axis."""
        (example,) = self.encode_text([self.record_class.model_construct(text="text")])
        shapes: dict[str, Shape] = {name: (None,) * np.ndim(tensor) for name, tensor in example.inputs[0].items()}
        return shapes | {name: shape for modality in self.modalities for name, shape in modality.get_shapes().items()}

    def _get_second_segment(self, record: Any) -> list[Word]:
        """Get words that the encoder reads after each window of the text, and that get no prediction."""
        return []

    def _tokenize_record(self, record: Record) -> Example:
        words, warnings = type(self).split_words(record.text, self.preprocessing_version), list(record.warnings)
        if not words:
            return Example(record, error=f"{record.source_location}: the text is empty")
        if self.preprocessing_version == 1 and has_markup(record.text):
            warnings.append(
                "this format 1 model reads HTML entities and invisible characters literally; train it again"
            )
        windows = self.tokenizer.make_windows(words, self._get_second_segment(record))
        inputs = [
            {TOKEN_IDS: w.token_ids, PADDING_MASK: np.ones_like(w.token_ids)} | self._absent_tensors for w in windows
        ]
        return Example(record, words, windows, inputs, warnings)

    def encode_text(self, records: Sequence[Record]) -> list[Example]:
        """Encode each record as if it had no other modality."""
        return list(map(self._tokenize_record, records))

    def add_modalities(self, example: Example, training: bool = False) -> Example:
        """Get a copy of an example from `encode_text`, with the tensors of the record's other modalities."""
        for modality in self.all_modalities:
            if example.error or modality.get_input(example.record) is None:
                continue
            if not modality.is_enabled:
                warning = f"this model was trained without {modality.name} input, so it ignored the {modality.name}"
                example = replace(example, warnings=[*example.warnings, warning])
                continue
            extents = [
                (window.start / len(example.words), window.end / len(example.words)) for window in example.windows
            ]
            try:
                encoded = modality.encode(example.record, extents, training)
            except UnreadableMediaError as error:
                example = replace(example, warnings=[*example.warnings, f"{error}{TEXT_ONLY_SUFFIX}"])
            except MabsaError as error:
                example = Example(example.record, error=f"{example.record.source_location}: {error}")
            else:
                example = replace(
                    example,
                    inputs=[text | tensors for text, tensors in zip(example.inputs, encoded.windows, strict=True)],
                    warnings=example.warnings + encoded.warnings,
                    used_modalities=(*example.used_modalities, modality.name),
                )
        return example

    def encode_records(self, records: Sequence[Record], training: bool = False) -> list[Example]:
        """Encode one example for each record."""
        examples = self.encode_text(records)
        if all(modality.get_input(record) is None for modality in self.all_modalities for record in records):
            return examples
        return map_in_threads(partial(self.add_modalities, training=training), examples)

    def encode_rows(self, rows: Sequence[Row], options: ReadOptions) -> list[Example]:
        """Like `encode_records`, for unvalidated rows, whose labels are not read."""
        parser, records, invalid = RecordParser(self.record_class, options, labelled=False), [], {}
        for index, row in enumerate(rows):
            try:
                records.append(parser.parse_row(row))
            except MabsaError as error:
                invalid[index] = Example(parser.make_invalid_record(row), error=str(error))
        examples = iter(self.encode_records(records))
        return [invalid.get(index) or next(examples) for index in range(len(rows))]

    def encode_labels(self, example: Example, teacher: TeacherOutput | None = None) -> list[Arrays]:
        """Get the training targets of each window, named like the network's outputs."""
        by_head = [
            head.encode_labels(example, teacher if teacher and head.key in teacher.outputs else None)
            for head in self.heads
        ]
        return [
            {name: one for labels in window for name, one in labels.items()} for window in zip(*by_head, strict=True)
        ]

    def merge_window_outputs(self, examples: Sequence[Example], outputs: Iterable[Arrays]) -> Iterator[Prediction]:
        """Merge `outputs`, which has one item for each window of each of `examples`."""
        remaining = iter(outputs)
        for example in examples:
            windows = list(islice(remaining, len(example.inputs)))
            yield Prediction(
                example, {head.key: head.merge_windows(example, windows) for head in self.heads if windows}
            )

    def predict_examples(self, examples: Sequence[Example], engine: Engine) -> Iterator[Prediction]:
        """Run `engine` on `examples`, in batches of similar length."""
        return self.merge_window_outputs(examples, engine.run_windows([one for e in examples for one in e.inputs]))

    def decode_prediction(self, prediction: Prediction, probabilities: bool = False) -> Result:
        """Get the result of `prediction`, with every class's probability if `probabilities` is set."""
        example, record = prediction.example, prediction.example.record
        values = {
            name: value
            for head in (() if example.error else self.heads)
            for name, value in head.decode(example, prediction.outputs[head.key]).items()
        }
        if not probabilities:
            values.pop("probabilities", None)
            if "aspects" in values:
                values["aspects"] = [replace(aspect, probabilities=None) for aspect in values["aspects"]]
        return Result(
            id=record.id,
            text=record.text,
            error=example.error,
            warnings=example.warnings,
            extra=record.extra,
            used_modalities=example.used_modalities,
            output_fields=(self.label_set.class_field, *["probabilities"] * probabilities),
            outputs={name: value for name, value in values.items() if name not in _RESULT_ATTRIBUTES},
            **{name: value for name, value in values.items() if name in _RESULT_ATTRIBUTES},
        )

    def encode(self, inputs: Inputs) -> Batch:
        """Encode inputs as one padded batch.

        Args:
            inputs: Texts, records or a data frame, as `Model.predict` takes them.

        Returns:
            The named tensors that the SavedModel and the Keras model take.
        """
        examples = self.encode_rows(list(read_objects(inputs)), ReadOptions())
        if not examples:
            raise MabsaError("`inputs` is empty; give at least one.")
        for example in examples:
            if example.error:
                raise MabsaError(example.error)
        batch = Batch(collate([window for example in examples for window in example.inputs]))
        batch.examples = examples
        return batch

    def decode(self, batch: Batch, outputs: Mapping[str, ArrayLike], probabilities: bool = False) -> list[Result]:
        """Decode a network's outputs.

        Args:
            batch: The result of `encode`.
            outputs: The network's outputs for it.
            probabilities: Whether each classification includes the probability of every class.

        Returns:
            One result for each input of the batch.
        """
        predictions = self.merge_window_outputs(batch.examples, unbatch(outputs))
        return [self.decode_prediction(prediction, probabilities) for prediction in predictions]

    @classmethod
    def adapt_config(cls, config: ConfigType, records: Sequence[Any], is_fine_tuning: bool) -> ConfigType:
        """Get the config whose branches and outputs suit the training `records`. Fine-tuning keeps the branches."""
        for name in () if is_fine_tuning else config.modalities:
            config = MODALITIES[name](config).adapt_config(records)
        for name in config.output_heads:
            config = OUTPUT_HEADS[name](config).adapt_config(records)
        return config
