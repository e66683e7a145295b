"""Prediction over files: in order, in constant memory, and resumable."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from mabsa_tf.data.readers import read_rows
from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.data.writers import encode_json_line, write_rows
from mabsa_tf.errors import MabsaError, format_count
from mabsa_tf.inference.model import Model
from mabsa_tf.tasks.results import Result, has_unreadable_media
from mabsa_tf.utils.files import compute_sha256, create_with_mode_of, lock_path
from mabsa_tf.utils.logging import logger, make_progress_bar
from mabsa_tf.utils.ray_cluster import map_on_ray

_MAX_LOGGED_MESSAGES = 20
_JOURNAL_START = b'{"run": "'


class PredictionCounts:
    """Counts a run's rows, errors and warnings, and logs the first few. `on_result` gets each output record."""

    def __init__(self, on_result: Callable[[Values], object] | None = None) -> None:
        self.row_count = self.error_count = self.warning_count = self.unreadable_count = 0
        self._on_result = on_result
        self._logged: set[str] = set()

    def add_result(self, result: Values) -> None:
        self.row_count += 1
        self.error_count += "error" in result
        self.warning_count += bool(result["warnings"])
        self.unreadable_count += has_unreadable_media(result["warnings"])
        if self._on_result:
            self._on_result(result)
        errors = [f"Error: {result['error']}"] if "error" in result else []
        for message in (*errors, *(f"Warning: {warning}" for warning in result["warnings"])):
            if message not in self._logged and len(self._logged) < _MAX_LOGGED_MESSAGES:
                self._logged.add(message)
                logger.warning(message)

    def format_totals(self) -> str:
        unreadable = f", {self.unreadable_count} of them for unreadable media" * bool(self.unreadable_count)
        return (
            f"{format_count(self.row_count, 'row')}: {self.error_count} not predicted, "
            f"{self.warning_count} with warnings{unreadable}."
        )


@dataclass(frozen=True)
class PredictionInput:
    """What a run predicts: `files`, or `rows` from the command line. With `workers`, Ray does the prediction."""

    options: ReadOptions
    files: Sequence[Path] = ()
    rows: Sequence[Row] = ()
    probabilities: bool = False
    workers: int | None = None

    def read_rows(self) -> Iterator[Row]:
        return chain(self.rows, (row for path in self.files for row in read_rows(path, self.options)))


def _make_predictor(
    load_model: Callable[[], Model], options: ReadOptions, probabilities: bool
) -> Callable[[list[Row]], list[Result]]:
    return partial(load_model().predict_chunk, options=options, probabilities=probabilities)


def predict_rows(model: Model, source: PredictionInput, counts: PredictionCounts) -> Iterator[Result]:
    """Yield the results of the rows that `counts` has not counted yet."""

    def read_chunks() -> Iterator[list[Row]]:
        return model.split_rows(islice(source.read_rows(), counts.row_count, None), source.options)

    if source.workers:
        worker_options = replace(source.options, on_warning=logger.warning)
        make_predictor = partial(_make_predictor, model.get_loader(), worker_options, source.probabilities)
        chunks = map_on_ray(read_chunks, make_predictor, source.workers)
    else:
        chunks = (model.predict_chunk(chunk, source.options, source.probabilities) for chunk in read_chunks())
    with closing(chunks), make_progress_bar("Predicting", None) as progress_bar:
        for result in chain.from_iterable(chunks):
            counts.add_result(result.to_dict())
            progress_bar.update()
            yield result


def _make_journal_header(model: Model, source: PredictionInput) -> bytes:
    checksums = list(map(compute_sha256, source.files))
    identity = ascii((model.directory.manifest, model.engine_name, source.options, source.probabilities, checksums))
    return encode_json_line({"run": hashlib.sha256(identity.encode()).hexdigest()})


def _resume_from_journal(journal: Path, header: bytes, counts: PredictionCounts) -> None:
    """Count the journal's complete rows, and truncate what follows them."""
    with journal.open("rb+") as file:
        if (first_line := file.readline()) != header and first_line.endswith(b"\n"):
            raise MabsaError(f"{journal} is from another model, input or options. Omit `resume` (--resume) to restart.")
        end = len(first_line) if first_line == header else 0
        for line in file:
            if not line.endswith(b"}\n") or b"\0" in line:
                break
            counts.add_result(json.loads(line))
            end += len(line)
        file.truncate(end)
    logger.info(f"Resuming after row {counts.row_count}.")


def _check_journal(journal: Path) -> None:
    if journal.exists():
        with journal.open("rb") as file:
            if not _JOURNAL_START.startswith(file.read(len(_JOURNAL_START))):
                raise MabsaError(f"{journal} exists and is not a journal of ours. Move it, or choose another output.")


def predict_to_file(
    model: Model, source: PredictionInput, output: Path, counts: PredictionCounts, resume: bool, overwrite: bool
) -> None:
    """Append results to a journal as they come, and write `output` from it atomically at the end."""
    output.parent.mkdir(parents=True, exist_ok=True)
    journal, header = output.with_name(f"{output.name}.partial"), _make_journal_header(model, source)

    def read_journal() -> Iterator[Values]:
        with journal.open("rb") as file:
            yield from map(json.loads, islice(file, 1, None))

    with lock_path(journal):
        _check_journal(journal)
        if resume and journal.exists():
            _resume_from_journal(journal, header, counts)
        create_with_mode_of(journal, output)
        try:
            with journal.open("ab" if resume else "wb") as file:
                file.write(b"" if file.tell() else header)
                for result in predict_rows(model, source, counts):
                    file.write(encode_json_line(result.to_dict()))
                    file.flush()
        finally:
            if not counts.row_count:
                journal.unlink(missing_ok=True)
        if counts.error_count == counts.row_count and (output.exists() or not counts.row_count):
            logger.warning(f"No row was predicted, so {output} is not written.")
        else:
            try:
                write_rows(output, read_journal, overwrite)
            except MabsaError as error:
                raise MabsaError(
                    f"{error} The results are in {journal}: rename it to NEW_OUTPUT.partial, and resume with that."
                ) from None
        journal.unlink(missing_ok=True)
