"""The limits on one request and on the server's load, and the errors that report them."""

import re
from collections.abc import Sequence

from mabsa_tf.data.readers.json_files import MAX_DEPTH
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import MAX_CHARACTERS, Row
from mabsa_tf.errors import MabsaError
from mabsa_tf.inference.explanation import MAX_EXPLAINED_CHARACTERS
from mabsa_tf.tasks.posts.spans import MAX_SPANS

MAX_BODY_MIB = 16  # of a request, and of a response
MAX_BODY_BYTES = MAX_BODY_MIB * 2**20
MAX_JSON_VALUES = 2_000_000
MAX_INPUTS = 256
MAX_REQUEST_TARGETS = 10_000
MAX_SEARCHED_CHARACTERS = 10_000_000  # the whole text is searched for each target string
MAX_WORK_SECONDS = 300  # a small file can hold 30 minutes of audio, so no size bounds the work

MAX_CONNECTIONS = 128
MAX_PENDING_ROWS = 1024
CHARACTERS_PER_ROW, ROWS_PER_EXPLANATION = 500, 64

ERROR_DESCRIPTIONS = {
    400: f"Invalid JSON, JSON nested deeper than {MAX_DEPTH} levels, or an unknown Host header.",
    404: "There is no model of that name.",
    413: f"The body is over {MAX_BODY_MIB} MiB, or has over {MAX_JSON_VALUES:,} JSON values.",
    415: "The Content-Type is not application/json.",
    422: (
        f"An invalid field or input, or a request over a limit: {MAX_INPUTS} inputs; {MAX_CHARACTERS:,} characters of "
        f"text, or {MAX_EXPLAINED_CHARACTERS:,} in an explanation; {MAX_SPANS:,} targets in an input and "
        f"{MAX_REQUEST_TARGETS:,} in all, counting each mention; {MAX_SEARCHED_CHARACTERS:,} for text length times "
        f"target strings; {MAX_WORK_SECONDS} seconds of work; a response of {MAX_BODY_MIB} MiB."
    ),
    503: (
        f"Over {MAX_CONNECTIONS} connections or {MAX_PENDING_ROWS:,} pending rows; try again. Each "
        f"{CHARACTERS_PER_ROW} characters count as a further row, and an explanation as {ROWS_PER_EXPLANATION}."
    ),
}


class OverloadedError(Exception):
    """The server has too many pending rows to accept a request."""


def check_limit(count: float, limit: int, unit: str) -> None:
    """Raise MabsaError if a request is over a limit.

    Args:
        count: The request's amount.
        limit: The largest amount allowed.
        unit: What is counted, in the plural.
    """
    if count > limit:
        raise MabsaError(f"The request is over the limit of {limit:,} {unit}; split it.")


def check_rows(rows: Sequence[Row]) -> None:
    """Check the limits that bound the work of parsing.

    Args:
        rows: A request's inputs, which match its schema.
    """
    check_limit(sum(len(row.values["text"]) for row in rows), MAX_CHARACTERS, "characters of text")
    target_count = searched_count = 0
    for row in rows:
        targets = row.values.get("targets", ())
        # A string can list several names.
        name_count = sum(1 + len(re.findall("[,;|]", target)) for target in targets if isinstance(target, str))
        target_count += max(len(targets), name_count)
        searched_count += name_count * len(row.values["text"])
    check_limit(target_count, MAX_REQUEST_TARGETS, "targets")
    check_limit(searched_count, MAX_SEARCHED_CHARACTERS, "for text length times target strings")


def count_targets(record: Record) -> int:
    """Count the spans that a record asks for.

    Args:
        record: A parsed input.

    Returns:
        The number of its targets, with each mention of a string.
    """
    return len(getattr(record, "targets", None) or ())
