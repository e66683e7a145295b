from pathlib import Path
from typing import Annotated

from typer import Argument

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_metrics


def score_predictions(
    gold: Annotated[Path, Argument(metavar="GOLD")],
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS")],
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
    label_settings: options.LabelSettings = None,
) -> None:
    """Measure any system's predictions against a gold file."""
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive, label_settings)
    print_metrics("all", mabsa_tf.score(gold, predictions, read_options), as_json)
