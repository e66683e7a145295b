from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_json, print_table, print_text
from mabsa_tf.errors import format_count


def check_data(
    data: Annotated[list[Path], Argument(metavar="PATH...")],
    task: Annotated[Literal["posts", "utterances"] | None, Option(help="By default it is detected.")] = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
    label_settings: options.LabelSettings = None,
) -> None:
    """Count a dataset's rows and classes, and list its errors."""
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive, label_settings)
    report = mabsa_tf.check_data(data, read_options, task)
    if as_json:
        print_json(report)
    else:
        for name, splits in report["data_sets"].items():
            print_text(f"{name} ({report['task']})")
            print_table(splits)
        for kind in ("warning", "error"):
            for message in report[f"{kind}s"]:
                print_text(f"{kind}: {message}")
        print(f"{format_count(len(report['errors']), 'error')}, {format_count(len(report['warnings']), 'warning')}.")
    if report["errors"]:
        raise Exit(1)
