"""CMU-MOSI's tables: MMSA's label.csv with its videos, and CM-BERT's TSV files with their audio pickle."""

from collections.abc import Iterator
from pathlib import Path

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.delimited import TABLE_SUFFIXES, get_column_names, read_delimited
from mabsa_tf.data.readers.pickles import load_plain_pickle, make_clip_values, strip_padding
from mabsa_tf.data.rows import SPLITS, ReadOptions, Row, get_split_from_name
from mabsa_tf.errors import MabsaError

_CM_BERT_AUDIO = "MOSI_cmu_audio_CLS.pickle"


def _read_mmsa(path: Path, options: ReadOptions) -> Iterator[Row]:
    root = (options.media_root or path.parent).absolute()
    videos = root / "Raw" if (root / "Raw").is_dir() else root
    has_videos = any(videos.glob("*/*.mp4"))
    for row in read_delimited(path, options):
        if not row.error:
            cells = {normalize_column_name(column): cell for column, cell in row.values.items()}
            video, clip = (str(cells.get(name)).strip() for name in ("video_id", "clip_id"))
            added = make_clip_values(video, clip) | ({"audio": videos / video / f"{clip}.mp4"} if has_videos else {})
            added |= {"split": cells["mode"]} if "mode" in cells else {}
            row.values |= {name: value for name, value in added.items() if name not in cells}
        yield row


def _read_cm_bert(path: Path, options: ReadOptions) -> Iterator[Row]:
    rows, split = list(read_delimited(path, options)), get_split_from_name(path)
    for row in rows:
        row.values = {name: cell.rstrip() if isinstance(cell, str) else cell for name, cell in row.values.items()}
    candidates = (path.parent / _CM_BERT_AUDIO, path.absolute().parent.parent / "audio" / _CM_BERT_AUDIO)
    if split and (audio_path := next(filter(Path.is_file, candidates), None)):
        arrays = load_plain_pickle(audio_path)
        try:
            for row, steps in zip(rows, arrays[SPLITS.index(split)], strict=True):
                row.values["audio_features"], row.is_tabular = strip_padding(steps), False
        except LookupError, TypeError, ValueError:
            raise MabsaError(
                f"{audio_path} does not hold one clip for each of the {len(rows)} rows of {path}."
            ) from None
    return iter(rows)


MMSA_TABLE = Reader(
    "mmsa-csv",
    TABLE_SUFFIXES,
    _read_mmsa,
    lambda path, options: {"video_id", "clip_id"} <= set(get_column_names(path, options)),
)
CM_BERT = Reader(
    "cm-bert",
    (".tsv",),
    _read_cm_bert,
    lambda path, options: bool(get_split_from_name(path)) and get_column_names(path, options) == ["text", "label"],
)
