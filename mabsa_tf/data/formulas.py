"""Keeping a spreadsheet program from running text in a CSV or TSV file as a formula."""

import re

_FORMULA_START = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def _needs_escape(text: str) -> bool:
    return bool(_FORMULA_START.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def escape_formula(text: str) -> str:
    """Put a quote before a formula, and before text that looks like an escaped one, so that this can be undone."""
    return f"'{text}" if _needs_escape(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_escape(text[1:]) else text
