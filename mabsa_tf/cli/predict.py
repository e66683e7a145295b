from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Exit, Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_json_line, print_text
from mabsa_tf.errors import MabsaError

if TYPE_CHECKING:
    from mabsa_tf.tasks.results import Result


def _print_result(result: Result, as_json: bool, with_text: bool) -> None:
    if as_json:
        print_json_line(result.to_dict())
    elif with_text:
        print_text(" ".join(str(result.text or "").split()) + "\n  " + result.format_summary().replace("\n", "\n  "))
    elif not result.error:
        print_text(result.format_summary())


def predict_inputs(
    model_path: options.ModelPath,
    text: Annotated[str | None, Option(help="One text.")] = None,
    input_path: Annotated[
        Path | None, Option("--input", metavar="FILE", help="A file, or a directory of parts.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help=".jsonl, .parquet, .csv, .tsv or .xlsx.")] = None,
    images: options.Images = None,
    audio: options.AudioFiles = None,
    targets: options.Targets = None,
    fields: options.Fields = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Give the probability of every class.")] = False,
    report: Annotated[
        Path | None, Option(metavar="PAGE", help="Write an HTML summary of aspects and polarities.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the last row of an interrupted run.")] = False,
    overwrite: options.Overwrite = False,
    workers: Annotated[
        int | None, Option(min=1, max=10_000, metavar="N", help="Predict on Ray, in N processes.")
    ] = None,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
) -> None:
    """Predict one text, or every row of a file."""
    if (text is None) == (input_path is None):
        raise BadParameter("give either --text or --input.")
    if input_path and (images or targets or fields):
        raise BadParameter("--image, --target and --field go with --text; in a file, they are columns.")
    if not input_path and (report or workers or resume or columns or format_name):
        raise BadParameter("--report, --workers, --resume, --column and --format need --input.")
    if resume and not output:
        raise BadParameter("--resume needs --output.")
    if workers and (device == "gpu" or plugins):
        raise BadParameter("--workers takes neither --device gpu nor --plugin.")
    options.get_single_value(images, "--image")
    recording = options.get_single_value(audio, "--audio")

    from mabsa_tf.data.discovery import find_input_files
    from mabsa_tf.data.readers import get_reader
    from mabsa_tf.data.writers import check_output_path
    from mabsa_tf.inference import batch_prediction
    from mabsa_tf.inference.model import log_engine
    from mabsa_tf.reporting.pages import check_page_path
    from mabsa_tf.reporting.summary import Summary
    from mabsa_tf.utils.logging import logger

    read_options = options.make_read_options(columns, media_root, encoding, format_name)
    if output:
        check_output_path(output, [input_path] if input_path else [], overwrite)
    files = find_input_files(input_path, read_options) if input_path else []
    if files:
        get_reader(files[0], read_options)  # a wrong path or format fails before the model loads
    summary = Summary() if report and check_page_path(report, overwrite) else None
    options.run_plugins(plugins)
    if workers:
        log_engine(model := mabsa_tf.Model(model_path, engine, "cpu"), engine)
    else:
        model = mabsa_tf.load(model_path, engine, device)
    if files and recording:
        model.make_row("--audio", {"audio": recording})  # raises for a model that takes no audio
        read_options = replace(read_options, recording=Path(recording))
    rows = [] if text is None else [options.make_text_row(model, text, images, audio, targets, fields)]
    source = batch_prediction.PredictionInput(read_options, files, rows, probabilities, workers)
    counts = batch_prediction.PredictionCounts(summary.add_result if summary else None)

    if output:
        batch_prediction.predict_to_file(model, source, output, counts, resume, overwrite)
    else:
        for result in batch_prediction.predict_rows(model, source, counts):
            _print_result(result, as_json, with_text=bool(files))
    if not counts.row_count:
        raise MabsaError(f"{input_path} has no rows.")
    if summary and report and input_path and counts.error_count < counts.row_count:
        summary.save(report, input_path.name, counts.format_totals(), overwrite)
    if files:
        logger.info(counts.format_totals())
    if counts.error_count or counts.unreadable_count:
        raise Exit(1 if counts.error_count and not files else options.EXIT_PARTIAL_FAILURE)
