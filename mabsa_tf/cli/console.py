"""Writing to the terminal. Results go to standard output, and logs to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Spell out control characters, so that users' text cannot control the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(escape_controls(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))


def print_json_line(content: dict[str, Any]) -> None:
    from mabsa_tf.data.writers import encode_json_line

    sys.stdout.buffer.write(encode_json_line(content))


def print_table(columns: Mapping[str, Mapping[str, object]]) -> None:
    """Print a table with a column for each item of `columns`, and a row for each of their keys."""
    from rich.console import Console
    from rich.table import Column, Table

    table = Table("", *(Column(escape_controls(title), justify="right") for title in columns), box=None, pad_edge=False)
    for name in dict.fromkeys(name for values in columns.values() for name in values if name != "data_sets"):
        cells = (values.get(name, "") for values in columns.values())
        table.add_row(
            escape_controls(name), *(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
        )
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def print_metrics(title: str, metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
    else:
        datasets = metrics.get("data_sets", {})
        print_table({title: metrics} | (datasets if len(datasets) > 1 else {}))


class _ProgressBarHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(escape_controls(record.getMessage()), file=sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("mabsa_tf"), _ProgressBarHandler()
    level, propagates = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False  # TensorFlow's absl adds a handler to the root logger
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates
