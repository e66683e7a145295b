"""The API's requests and responses, derived from a model's record class and from `Result`."""

import base64
import dataclasses
import functools
import operator
from types import GenericAlias, NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    WithJsonSchema,
    create_model,
    model_validator,
)

from mabsa_tf.data.records import Record, Span
from mabsa_tf.serving.limits import MAX_INPUTS
from mabsa_tf.tasks.posts.spans import MAX_SPANS
from mabsa_tf.tasks.results import Result

# A type annotation that is built at run time.
type Annotation = Any


def _decode_upload(content: object) -> bytes:
    try:
        if isinstance(content, str):
            return base64.b64decode(content.encode("ascii").translate(None, b" \t\n\r\f\v"), validate=True)
    except ValueError:
        pass
    raise ValueError("give the file's bytes in base64; the server opens no path or URL")


Upload = Annotated[
    bytes, BeforeValidator(_decode_upload), WithJsonSchema({"type": "string", "contentEncoding": "base64"})
]


class RequestObject(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, values: object) -> object:
        """A null field counts as absent, so a client can send the same fields to every model."""
        if not isinstance(values, dict):
            raise ValueError(f"expected a JSON object. Received: {values!r:.60}")
        given = {name: value for name, value in values.items() if value is not None}
        for name in given:
            if name not in cls.model_fields:
                raise ValueError(f"unknown field {name!r:.60}; the fields are {', '.join(cls.model_fields)}")
        return given


class Target(RequestObject):
    """A span, in Unicode code points. `end` is excluded."""

    start: int
    end: int


class PredictRequest(RequestObject):
    inputs: list[RequestObject]
    on_error: Literal["raise", "keep"] = Field(
        "raise", description="With raise, an invalid input fails the request. With keep, its result has an error."
    )
    probabilities: bool = Field(False, description="Whether each classification has the probability of every class.")


def _get_json_type(annotation: Annotation) -> Annotation:
    """Get the JSON form of a record field's type. Its validators are left to the record, so that they run once."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _get_json_type(arguments[0])
    if origin is Union:
        return functools.reduce(operator.or_, map(_get_json_type, arguments))
    if origin is list and arguments == (Span,):
        return Annotated[list[Target | str], Field(max_length=MAX_SPANS, fail_fast=True)]
    if origin is list:
        return Annotated[GenericAlias(list, _get_json_type(arguments[0])), FailFast()]
    if annotation is np.ndarray:
        return list[Any]
    return annotation if origin is Literal or annotation in (str, int, float, bool, NoneType) else Any


@functools.cache
def make_request_schemas(
    record_class: type[Record], file_fields: frozenset[str]
) -> tuple[type[RequestObject], type[PredictRequest]]:
    """Make the request schemas of a model.

    Args:
        record_class: Its record class. Label fields and internal fields are left out.
        file_fields: The fields that hold a file, which a request gives in base64.

    Returns:
        The schema of one input, which is also the request for an explanation, and that of a prediction request.
    """
    fields: dict[str, Annotation] = {"text": (str, ...)}
    for name, info in record_class.model_fields.items():
        if not (name in fields or info.exclude or name in record_class.get_label_fields()):
            json_type = Upload if name in file_fields else _get_json_type(info.annotation)
            fields[name] = (json_type | None, Field(None, description=info.description))
    input_schema = create_model(f"{record_class.__name__}Input", __base__=RequestObject, **fields)
    inputs: Annotation = GenericAlias(list, input_schema)
    description = f"1 to {MAX_INPUTS} input records."
    return input_schema, create_model(
        f"{record_class.__name__}PredictRequest",
        __base__=PredictRequest,
        inputs=(inputs, Field(min_length=1, max_length=MAX_INPUTS, fail_fast=True, description=description)),
    )


def _make_result_schema() -> type[BaseModel]:
    types = get_type_hints(Result)
    # `to_dict` flattens `outputs`, and leaves out the fields that `repr` does.
    names = [field.name for field in dataclasses.fields(Result) if field.repr and field.name != "outputs"]
    fields: dict[str, Annotation] = {name: (types[name], None) for name in names}
    description = (
        "A result has only the fields that its model predicts, including those of registered output heads, or an "
        "error. A class is named polarity if the model's classes are polarities, and otherwise label. Its confidence "
        "is its probability, from 0 to 1."
    )
    return create_model("Result", __config__=ConfigDict(extra="allow"), __doc__=description, **fields)


ResultSchema: Annotation = _make_result_schema()


class PredictResponse(BaseModel):
    results: list[ResultSchema]
    engine: str


class ExplainResponse(BaseModel, extra="allow"):
    """The fields of `Explanation.to_dict`, and the explanation as an HTML fragment."""

    result: ResultSchema
    engine: str
    html: str


class ModalityInfo(BaseModel):
    name: str
    field: str = Field(description="The input field that the model reads it from.")
    media_types: str | None = Field(description="The kinds of file, as in HTML's accept; null if it is not a file.")


class ModelInfo(BaseModel):
    name: str
    task: str
    media: str | None = Field(description="The input field of the model's first modality, if it has one.")
    engine: str
    modalities: list[ModalityInfo]
    fields: list[str] = Field(description="The fields that an input may have.")
    labels: list[str] | None = Field(description="The classes, if the model classifies.")
    score_range: tuple[float, float] | None = Field(description="The scale, if the model predicts a score.")


class ErrorResponse(BaseModel):
    detail: str
