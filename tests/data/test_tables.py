"""CSV, TSV and XLSX files as people and programs save them."""

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import load_records, write_table, write_workbook
from synthetic_data import CASES, write_file, write_json_lines

from mabsa_tf import MabsaError, ReadOptions, read_rows
from mabsa_tf.tasks.utterances.schema import Utterance


def read_values(path, **options):
    """Get the rows' values, and the warnings."""
    warnings = []
    rows = list(read_rows(path, ReadOptions(on_warning=warnings.append, **options)))
    assert [row.error for row in rows if row.error] == []
    return [row.values for row in rows], warnings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"bad, bad",-1.5\n"so ""good""",2\n'),
        ("a.csv", '\ufeffsep=;\r\nText;\r\n;\r\n TEXT ;Label;\r\nbad, bad;−1,5;\r\n;;\r\n"so ""good""";+2;\r\n'),
        ("a.CSV", 'My export, March\r\rScore|Sentence\r-1,5|bad, bad\rScore|Sentence\r2|so "good"'),
        ("a.txt", 'text\tlabel\nbad, bad\t-1.5\nso "good"\t2\n'),
        ("a.jsonl", '\ufeff{"Text": "bad, bad", "LABEL": "-1,5"}\r\n\r\n{"text": "so \\"good\\"", "label": 2}'),
        ("a.json", '{"text": "bad, bad", "label": -1.5}\n{"text": "so \\"good\\"", "label": 2}\n'),
    ],
)
def test_files_as_people_save_them(name, content, tmp_path):
    clips = load_records(write_file(tmp_path / name, content), Utterance)
    assert [(clip.text, clip.label) for clip in clips] == [("bad, bad", -1.5), ('so "good"', 2)]


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    clips = load_records(write_file(tmp_path / "a.tsv", 'text\tlabel\n"a start\t1\nan end"\t-2\n'), Utterance)
    assert [clip.text for clip in clips] == ['"a start', 'an end"']


def test_invalid_line_invalidates_only_its_own_row(tmp_path):
    rows = list(
        read_rows(write_file(tmp_path / "a.csv", b'id,text\n1,"open\n2,fine\n3,a,b\n4,caf\xe9\n5,"two\nlines"\n'))
    )
    assert [row.source_location.split()[-1] for row in rows] == ["2", "3", "4", "5", "6"]
    assert [row.values["text"] for row in rows if not row.error] == ["fine", "two\nlines"]
    assert "--encoding" in rows[3].error


def test_number_in_a_workbook_is_text(tmp_path):
    write_workbook(tmp_path / "a.xlsx", [["text", "score", "position"], [2024, 1.5, "CEO"]])
    assert [(clip.text, clip.label) for clip in load_records(tmp_path / "a.xlsx", Utterance)] == [("2024", 1.5)]


def test_single_column_keeps_its_commas(tmp_path):
    rows = read_rows(write_file(tmp_path / "a.csv", 'text\nWell, fine; really\n"Quoted, too"\n'))
    assert [row.values["text"] for row in rows] == ["Well, fine; really", "Quoted, too"]


FRAGMENTS = ["Tweet", "text", "post", "label", "id", "a b", '"', ",", ";", "|", "\t", "\n", "=1", "é😀", "7", "'"]
cells = st.lists(st.sampled_from(FRAGMENTS), max_size=3).map("".join)


@pytest.mark.parametrize("kind", ["csv", "semicolon.csv", "tsv", "xlsx", "jsonl", "parquet"])
@settings(max_examples=40)
@given(body=st.lists(st.tuples(cells, cells), min_size=1, max_size=6), has_title=st.booleans(), is_mapped=st.booleans())
def test_rows_in_equal_rows_out(kind, body, has_title, is_mapped, tmp_path_factory):
    header, path = ["Date", "Message" if is_mapped else "Text", "Type"], tmp_path_factory.getbasetemp() / f"rows.{kind}"
    rows = [[f"day {index}", *pair] for index, pair in enumerate(body)]
    expected = [dict(zip(header, row, strict=True)) for row in rows]
    table = [*[["My export"], []] * has_title, header, *rows]
    if kind == "jsonl":
        write_json_lines(path, expected)
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(expected), path)
    elif kind == "xlsx":
        write_workbook(path, table)
    else:
        write_table(path, table, delimiter={"csv": ",", "semicolon.csv": ";", "tsv": "\t"}[kind])
    assert read_values(path, columns={"text": "Message"} if is_mapped else {})[0] == expected


@pytest.mark.parametrize("name", ["Tweet", "text", "post", "a; tweet; b"])
@pytest.mark.parametrize("header", ["Date,Message,Type", ",Message,Type", "Report\n\nDate,Message,Type"])
def test_cell_value_never_moves_the_header(name, header, tmp_path):
    path = write_file(tmp_path / "a.csv", f"{header}\nMonday,Nike,Reply\n\nFriday,Puma,{name}\nSunday,LG,Reply\n")
    with pytest.raises(MabsaError, match=r"Message, Type\. .*--column text=NAME"):
        read_rows(path)


@pytest.mark.parametrize(
    ("name", "columns"), [("type-tweet.csv", "Date, Message, Type"), ("headerless-word.csv", "4, 101")]
)
def test_missing_text_column_lists_the_header(name, columns):
    with pytest.raises(MabsaError, match=f"row 1: {columns}.*--column"):
        read_rows(CASES / name)


def test_export_with_a_preamble_gives_every_row():
    rows, warnings = read_values(CASES / "listening-export.csv")
    assert (len(rows), rows[1]["Full Text"]) == (14, "@Nike your delivery is a disgrace. Never again")
    assert "line 7 is the header; skipped 5 rows above it" in warnings[0]


def test_skipped_sheets_are_named():
    rows, warnings = read_values(CASES / "sheets.xlsx")
    assert (rows, [warning.split("'")[1] for warning in warnings]) == ([{"id": 1, "text": "Nike"}], ["Feb", "Mar"])
    rows, warnings = read_values(CASES / "hidden.xlsx")
    assert (len(rows), warnings[0].partition(": ")[2]) == (1, "skipped the sheet 'hiddenold': it is hidden.")


def test_rows_merged_by_quotes_are_named(tmp_path):
    rows, (warning,) = read_values(CASES / "quote-merge.csv")
    assert (len(rows), warning.split()[-4:]) == (2, ["lines", "2", "to", "5"])
    assert read_values(write_file(tmp_path / "a.csv", 'id,text\n1,"two\nlines"\n'))[1] == []


def test_space_after_each_delimiter_is_not_text(tmp_path):
    path = write_file(tmp_path / "a.csv", 'id, text, shop\n1, "good, really", a\n2, bad, b\n')
    assert [list(row.values.values()) for row in read_rows(path)] == [
        ["1", "good, really", "a"],
        ["2", "bad", "b"],
    ]
