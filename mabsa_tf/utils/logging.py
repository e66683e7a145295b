"""The package's logger and progress bars."""

import logging
import sys

from tqdm import tqdm

# Progress is logged at INFO. Whatever changes the meaning of a result, such as skipped rows, is a WARNING.
logger = logging.getLogger("mabsa_tf")


def make_progress_bar(description: str, total: int | None, unit: str = "row") -> tqdm:
    """Make a bar that appears after a second if the logger is enabled for INFO, and redraws seldom in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        leave=False,
        delay=1,
        mininterval=interval,
        maxinterval=interval,
        disable=not logger.isEnabledFor(logging.INFO),
    )
