"""The Twitter-2015 and Twitter-2017 benchmarks: TomBERT's TSV, the joint JSON, and their image directories."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.readers.aspects import join_aspects, make_post_from_template, make_post_from_words
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.delimited import TABLE_SUFFIXES, find_layout, read_body_lines
from mabsa_tf.data.readers.header import TableLine, make_table_rows
from mabsa_tf.data.readers.json_files import JSON_SUFFIXES, convert_json_items, match_json_items
from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError

_COLUMNS = ("index", "label", "image", "sentence", "aspect")
_IMAGE_DIRECTORIES = {
    "2015": ("twitter2015_images", "twitter15_images"),
    "2017": ("twitter2017_images", "twitter17_images", "twitter_subimages"),
}


def _find_image_directory(path: Path, options: ReadOptions) -> Path | None:
    directory = path.absolute().parent
    # TomBERT's directory for 2017 is plain "twitter".
    is_2017 = "17" in directory.name or directory.name == "twitter"
    year = "2015" if "15" in directory.name else "2017" if is_2017 else None
    all_names = [name for names in _IMAGE_DIRECTORIES.values() for name in names]
    names = _IMAGE_DIRECTORIES[year] if year else all_names
    if root := options.media_root:
        if inner := next((root / name for name in names if (root / name).is_dir()), None):
            return inner
        is_other_year = root.name in set(all_names) - set(names) or any((root / name).is_dir() for name in all_names)
        return None if is_other_year else root
    candidates = [parent / name for parent in (directory, *directory.parents[:2]) for name in names]
    return next(filter(Path.is_dir, [*candidates, directory / "images"]), None)


def attach_images(rows: Iterable[Row], path: Path, options: ReadOptions) -> Iterator[Row]:
    """Yield one row for each tweet, with its image if there is an image directory. Its id is the image's name."""
    if not (directory := _find_image_directory(path, options)):
        options.on_warning(
            f"No image directory was found for {path.parent}, so its posts are text-only. Put twitter2015_images "
            "and twitter2017_images beside the years' directories, or set `media_root` (--media-root)."
        )
    for row in join_aspects(rows):
        if directory and not row.error:
            row.values["image"] = directory / row.values["id"]
        yield row


def _find_header(lines: list[TableLine], options: ReadOptions) -> TableLine | None:
    # The test files' header lacks the label column, though their rows have it.
    return next((line for line in lines if {"#1_imageid", "#2_imageid"} & set(line.names)), None)


def _parse_cells(values: Values) -> Values:
    if len(values) != len(_COLUMNS) or None in values.values():
        raise ValueError(f"expected the cells {', '.join(_COLUMNS)}")
    polarity = dict(zip("012", POLARITIES, strict=True)).get(values["label"].strip(), values["label"])
    return {"id": values["image"].strip(), **make_post_from_template(values["sentence"], values["aspect"], polarity)}


def _read_tsv(path: Path, options: ReadOptions) -> Iterator[Row]:
    if not (layout := find_layout(path, options, _find_header)):
        raise MabsaError(f"{path} has no header with the column '#2 ImageID'.")
    header, lines = layout.header._replace(cells=_COLUMNS), read_body_lines(path, options, layout)
    rows = (
        row if row.error else Row.parse(row.source_location, path.parent, _parse_cells, row.values)
        for row in make_table_rows(header, lines, f"{path}, line", path.parent, options)
    )
    return attach_images(rows, path, options)


def _convert_joint_item(row: Row) -> Iterator[Row]:
    spans = [(aspect["from"], aspect["to"], aspect["polarity"]) for aspect in row.values["aspects"]]
    yield replace(row, values={"id": row.values["image_id"], **make_post_from_words(row.values["words"], spans)})


def _read_joint_json(path: Path, options: ReadOptions) -> Iterator[Row]:
    expected = "'words', 'image_id', and 'aspects' with 'from', 'to' and 'polarity'"
    return attach_images(convert_json_items(_convert_joint_item, expected)(path, options), path, options)


TSV = Reader(
    "twitter-tsv", TABLE_SUFFIXES, _read_tsv, lambda path, options: bool(find_layout(path, options, _find_header))
)
JOINT_JSON = Reader(
    "twitter-json",
    JSON_SUFFIXES,
    _read_joint_json,
    match_json_items(["words"], lambda item: "words" in item and "text" not in item),
)
