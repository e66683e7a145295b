"""The exception for invalid input, and helpers that word its messages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


class MabsaError(ValueError):
    """Invalid input, settings or files. The message says what is wrong, where, and what to do."""


def describe_validation_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """Format pydantic's `errors` on one line, each with its field and value."""
    messages = []
    for error in errors:
        field = ".".join(map(str, error["loc"]))
        if error["type"] == "missing":
            messages.append(f"'{field}' is missing")
        elif error["type"] == "value_error":
            messages.append((f"{field}: " if field else "") + str(error["ctx"]["error"]))
        else:
            messages.append(f"{field}: {error['msg'].lower()}, not {error['input']!r:.60}")
    return "; ".join(messages)


def format_list(items: Sequence[str], max_items: int = 10) -> str:
    """Format an indented list that stays readable when thousands of rows have an error."""
    shown = [*items[:max_items], *([f"... and {len(items) - max_items} more"] if len(items) > max_items else [])]
    return "".join(f"\n  {item}" for item in shown)


def format_count(count: int, noun: str) -> str:
    """Format "1 row" or "2 rows"."""
    return f"{count} {noun}{'s' * (count != 1)}"
