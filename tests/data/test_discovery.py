import gzip

import pytest
from reading import load_datasets
from synthetic_data import CASES, write_file, write_json_lines

from mabsa_tf import MabsaError, ReadOptions, check_data
from mabsa_tf.data.discovery import find_input_files
from mabsa_tf.tasks.utterances.schema import Utterance

ROW = '{"text": "%s", "polarity": "POS"}'


def count_rows(path):
    report = check_data(path)
    (splits,) = report["data_sets"].values()
    return {split: counts["rows"] for split, counts in splits.items()}, report["warnings"]


def test_all_parts_of_a_split_are_read():
    assert count_rows(CASES / "parts") == ({"train": 10, "dev": 1, "test": 1}, [])
    assert count_rows(CASES / "gold-extension") == ({"train": 1, "test": 1}, [])


def test_split_directories_and_compressed_parts(tmp_path):
    for name in ("train/part-00000.jsonl.gz", "train/part-00001.jsonl.gz", "validation/part-00000.jsonl.gz"):
        write_file(tmp_path / name, gzip.compress((ROW % name).encode()))
    write_file(tmp_path / "train" / "_SUCCESS", "")
    assert count_rows(tmp_path) == ({"train": 2, "dev": 1}, [])


def test_skipped_files_are_named(tmp_path):
    for name in ("train.jsonl", "train.json", "test.bak", "more.jsonl", "README.txt", "train_1.jpg"):
        write_file(tmp_path / name, ROW % name)
    counts, (warning,) = count_rows(tmp_path)
    assert counts == {"train": 1}
    assert "skipped more.jsonl, test.bak, train.json." in warning


def test_ambiguous_split_files_are_refused(tmp_path):
    for name in ("train.jsonl", "train (1).jsonl"):
        write_file(tmp_path / name, ROW % name)
    with pytest.raises(MabsaError, match="several files that could be the train split"):
        check_data(tmp_path)


def test_input_parts_are_in_numeric_order(tmp_path):
    parts = [write_file(tmp_path / f"part-{index}.csv", "") for index in (2, 10)]
    write_file(tmp_path / "notes.doc", "")
    warnings = []
    assert find_input_files(tmp_path, ReadOptions(on_warning=warnings.append)) == parts
    assert "notes.doc" in warnings[0]


def test_automatic_split_keeps_groups_together_in_any_order(tmp_path):
    rows = [{"text": f"clip {index}", "speaker": index % 20, "label": 1} for index in range(200)]

    def get_groups(rows):
        (data,) = load_datasets(write_json_lines(tmp_path / "a.jsonl", rows), Utterance)
        return [{clip.group for clip in clips} for clips in data.splits.values()]

    assert [len(groups) for groups in get_groups(rows)] == [16, 2, 2]
    assert get_groups(rows) == get_groups(rows[::-1])
