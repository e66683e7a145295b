"""Exports of Label Studio, doccano and Prodigy."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.json_files import JSON_SUFFIXES, convert_json_items, match_json_items, read_json_items
from mabsa_tf.data.rows import ReadOptions, Row, Values

_PRODIGY_ANSWERS = ("accept", "reject", "ignore")


def _get_single_label(labels: list[object]) -> object:
    if len(set(labels)) > 1:
        raise ValueError(f"expected one class. Received: {labels!r:.60}")
    return labels[0] if labels else None


def _convert_label_studio(row: Row) -> Iterator[Row]:
    annotations = [one for one in row.values["annotations"] if not one.get("was_cancelled")]
    results = [result["value"] for annotation in annotations for result in annotation["result"] if "value" in result]
    aspects = [
        {key: value[key] for key in ("start", "end", "text") if key in value}
        | {"label": _get_single_label(value["labels"])}
        for value in results
        if "labels" in value
    ]
    label = _get_single_label([choice for value in results for choice in value.get("choices", ())])
    labels = ({"label": label} if label else {}) | ({"aspects": aspects} if aspects or not label else {})
    values = {"id": row.values.get("id")} | row.values["data"] | labels
    yield replace(row, values=values, exclusion=None if annotations else "not annotated in Label Studio")


def _has_doccano_spans(values: Values) -> bool:
    labels = values.get("label", values.get("labels"))
    return isinstance(labels, list) and any(isinstance(span, list) and len(span) == 3 for span in labels)


def _matches_doccano_item(values: Values) -> bool:
    return _has_doccano_spans(values) or (isinstance(values.get("label"), list) and "Comments" in values)


def _read_doccano(path: Path, options: ReadOptions) -> Iterator[Row]:
    """An empty list means "no aspect" in a project with spans, and "not annotated" in one with classes."""
    has_spans = any(_has_doccano_spans(row.values) for row in read_json_items(path, options))

    def convert(row: Row) -> Iterator[Row]:
        values = dict(row.values)
        labels = values.pop("label" if "label" in values else "labels")
        if has_spans:
            values["aspects"] = [dict(zip(("start", "end", "label"), span, strict=True)) for span in labels]
        else:
            values["label"] = _get_single_label(labels)
        yield replace(row, values=values, exclusion=None if has_spans or labels else "not annotated in doccano")

    return convert_json_items(convert, "'text', and a 'label' list")(path, options)


def _convert_prodigy(row: Row) -> Iterator[Row]:
    values = dict(row.values)
    if "accept" in values:
        values["label"] = _get_single_label(values["accept"])
    if "spans" in values or "label" not in values:
        values["aspects"] = [{key: span[key] for key in ("start", "end", "label")} for span in values.pop("spans", ())]
    answer = values.get("answer", "accept")
    yield replace(row, values=values, exclusion=None if answer == "accept" else f"Prodigy's answer is '{answer}'")


LABEL_STUDIO = Reader(
    "label-studio",
    JSON_SUFFIXES,
    convert_json_items(_convert_label_studio, "'data' and 'annotations'"),
    match_json_items(["annotations"], lambda item: "annotations" in item and isinstance(item.get("data"), dict)),
)
DOCCANO = Reader("doccano", JSON_SUFFIXES, _read_doccano, match_json_items(["label", "labels"], _matches_doccano_item))
PRODIGY = Reader(
    "prodigy",
    JSON_SUFFIXES,
    convert_json_items(_convert_prodigy, "'text' and 'answer'"),
    match_json_items(["answer"], lambda item: item.get("answer") in _PRODIGY_ANSWERS),
)
