"""A loaded model."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mabsa_tf.data.datasets import Data
from mabsa_tf.data.frames import Inputs, get_data_frame, read_objects
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.data.splitting import check_split_name
from mabsa_tf.errors import MabsaError, format_count, format_list
from mabsa_tf.evaluation.scoring import compute_pooled_metrics, decode_scored_rows
from mabsa_tf.evaluation.selection import select_evaluation_records
from mabsa_tf.evaluation.validation import load_data_for_model, log_warnings
from mabsa_tf.inference.engines import SAVED_MODEL_ENGINE, load_engine, select_engine
from mabsa_tf.preprocessing.batching import Engine
from mabsa_tf.reporting.pages import check_page_path
from mabsa_tf.saving.directory import ModelDirectory
from mabsa_tf.tasks import Prediction
from mabsa_tf.tasks.metrics import Metrics
from mabsa_tf.tasks.results import Result, Results
from mabsa_tf.utils.iteration import iterate_chunks, split_into_chunks
from mabsa_tf.utils.logging import logger
from mabsa_tf.utils.tensorflow_startup import check_not_forked, start_tensorflow

if TYPE_CHECKING:
    import keras

    from mabsa_tf.tasks.explanation import Explanation


class Model:
    """Predicts from raw input. Get one from `mabsa_tf.load`. It is pickled as its path, for process pools.

    Attributes:
        config: Its settings.
        codec: Its encoding and decoding.
        engine_name: "reference" for the SavedModel, or the name of the optimized engine, such as "onnx-int8".
    """

    def __init__(self, path: str | os.PathLike[str], engine: str = "auto", device: str = "auto") -> None:
        self.directory = ModelDirectory(path)
        self.config, self.codec = self.directory.config, self.directory.load_codec()
        self.engine_name = select_engine(self.directory, engine, device)
        self.explanation_engine_name = self.engine_name if engine == "optimized" else SAVED_MODEL_ENGINE
        self._device = device
        self._engines: dict[tuple[int, str], Engine] = {}

    def get_loader(self) -> Callable[[], Model]:
        """Get a picklable function that loads this model, with this engine, once in each process."""
        engine = SAVED_MODEL_ENGINE if self.engine_name == SAVED_MODEL_ENGINE else "optimized"
        return functools.partial(_load_once, self.directory.path, self.directory.manifest["run"], engine, self._device)

    def __reduce__(self) -> tuple[Callable[[], Model], tuple[()]]:
        return self.get_loader(), ()

    def get_engine(self, name: str | None = None) -> Engine:
        """Get an engine, by default `engine_name`, loading it on first use. A forked child loads its own."""
        name = name or self.engine_name
        if name == SAVED_MODEL_ENGINE:
            check_not_forked()
        if (key := (os.getpid(), name)) not in self._engines:
            self._engines[key] = load_engine(self.directory, name, self._device)
        return self._engines[key]

    @functools.cached_property
    def keras_model(self) -> keras.Model:
        """The compiled `keras.Model`, built on first use. Training it changes neither the directory nor `predict`."""
        start_tensorflow()
        from mabsa_tf.saving.saved_model import restore_bundle

        bundle = restore_bundle(self.directory)
        return bundle.compile(bundle.model)

    def make_row(self, source_location: str, values: Values) -> Row:
        """Make a row from an interface that offers the fields of all models; those left out are None."""
        given = {name: value for name, value in values.items() if value is not None}
        if unknown := [name for name in given if name not in self.codec.record_class.model_fields]:
            raise MabsaError(f"{self.directory.name} is a model for {self.config.task}, which have no {unknown[0]}.")
        return Row(source_location, given)

    def split_rows(self, rows: Iterable[Row], options: ReadOptions) -> Iterator[list[Row]]:
        """Split `rows` into the chunks that are predicted together, by this process or by a worker."""
        checked = RecordParser(self.codec.record_class, options, labelled=False).check_rows(rows)
        return split_into_chunks(
            checked, lambda row: sum(len(one) for one in row.values.values() if isinstance(one, str))
        )

    def predict_chunk(self, rows: Sequence[Row], options: ReadOptions, probabilities: bool = False) -> list[Result]:
        engine = self.get_engine()
        predictions = self.codec.predict_examples(self.codec.encode_rows(rows, options), engine)
        return [self.codec.decode_prediction(prediction, probabilities) for prediction in predictions]

    def predict_records(self, records: Sequence[Record], description: str) -> Iterator[Prediction]:
        """Predict validated `records` a chunk at a time, with a progress bar named `description`."""
        for chunk, _ in iterate_chunks(records, description):
            yield from self.codec.predict_examples(self.codec.encode_records(chunk), self.get_engine())

    def predict_iter(
        self,
        inputs: Inputs,
        on_error: Literal["raise", "keep"] = "raise",
        options: ReadOptions | None = None,
        probabilities: bool = False,
    ) -> Iterator[Result]:
        """Like `predict`, but lazy: it holds only a chunk of the inputs at a time."""
        if on_error not in ("raise", "keep"):
            raise MabsaError(f"`on_error` must be 'raise' or 'keep'. Received: {on_error!r}.")
        options = options or ReadOptions()
        for chunk in self.split_rows(read_objects(inputs), options):
            for result in self.predict_chunk(chunk, options, probabilities):
                if result.error and on_error == "raise":
                    raise MabsaError(result.error)
                yield result

    def predict(
        self,
        inputs: Inputs,
        on_error: Literal["raise", "keep"] = "raise",
        options: ReadOptions | None = None,
        probabilities: bool = False,
    ) -> Results:
        """Predict each input.

        Args:
            inputs: A text or a record, or an iterable of those, such as `read_rows` or a Hugging Face dataset gives;
                or a pandas or Polars data frame.
            on_error: With "raise", an invalid input raises MabsaError. With "keep", its result has an `error`.
            options: How columns map to fields, and where media files are.
            probabilities: Whether each classification includes the probability of every class.

        Returns:
            One result for each input, in order. `to_frame()` converts them to a data frame.
        """
        frame = get_data_frame(inputs)
        results = Results(self.predict_iter(inputs if frame is None else frame, on_error, options, probabilities))
        results.input_frame = frame
        return results

    def explain(self, item: str | Mapping[str, Any] | Row, options: ReadOptions | None = None) -> Explanation:
        """Explain a prediction by occluding parts of the input.

        It uses the SavedModel unless the model was loaded with `engine="optimized"`, since int8's rounding is as large
        as the differences that it measures.

        Args:
            item: A text or a record.
            options: How columns map to fields, and where media files are.

        Returns:
            The result, and the attribution to each part.
        """
        from mabsa_tf.inference.explanation import explain_row

        (row,) = read_objects([item])
        return explain_row(self.codec, self.get_engine(self.explanation_engine_name), row, options or ReadOptions())

    def evaluate(
        self,
        data: Data,
        split: str = "test",
        options: ReadOptions | None = None,
        report: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> Metrics:
        """Measure the model on labelled data. Rows that it was trained on are left out, and counted.

        Args:
            data: Files or directories, records, a data frame or a Hugging Face dataset.
            split: The split to score. A dataset without splits is scored completely.
            options: How to read the data.
            report: An HTML page to write, with the confusion matrix, the calibration and the worst errors.
            overwrite: Whether `report` may replace a file that is not an earlier report.

        Returns:
            The pooled metrics, the engine's name, and each dataset's metrics under "data_sets".
        """
        page = check_page_path(report, overwrite) if report else None
        split, options = check_split_name(split), options or ReadOptions()
        datasets = load_data_for_model(data, self.config, options).datasets
        log_warnings(datasets, options)
        selections = select_evaluation_records(datasets, split, self.codec)
        training_row_count = sum(selection.training_row_count for selection in selections.values())
        if not any(selection.records for selection in selections.values()):
            reason = f" besides {format_count(training_row_count, 'training row')}" * bool(training_row_count)
            raise MabsaError(f"The data has no {split} rows{reason}. Choose another `split` (--split).")
        scored = {
            name: decode_scored_rows(self.codec, self.predict_records(selection.records, "Evaluating"))
            for name, selection in selections.items()
        }
        rows = [row for dataset_rows in scored.values() for row in dataset_rows]
        messages = [row.result.error for row in rows if row.result.error]
        messages += [f"{row.record.source_location}: {warning}" for row in rows for warning in row.result.warnings]
        if messages:
            logger.warning(f"Some rows were not predicted in full:{format_list(messages)}")
        metrics = compute_pooled_metrics(self.codec, scored) | {"engine": self.engine_name}
        metrics |= {"training_rows": training_row_count} if training_row_count else {}
        if page:
            from mabsa_tf.evaluation.error_analysis import write_error_report

            write_error_report(page, self.directory.name, self.codec, rows, metrics, overwrite)
        return metrics


@functools.lru_cache(maxsize=4)
def _load_once(path: Path, run: str, engine: str, device: str) -> Model:
    """A pool pickles the model with every task, and `run` tells a replaced directory from the one that was loaded."""
    return Model(path, engine, device)


def load(path: str | os.PathLike[str], engine: str = "auto", device: str = "auto") -> Model:
    """Load a model directory. No network access is needed.

    Args:
        path: The directory.
        engine: "reference" for the SavedModel, "optimized" for the engine that `optimize` added, or "auto" for the
            latter where it can run and there is no GPU.
        device: "auto", "cpu" or "gpu".

    Returns:
        The model.
    """
    model = Model(path, engine, device)
    model.get_engine()
    log_engine(model, engine)
    return model


def log_engine(model: Model, requested: str) -> None:
    if requested == "auto" and model.engine_name != SAVED_MODEL_ENGINE:
        logger.warning(
            f"Engine: {model.engine_name}. Uncertain results can differ from those of the SavedModel, which "
            "`engine='reference'` (--engine reference) selects."
        )
    else:
        logger.info(f"Engine: {model.engine_name}.")
