"""Where a run's data is on this machine. Model directories hold no path, so this is kept in the cache."""

from dataclasses import fields
from pathlib import Path

from mabsa_tf.data.discovery import Paths, to_path_list
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.cache import RUNS, get_cache_directory
from mabsa_tf.utils.files import read_json, write_atomically, write_json


def _get_record_path(run: str) -> Path:
    return get_cache_directory(RUNS) / f"{Path(run).name}.json"


def save_data_source(run: str, paths: Paths, options: ReadOptions) -> None:
    values = {field.name: getattr(options, field.name) for field in fields(options) if field.compare}
    values = {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in values.items()}
    data = [str(path.absolute()) for path in to_path_list(paths)]
    with write_atomically(_get_record_path(run)) as temporary_path:
        write_json(temporary_path, values | {"data": data, "columns": dict(options.columns)})


def load_data_source(run: str) -> tuple[Paths, ReadOptions]:
    if not _get_record_path(run).is_file():
        raise MabsaError("This machine has no record of the model's training data. Pass `data` (--data).")
    source = read_json(_get_record_path(run))
    return source.pop("data"), ReadOptions(**source)
