"""Rows from Python objects: texts, mappings, data frames and Hugging Face datasets."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mabsa_tf.data.rows import Row, Values

# A text, a mapping of fields or a row from `read_rows`; an iterable of those; or a pandas or Polars data frame.
type Inputs = str | Mapping[str, Any] | Row | Iterable[Any]


def get_data_frame(inputs: object) -> Any:
    """Get `inputs` as an eager narwhals frame, or None if it is no data frame."""
    if isinstance(inputs, str | Mapping | Row | list | tuple | Iterator):
        return None
    import narwhals

    frame = narwhals.from_native(inputs, pass_through=True)  # type: ignore[call-overload]
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame if isinstance(frame, narwhals.DataFrame) else None


def _read_data_frame(frame: Any, name: str) -> Iterator[Row]:
    # pandas has several missing values, and only its own null check knows them all.
    null_rows = zip(*(frame.get_column(column).is_null().to_list() for column in frame.columns), strict=True)
    for index, (values, nulls) in enumerate(zip(frame.iter_rows(), null_rows, strict=True)):
        cells = zip(frame.columns, values, nulls, strict=True)
        yield Row(
            f"{name} {index}", {str(column): None if null else value for column, value, null in cells}, is_tabular=True
        )


def _decode_class_labels(values: Values, features: Mapping[str, Any]) -> Values:
    """A Hugging Face dataset stores a ClassLabel as its index, and -1 for none."""
    return values | {
        column: feature.int2str(values[column]) if values[column] >= 0 else None
        for column, feature in features.items()
        if hasattr(feature, "int2str") and isinstance(values.get(column), int)
    }


def read_objects(inputs: Inputs, name: str = "input") -> Iterator[Row]:
    """Yield a row for each of `inputs`. `name` starts each row's location."""
    if (frame := get_data_frame(inputs)) is not None:
        yield from _read_data_frame(frame, name)
        return
    features = getattr(inputs, "features", None) or {}
    for index, item in enumerate([inputs] if isinstance(inputs, str | Mapping | Row) else inputs):
        if isinstance(item, Row):
            yield item
        elif isinstance(item, str):
            yield Row(f"{name} {index}", {"text": item})
        elif isinstance(item, Mapping):
            yield Row(f"{name} {index}", _decode_class_labels(dict(item), features))
        else:
            yield Row(f"{name} {index}", error=f"expected a text or a dict with 'text'. Received: {item!r:.60}")
