"""How pages display the values of a result."""

import colorsys
import json
import zlib
from itertools import takewhile

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.rows import Values


def get_prediction_fields(result: Values) -> Values:
    """Select what the model predicted, since an input column that is passed through can also be named `label`.

    Args:
        result: An output record, in the order of `Result.to_dict`.

    Returns:
        The fields between `text` and `warnings`.
    """
    fields = takewhile(lambda item: item[0] != "warnings", result.items())
    return {name: value for name, value in fields if name not in ("id", "text")}


def get_class_color(name: object) -> str:
    """Get the color of a class, which is the same on every page.

    Args:
        name: The class name. It is untrusted, so it never becomes part of the CSS.

    Returns:
        The arguments of CSS's `rgb()`.
    """
    if name in POLARITIES:
        return f"var(--{name})"
    hue = zlib.crc32(ascii(name).encode()) / 2**32
    return ", ".join(str(round(255 * channel)) for channel in colorsys.hls_to_rgb(hue, 0.42, 0.6))


def format_score(score: float, score_range: tuple[float, float] | None) -> str:
    """Format a score.

    Args:
        score: The score.
        score_range: Its scale, if known.

    Returns:
        Two decimals, with a plus sign on a scale that has negative scores.
    """
    return format(score, "+.2f" if score_range and score_range[0] < 0 else ".2f")


def format_value(value: object) -> str:
    """Format a metric, or a field of a registered output head.

    Args:
        value: Any value that is serializable as JSON.

    Returns:
        A string as it is, a float with four decimals, or JSON.
    """
    if isinstance(value, float):
        return f"{value:.4f}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
