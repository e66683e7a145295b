import stat

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reading import load_records
from synthetic_data import write_file

from mabsa_tf import MabsaError, read_rows, write_rows

SUFFIXES = ["jsonl", "csv", "tsv", "xlsx", "parquet"]
LONG_ID = 1600000000000000123
fragments = st.sampled_from(["@", "=", "'", "-1", "+", '"', "\t", "\n", "\r", " ", ",", "a", "_x0041_", "\x0b"])


def make_result(text, **extra):
    aspect = {"text": "Nike", "start": len(text), "end": len(text) + 4, "polarity": "positive", "confidence": 0.5}
    return {"id": LONG_ID, "text": f"{text}Nike", "aspects": [aspect], "warnings": [], **extra}


def write_results(path, *results, overwrite=False):
    write_rows(path, lambda: iter(results), overwrite)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=25)
@example(text="@a ")
@example(text="'=a ")
@given(text=st.lists(fragments, max_size=4).map("".join))
def test_output_reads_back_exactly(suffix, text, tmp_path_factory):
    (post,) = load_records(write_results(tmp_path_factory.getbasetemp() / f"output.{suffix}", make_result(text)))
    assert (str(post.id), post.text) == (str(LONG_ID), f"{text}Nike")
    assert post.aspects == [(len(text), len(text) + 4, "positive")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_long_integers_and_offsets_survive(suffix, tmp_path):
    path = write_results(
        tmp_path / f"a.{suffix}", make_result("\ud83d ", author=LONG_ID + 1), make_result("", author=0.5)
    )
    first, _ = (row.values for row in read_rows(path))
    assert (str(first["author"]), first["text"][2:6]) == (str(LONG_ID + 1), "Nike")


def test_workbook_holds_long_ids_as_text(tmp_path):
    assert openpyxl.load_workbook(write_results(tmp_path / "a.xlsx", make_result(""))).active["A2"].value == str(
        LONG_ID
    )


def test_mixed_columns_become_text_in_parquet(tmp_path):
    rows = [{"id": 1, "text": "a", "note": {"a": 1}, "likes": 1}, {"id": "b", "text": 5, "note": 2**70, "likes": 0.5}]
    assert pyarrow.parquet.read_table(write_results(tmp_path / "a.parquet", *rows)).to_pydict() == {
        "id": ["1", "b"],
        "text": ["a", "5"],
        "note": ['{"a": 1}', str(2**70)],
        "likes": [1, 0.5],
    }


def test_only_an_unchanged_output_is_replaced(tmp_path):
    path = write_results(tmp_path / "a.jsonl", make_result("first "))
    write_results(path, make_result("second "))
    path.write_text(corrected := path.read_text().replace("positive", "negative"))
    with pytest.raises(MabsaError, match="--overwrite"):
        write_results(path, make_result("third "))
    assert (path.read_text(), list(tmp_path.iterdir())) == (corrected, [path])
    assert "third" in write_results(path, make_result("third "), overwrite=True).read_text()


def test_mode_and_symlink_are_kept(tmp_path):
    target = write_file(tmp_path / "private", "mine")
    target.chmod(0o600)
    (link := tmp_path / "a.csv").symlink_to(target)
    write_results(link, make_result(""), overwrite=True)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode), "Nike" in target.read_text()) == (True, 0o600, True)
