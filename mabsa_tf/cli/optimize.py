from pathlib import Path
from typing import Annotated

from typer import Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_json


def optimize_model(
    model_path: options.ModelPath,
    data: Annotated[list[Path] | None, Option(metavar="PATH", help="The default is its training data.")] = None,
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
    label_settings: options.LabelSettings = None,
) -> None:
    """Add a faster engine to a model, if it keeps the results."""
    options.run_plugins(plugins)
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive, label_settings)
    record = mabsa_tf.optimize(model_path, data or None, read_options)
    reference, last = record["trials"][0], record["trials"][-1]
    if as_json:
        print_json(record)
    elif record["name"]:
        print(
            f"Added the engine {record['name']}: {last['rows_per_second'] / reference['rows_per_second']:.1f} times as "
            f"fast as the SavedModel here, with the same result on {last['agreement']:.1%} of dev rows."
        )
    else:
        print("No engine was both faster and as accurate, so the model is unchanged.")
