from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_metrics


def evaluate_model(
    model_path: options.ModelPath,
    data: Annotated[list[Path], Option(metavar="PATH", help="A file or directory.")],
    split: Annotated[Literal["train", "dev", "test"], Option()] = "test",
    report: Annotated[Path | None, Option(metavar="PAGE", help="Write an HTML page of the model's errors.")] = None,
    overwrite: options.Overwrite = False,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
    label_settings: options.LabelSettings = None,
) -> None:
    """Measure a model on labelled data."""
    options.run_plugins(plugins)
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive, label_settings)
    metrics = mabsa_tf.load(model_path, engine, device).evaluate(data, split, read_options, report, overwrite)
    print_metrics("all", metrics, as_json)
    if metrics["error_rows"] or metrics.get("unreadable_rows"):
        raise Exit(options.EXIT_PARTIAL_FAILURE)
