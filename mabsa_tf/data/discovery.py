"""Finding the files of datasets, and the parts of a prediction input."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mabsa_tf.data.readers import SUFFIXES
from mabsa_tf.data.readers.lines import get_format_suffix
from mabsa_tf.data.rows import SPLIT_NAMES, SPLITS, ReadOptions, get_split_from_name
from mabsa_tf.errors import MabsaError

type Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_IGNORED_PREFIXES = (".", "_", "~$", "readme", "licen")
# These are read together with a sibling file.
_COMPANION_FILE = re.compile(r".*\.csd|MOSI_cmu_audio_CLS\.pickle")
_MAX_NAMED_FILES = 10


class DataFile(NamedTuple):
    path: Path
    split: str | None


def to_path_list(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _sort_naturally(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _list_entries(directory: Path) -> list[Path]:
    return _sort_naturally(path for path in directory.iterdir() if not path.name.lower().startswith(_IGNORED_PREFIXES))


def _is_data_file(path: Path, options: ReadOptions) -> bool:
    if options.format and not path.suffix:
        return path.is_file()
    return get_format_suffix(path) in SUFFIXES and path.is_file()


def _format_names(paths: Sequence[Path], directory: Path) -> str:
    names = [path.relative_to(directory).as_posix() for path in paths[:_MAX_NAMED_FILES]]
    return ", ".join(names) + (f" and {len(paths) - len(names)} more" if len(paths) > len(names) else "")


def _select_parts(paths: Sequence[Path], role: str) -> list[Path]:
    """Select the files of the preferred format, whose names must differ only in their numbers."""
    patterns = {
        re.sub(r"[\da-f]{8,}|\d+", "#", path.name.partition(get_format_suffix(path) or "/")[0]) for path in paths
    }
    if len(patterns) > 1:
        raise MabsaError(
            f"{paths[0].parent} has several files that could be {role}: {_format_names(paths, paths[0].parent)}. "
            "Name the files train, dev and test, with numbers for parts, or pass each file itself."
        )
    suffix = min(map(get_format_suffix, paths), key=[*SUFFIXES, ""].index)
    return [path for path in paths if get_format_suffix(path) == suffix]


def _find_split_files(directory: Path, options: ReadOptions) -> list[DataFile]:
    """Find the files whose name, or whose subdirectory's name, gives their split."""
    by_split: dict[str | None, list[Path]] = defaultdict(list)
    for path in _list_entries(directory):
        if path.is_dir() and path.name.lower() in SPLIT_NAMES:
            by_split[SPLIT_NAMES[path.name.lower()]] += [
                part for part in _list_entries(path) if _is_data_file(part, options)
            ]
        elif _is_data_file(path, options):
            by_split[get_split_from_name(path)].append(path)
    return [
        DataFile(path, split)
        for split in SPLITS
        if by_split[split]
        for path in _select_parts(by_split[split], f"the {split} split")
    ]


def _find_unsplit_files(directory: Path, options: ReadOptions) -> list[DataFile]:
    paths = [path for path in _list_entries(directory) if _is_data_file(path, options)]
    if labels := [path for path in paths if "label" in path.name.lower() and path.suffix in (".csv", ".csd")]:
        paths = [path for path in labels if path.suffix == ".csv"] or labels
    if not paths:
        raise MabsaError(f"{directory} has no data file. The formats are: {' '.join(SUFFIXES)}")
    return [DataFile(path, None) for path in _select_parts(paths, "the data")]


def _find_directory_files(directory: Path, options: ReadOptions) -> dict[Path, list[DataFile]]:
    subdirectories = list(filter(Path.is_dir, _list_entries(directory)))
    datasets = {directory: _find_split_files(directory, options)}
    if not datasets[directory] and not (directory / "label.csv").is_file():
        datasets = {inner: _find_split_files(inner, options) for inner in subdirectories}
    datasets = {root: files for root, files in datasets.items() if files}
    if not datasets:
        files = _find_unsplit_files(directory, options)
        datasets = {files[0].path.with_suffix("") if len(files) == 1 else directory: files}

    selected = {file.path for files in datasets.values() for file in files}
    if skipped := [
        path
        for parent in (directory, *subdirectories)
        for path in _list_entries(parent)
        if path not in selected and not _COMPANION_FILE.fullmatch(path.name)
        if _is_data_file(path, options) or (parent in datasets and _is_unknown_split_file(path))
    ]:
        options.on_warning(f"{directory}: skipped {_format_names(skipped, directory)}. Pass a file itself to read it.")
    return datasets


def _is_unknown_split_file(path: Path) -> bool:
    import mimetypes

    media_type = mimetypes.guess_file_type(path)[0] or ""
    return bool(get_split_from_name(path)) and path.is_file() and not media_type.startswith(("image", "audio", "video"))


def find_datasets(paths: Paths, options: ReadOptions) -> dict[str, list[DataFile]]:
    """Find each dataset's name and files. The split files of one directory are one dataset, however they are given."""
    datasets: dict[Path, list[DataFile]] = defaultdict(list)
    for path in to_path_list(paths):
        if not path.exists():
            raise MabsaError(f"The data {path} does not exist. Check the path.")
        split = get_split_from_name(path)
        single_file = (
            {path.parent if split else path.with_suffix(""): [DataFile(path, split)]} if path.is_file() else {}
        )
        for root, files in (single_file or _find_directory_files(path, options)).items():
            datasets[root.absolute()] += [file for file in files if file not in datasets[root.absolute()]]
    names = [root.resolve().name for root in datasets]
    return {
        name if names.count(name) == 1 else f"{name}-{number}": files
        for number, (name, files) in enumerate(zip(names, datasets.values(), strict=True), 1)
    }


def find_input_files(path: Path, options: ReadOptions) -> list[Path]:
    """Find a file, or the parts in a directory as Spark and Ray write them, in the order of their names."""
    if not path.is_dir():
        return [path]
    files = _sort_naturally(
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.lower().startswith(_IGNORED_PREFIXES) for part in file.relative_to(path).parts)
    )
    parts = [file for file in files if _is_data_file(file, options)]
    if len(suffixes := sorted(set(map(get_format_suffix, parts)))) != 1:
        raise MabsaError(
            f"The directory {path} must have parts of one format. Found: {' '.join(suffixes) or 'none'}. Name one file."
        )
    if len(parts) < len(files):
        skipped = sorted(set(files) - set(parts))
        options.on_warning(f"{path}: not read as rows: {_format_names(skipped, path)}.")
    return parts
