"""One model's request handlers, from a body's bytes to the response's."""

import json
import threading
from collections.abc import Sequence
from pathlib import PurePath

from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record, Url
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.data.writers import encode_json_line
from mabsa_tf.errors import MabsaError
from mabsa_tf.inference.explanation import explain_example, parse_explained_row
from mabsa_tf.inference.model import Model
from mabsa_tf.preprocessing.batching import Engine
from mabsa_tf.serving import limits
from mabsa_tf.serving.bodies import parse_body
from mabsa_tf.serving.jobs import Job
from mabsa_tf.serving.schemas import ModalityInfo, ModelInfo, RequestObject, make_request_schemas
from mabsa_tf.serving.slicing import encode_in_slices, make_sliced_engine
from mabsa_tf.tasks import Example
from mabsa_tf.tasks.explanation import get_score_range
from mabsa_tf.tasks.heads import ClassHead

# Loading is serialized, since starting TensorFlow redirects standard error.
_ENGINE_LOADING_LOCK = threading.Lock()


def _names_file(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_names_file, value.values() if isinstance(value, dict) else value))
    return isinstance(value, PurePath | Url)


def _check_no_paths(record: Record) -> Record:
    """A registered modality can turn a string into a path in another field than its `file_field`."""
    for name, value in record:
        if _names_file(value):
            raise MabsaError(f"{record.source_location}: {name} names a file, and the server opens no path or URL")
    return record


def _make_row(source_location: str, item: RequestObject) -> Row:
    return Row(source_location, item.model_dump(exclude_unset=True, warnings=False))


class ServedModel:
    """A model under the name by which requests address it.

    Args:
        name: The name in its routes.
        model: The loaded model.

    Attributes:
        info: Its entry in `/models`.
        input_schema: The schema of one input.
        predict_schema: The schema of a prediction request.
    """

    def __init__(self, name: str, model: Model) -> None:
        self._model, self.codec = model, model.codec
        self._explanation_engine: Engine | None = None
        file_fields = frozenset(one.file_field for one in self.codec.all_modalities if one.file_field)
        self.input_schema, self.predict_schema = make_request_schemas(self.codec.record_class, file_fields)
        modalities = [
            ModalityInfo(
                name=one.name,
                field=one.input_field,
                media_types=one.media_types if one.input_field == one.file_field else None,
            )
            for one in self.codec.modalities
        ]
        self.info = ModelInfo(
            name=name,
            task=model.config.task,
            media=modalities[0].field if modalities else None,
            engine=model.engine_name,
            modalities=modalities,
            fields=list(self.input_schema.model_fields),
            labels=next((list(head.class_names) for head in self.codec.heads if isinstance(head, ClassHead)), None),
            score_range=get_score_range(self.codec),
        )

    def _encode_rows(self, job: Job, rows: Sequence[Row], keeps_errors: bool) -> list[Example]:
        parser = RecordParser(self.codec.record_class, ReadOptions(), labelled=False)
        records, invalid, target_count = [], {}, 0
        for index, row in enumerate(rows):
            job.check_active()
            try:
                records.append(_check_no_paths(parser.parse_row(row)))
            except MabsaError as error:
                if not keeps_errors:
                    raise
                invalid[index] = Example(parser.make_invalid_record(row), error=str(error))
            else:
                target_count += limits.count_targets(records[-1])
                limits.check_limit(target_count, limits.MAX_REQUEST_TARGETS, "targets, counting each mention")
        examples = encode_in_slices(job, self.codec, records)
        for example in examples:
            if example.error and not keeps_errors:
                raise MabsaError(example.error)
        remaining = iter(examples)
        return [invalid.get(index) or next(remaining) for index in range(len(rows))]

    def predict(self, body: bytes, job: Job) -> bytes:
        """Handle a prediction request on its job's thread.

        Args:
            body: The request's body.
            job: Its job.

        Returns:
            The response's body.
        """
        request = parse_body(body, self.predict_schema)
        rows = [_make_row(f"input {index}", item) for index, item in enumerate(request.inputs)]
        limits.check_rows(rows)
        character_count = sum(len(row.values["text"]) for row in rows)
        with job.scheduler.reserve_capacity(len(rows) + character_count // limits.CHARACTERS_PER_ROW):
            examples = self._encode_rows(job, rows, keeps_errors=request.on_error == "keep")
            engine = make_sliced_engine(job, self._model.get_engine(), examples, shares_batches=True)
            results, size = [], 0
            for prediction in self.codec.predict_examples(examples, engine):
                job.check_active()
                result = self.codec.decode_prediction(prediction, request.probabilities)
                results.append(encode_json_line(result.to_dict()).rstrip())
                size += len(results[-1])
                limits.check_limit(size, limits.MAX_BODY_BYTES, "bytes in its response")
        return b'{"results": [%b], "engine": %b}\n' % (b", ".join(results), json.dumps(engine.name).encode())

    def _load_explanation_engine(self, example: Example) -> Engine:
        """Only explanations wait for this: it runs on a job's thread, and so does the first call's graph setup."""
        if self._explanation_engine is None:
            with _ENGINE_LOADING_LOCK:
                if self._explanation_engine is None:
                    engine = self._model.get_engine(self._model.explanation_engine_name)
                    if engine.name != self._model.engine_name:
                        engine.run_windows(example.inputs[:1])
                    self._explanation_engine = engine
        return self._explanation_engine

    def explain(self, body: bytes, job: Job) -> bytes:
        """Handle a request for an explanation on its job's thread.

        Args:
            body: The request's body.
            job: Its job.

        Returns:
            The response's body.
        """
        row = _make_row("input", parse_body(body, self.input_schema))
        limits.check_rows([row])
        with job.scheduler.reserve_capacity(limits.ROWS_PER_EXPLANATION):
            record = _check_no_paths(parse_explained_row(self.codec, row, ReadOptions()))
            (example,) = encode_in_slices(job, self.codec, [record])
            engine = make_sliced_engine(job, self._load_explanation_engine(example), [example], shares_batches=False)
            explanation = explain_example(self.codec, engine, example)
            response = encode_json_line(explanation.to_dict() | {"html": explanation.to_html()})
        limits.check_limit(len(response), limits.MAX_BODY_BYTES, "bytes in its response")
        return response
