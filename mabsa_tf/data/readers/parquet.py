"""Parquet files of native records."""

import json
from collections.abc import Iterator
from pathlib import Path

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import open_binary
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.optional import require_extra

_BATCH_ROWS = 256


def _get_class_names(metadata: dict[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Hugging Face datasets store a ClassLabel as its index, and the names in the metadata."""
    features = json.loads((metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {name: dict(enumerate(feature["names"])) for name, feature in features.items() if "names" in feature}


def _read_parquet(path: Path, options: ReadOptions) -> Iterator[Row]:
    require_extra("parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    with open_binary(path) as source:
        try:
            # Unbuffered, it would read a complete row group at once.
            file = pyarrow.parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
            class_names = _get_class_names(file.schema_arrow.metadata)
            records = (values for batch in file.iter_batches(_BATCH_ROWS) for values in batch.to_pylist())
            for number, values in enumerate(records, 1):
                values |= {name: names.get(values[name]) for name, names in class_names.items() if name in values}
                yield Row(f"{path}, row {number}", values, path.parent)
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise MabsaError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None


PARQUET = Reader("parquet", (".parquet",), _read_parquet)
