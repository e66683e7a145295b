"""The form and the API reference, generated from the served models' schemas."""

import json
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import Values
from mabsa_tf.inference.explanation import MAX_EXPLAINED_CHARACTERS
from mabsa_tf.reporting.pages import render
from mabsa_tf.serving import limits
from mabsa_tf.serving.schemas import ResultSchema
from mabsa_tf.serving.served_model import ServedModel

# Base64 takes 4 bytes for 3, and the other fields need some of the body.
_MAX_FILE_MIB = limits.MAX_BODY_MIB * 3 / 4 - 0.1


class _FormField(NamedTuple):
    name: str
    is_primary: bool  # a modality's input, which is always visible
    media_types: str | None  # None if it is not a file
    json_type: str
    hint: str


def _get_alternatives(schema: Values) -> list[Values]:
    return [one for one in schema.get("anyOf", [schema]) if one.get("type") != "null"]


def _describe_type(schema: Values) -> str:
    def describe_alternative(one: Values) -> str:
        if "$ref" in one:
            name = one["$ref"].rpartition("/")[2]
            return '{"start", "end"}' if name == "Target" else name if name == "Aspect" else "input record"
        if "enum" in one:
            return " or ".join(map(json.dumps, one["enum"]))
        if one.get("type") == "array":
            return f"array of {_describe_type(one['items'])}" if one.get("items") else "array"
        return "file in base64" if "contentEncoding" in one else one.get("type", "any JSON value")

    return " or ".join(map(describe_alternative, _get_alternatives(schema)))


def _describe_fields(schema: Values) -> list[tuple[str, str, str]]:
    required = schema.get("required", ())
    return [
        (name, _describe_type(field) + ", required" * (name in required), field.get("description", ""))
        for name, field in schema["properties"].items()
    ]


def _get_form_fields(model: ServedModel) -> list[_FormField]:
    inputs = {modality.field: modality.media_types for modality in model.info.modalities}
    hidden = set(Record.model_fields)
    for modality in model.codec.all_modalities:
        if not modality.is_enabled or modality.file_field not in (None, *inputs):
            hidden |= modality.fields.model_fields.keys() - inputs.keys()
    fields = []
    for name, schema in model.input_schema.model_json_schema()["properties"].items():
        if name not in hidden:
            types = [one.get("type", "") for one in _get_alternatives(schema)]
            json_type = "string" if "string" in types else types[0]
            hint = schema.get("description") or _describe_type(schema)
            fields.append(_FormField(name, name in inputs, inputs.get(name), json_type, hint))
    return fields


def render_form(models: Sequence[ServedModel]) -> str:
    """Render the page that explains one input.

    Args:
        models: The served models.

    Returns:
        HTML with the controls of each model.
    """
    return render(
        "page.html",
        title="mabsa_tf",
        body="form.html",
        served=True,
        models=[(model.info, _get_form_fields(model)) for model in models],
        max_characters=MAX_EXPLAINED_CHARACTERS,
        max_file_bytes=int(_MAX_FILE_MIB * 2**20),
        max_file_size=f"{_MAX_FILE_MIB:g} MiB",
    )


def render_api_reference(models: Sequence[ServedModel], openapi: Values, base_url: str) -> str:
    """Render the API reference, which needs no script.

    Args:
        models: The served models.
        openapi: The OpenAPI document.
        base_url: The server's URL, ending in a slash, for the example.

    Returns:
        HTML with the routes, the fields and the limits.
    """
    result = ResultSchema.model_json_schema()
    return render(
        "page.html",
        title="API reference",
        body="api.html",
        example_url=f"{base_url}models/{quote(models[0].info.name)}/predict",
        routes=[
            (f"{method.upper()} {path}", "", operation["description"])
            for path, operations in openapi["paths"].items()
            for method, operation in operations.items()
        ],
        request_fields=_describe_fields(models[0].predict_schema.model_json_schema()),
        models=[(model.info, _describe_fields(model.input_schema.model_json_schema())) for model in models],
        result_description=result["description"],
        result_fields=_describe_fields(result),
        aspect_fields=_describe_fields(result["$defs"]["Aspect"] | {"required": ()}),
        errors=limits.ERROR_DESCRIPTIONS,
    )
