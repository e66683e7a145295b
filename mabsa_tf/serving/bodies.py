"""Reading and parsing a request's body, within its limits."""

import json
import re

import numpy as np
from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError

from mabsa_tf.data.readers.json_files import MAX_DEPTH
from mabsa_tf.errors import MabsaError, describe_validation_errors
from mabsa_tf.serving import limits

_JSON_MEDIA_TYPE = re.compile(r"\s*application/([^;]+\+)?json\s*(;|$)", re.IGNORECASE)
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{},'))
_MAX_REPORTED_ERRORS = 5


async def read_body(request: Request) -> bytes:
    """Read a JSON request's body. An oversized one raises HTTPException as soon as that is known.

    Args:
        request: The request, with or without Content-Length.

    Returns:
        The body.
    """
    too_large = HTTPException(413, f"The request is too large: the limit is {limits.MAX_BODY_MIB} MiB.")
    if int(request.headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
        raise too_large
    # A page of another origin can send other types without a preflight request.
    if not _JSON_MEDIA_TYPE.match(request.headers.get("content-type", "")):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _check_structure(body: bytes) -> None:
    """This precedes parsing, which holds the interpreter lock and allocates an object for every value."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    symbols = np.frombuffer(unescaped.translate(None, _NON_STRUCTURAL_BYTES), np.uint8)
    is_quote = symbols == ord('"')
    symbols = symbols[~(is_quote | np.logical_xor.accumulate(is_quote))]
    opens, closes = ((symbols == first) | (symbols == second) for first, second in (b"[{", b"]}"))
    if np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32).max(initial=0) > MAX_DEPTH:
        raise HTTPException(400, f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")
    if len(symbols) - closes.sum() > limits.MAX_JSON_VALUES:
        raise HTTPException(413, f"The request is too large: the limit is {limits.MAX_JSON_VALUES:,} JSON values.")


def parse_body[Schema: BaseModel](body: bytes, schema: type[Schema]) -> Schema:
    """Parse and validate a body. Invalid JSON raises HTTPException, and an invalid field MabsaError.

    Args:
        body: The result of `read_body`.
        schema: The request's class.

    Returns:
        An instance of `schema`.
    """
    _check_structure(body)
    try:
        document = json.loads(body.decode("utf-8-sig", "surrogatepass"))
    except ValueError as error:
        raise HTTPException(400, f"Invalid JSON: {error}.") from None
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise MabsaError(describe_validation_errors(error.errors()[:_MAX_REPORTED_ERRORS])) from None
