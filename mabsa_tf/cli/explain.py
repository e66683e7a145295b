from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_json_line, print_text


def explain_prediction(
    model_path: options.ModelPath,
    text: Annotated[str, Option()],
    output: Annotated[Path | None, Option(metavar="PAGE", help="The .html file to write.")] = None,
    images: options.Images = None,
    audio: options.AudioFiles = None,
    targets: options.Targets = None,
    fields: options.Fields = None,
    overwrite: options.Overwrite = False,
    engine: options.Engine = "reference",
    device: options.Device = "auto",
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
) -> None:
    """Attribute one prediction to the parts of its input, as an HTML page."""
    from mabsa_tf.reporting.pages import check_page_path
    from mabsa_tf.tasks.results import has_unreadable_media
    from mabsa_tf.utils.logging import logger

    if not (output or as_json):
        raise BadParameter("explain needs --output or --json.")
    if output:
        check_page_path(output, overwrite)
    options.run_plugins(plugins)
    model = mabsa_tf.load(model_path, engine, device)
    explanation = model.explain(options.make_text_row(model, text, images, audio, targets, fields))
    for warning in explanation.result.warnings:
        logger.warning(f"Warning: {warning}")
    if output:
        explanation.save(output, overwrite)
        logger.info(f"Saved {output}.")
    if as_json:
        print_json_line(explanation.to_dict())
    else:
        print_text(explanation.result.format_summary())
    if has_unreadable_media(explanation.result.warnings):
        raise Exit(options.EXIT_PARTIAL_FAILURE)
