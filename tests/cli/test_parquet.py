import pyarrow
import pyarrow.parquet
from synthetic_data import read_json_lines, write_json_lines


def test_parquet_parts_give_the_results_of_json_lines(run_cli, synthetic_datasets, tmp_path):
    rows = [{"id": n, "text": "we saw paris" * bool(n), "likes": n / 2 if n % 2 else n} for n in range(4)]
    image = synthetic_datasets["posts"] / "test2.png"
    source = write_json_lines(tmp_path / "in.jsonl", [row | {"image": str(image)} for row in rows])
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for name, part in (("b", rows[2:]), ("a", rows[:2])):
        table = pyarrow.Table.from_pylist([row | {"image": image.read_bytes()} for row in part])
        pyarrow.parquet.write_table(table, tmp_path / "parts" / f"{name}.parquet")
    assert run_cli("predict", "chifn", "--input", source, "--output", tmp_path / "out.jsonl")[0] == 3
    assert run_cli("predict", "chifn", "--input", tmp_path / "parts", "--output", tmp_path / "out.parquet")[0] == 3
    empty, *predicted = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert predicted == [row | {"error": None} for row in read_json_lines(tmp_path / "out.jsonl")[1:]]
    assert empty["error"].endswith("a.parquet, row 1: the text is empty")

    inside = ("predict", "chifn", "--input", tmp_path / "parts", "--output", tmp_path / "parts" / "out.parquet")
    assert "inside it" in run_cli(*inside)[2]
    (tmp_path / "parts" / "c.parquet").write_bytes(b"truncated")
    assert "c.parquet cannot be read as Parquet" in run_cli(*inside[:4])[2]
    (tmp_path / "parts" / "d.csv").write_text("text\nparis")
    assert "parts of one format" in run_cli(*inside[:4])[2]


def test_mixed_columns_become_text_in_parquet(run_cli, tmp_path):
    rows = [{"id": 1, "text": "we \ud83d", "note": {"a": 1}}, {"id": "b", "text": 5, "note": 2**70}]
    run_cli(
        "predict",
        "chifn",
        "--input",
        write_json_lines(tmp_path / "in.jsonl", rows),
        "--output",
        tmp_path / "out.parquet",
    )
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet", columns=["id", "text", "note"]).to_pydict()
    assert written == {"id": ["1", "b"], "text": ["we \ufffd", "5"], "note": ['{"a": 1}', str(2**70)]}
