import csv
import json
import stat

import numpy as np
import openpyxl
import pytest
from synthetic_data import (
    CASES,
    extract_format_v1_model,
    make_tone,
    read_json_lines,
    write_audio,
    write_file,
    write_json_lines,
)

from mabsa_tf.inference import batch_prediction


def parse_json_lines(text):
    return list(map(json.loads, text.splitlines()))


def test_single_post_and_single_utterance(run_cli, synthetic_datasets, tmp_path):
    code, out, _ = run_cli(
        "predict", "chifn", "--text", "we saw #Paris", "--image", synthetic_datasets["posts"] / "test2.png"
    )
    assert (code, out.rpartition(" ")[0]) == (0, "Paris [8:13]: negative")
    clip = write_audio(tmp_path / "a.mp3", make_tone(350, 1, 44_100), 44_100, "libmp3lame")
    code, out, _ = run_cli("predict", "lg-bert", "--text", "we saw", "--audio", clip, "--json")
    assert list(json.loads(out)) == ["id", "text", "score", "polarity", "warnings"]
    assert json.loads(out)["polarity"] == "positive"


def test_file_keeps_every_row_and_names_each_error(run_cli, get_trained_model, synthetic_datasets, tmp_path):
    (tmp_path / "cut.png").write_bytes((synthetic_datasets["posts"] / "test0.png").read_bytes()[:300])
    rows = [{"text": "we saw paris", "image": name} for name in ("lost.jpg", "cut.png", "http://example.invalid/a.jpg")]
    source = write_json_lines(tmp_path / "in.jsonl", [*rows, {"id": 4, "text": " ", "shop": "x"}])
    with source.open("a") as file:
        file.write('{"text": "broken\n{"text": "paris \\ud83d", "aspects": "never read", "score": NaN}\n')
    code, out, stderr = run_cli("predict", "chifn", "--input", source, "--output", tmp_path / "out.jsonl")
    *text_only, empty, broken, last = read_json_lines(tmp_path / "out.jsonl")
    assert (code, out) == (3, "")
    for result, warning in zip(
        text_only, ("lost.jpg does not exist", "cut.png cannot be read", "never fetched"), strict=True
    ):
        assert result["aspects"] == get_trained_model("chifn").predict("we saw paris")[0].to_dict()["aspects"]
        assert warning in result["warnings"][0]
    assert (empty["id"], empty["shop"], empty["error"]) == (4, "x", f"{source}, line 4: the text is empty")
    assert "line 5: invalid JSON" in broken["error"]
    assert (last["text"], last["input_score"]) == ("paris \ud83d", None)
    assert "6 rows: 2 not predicted, 3 with warnings" in stderr


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_tables_keep_other_columns_and_contain_no_formula(run_cli, suffix, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / f"out.{suffix}"
    source.write_text("Message;Target;=note;polarity;change\n=paris()+lakers;paris;@SUM(1)\x0b;POS;-1,5\n")
    assert run_cli("predict", "chifn", "--input", source, "--column", "text=Message", "--output", output)[0] == 0
    if suffix == "xlsx":
        sheet = openpyxl.load_workbook(output).active
        assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
        row, prefix = dict(zip(*sheet.values, strict=True)), ""
    else:
        with output.open(encoding="utf-8-sig", newline="") as file:
            (row,), prefix = csv.DictReader(file, delimiter="," if suffix == "csv" else "\t"), "'"
    assert row["text"] == f"{prefix}=paris()+lakers"
    assert row[f"{prefix}=note"].startswith(f"{prefix}@SUM(1)")
    assert (row["Target"], row["input_polarity"], row["change"]) == ("paris", "POS", "-1,5")
    assert [aspect["text"] for aspect in json.loads(row["aspects"])] == ["paris"]


def test_interrupted_run_resumes_from_its_last_row(run_cli, tmp_path, monkeypatch):
    source = write_json_lines(tmp_path / "in.jsonl", [{"id": n, "text": "we saw paris" * bool(n)} for n in range(9)])
    output, predict_rows = tmp_path / "out.jsonl", batch_prediction.predict_rows
    command = ("predict", "chifn", "--input", source, "--output", output)
    run_cli(*command)
    expected = output.read_bytes()

    def predict_until_interrupted(*arguments):
        results = predict_rows(*arguments)
        yield from (next(results) for _ in range(4))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(batch_prediction, "predict_rows", predict_until_interrupted)
        assert run_cli(*command)[0] == 130
    assert output.read_bytes() == expected
    with (tmp_path / "out.jsonl.partial").open("ab") as journal:
        journal.write(b'{"id": 4, "te')
    assert "another model, input or options" in run_cli(*command, "--resume", "--column", "id=id")[2]
    code, _, stderr = run_cli(*command, "--resume")
    assert (code, output.read_bytes()) == (3, expected)
    assert "after row 4" in stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out.jsonl"]


def test_transcript_is_scored_segment_by_segment(run_cli, tmp_path):
    recording = write_audio(tmp_path / "talk.wav", np.concatenate([make_tone(120, 3), make_tone(350, 3)]))
    (tmp_path / "a.srt").write_text(
        "1\n00:00:01,000 --> 00:00:02,000\nwe saw\n\n2\n00:00:04,000 --> 00:00:05,000\nwe saw\n"
    )
    _, out, _ = run_cli("predict", "lg-bert", "--input", tmp_path / "a.srt", "--audio", recording, "--json")
    assert [(row["start"], row["polarity"]) for row in map(json.loads, out.splitlines())] == [
        (1, "negative"),
        (4, "positive"),
    ]


def test_existing_file_is_replaced_only_with_overwrite(run_cli, tmp_path):
    labels = write_file(tmp_path / "labels.jsonl", content := b'{"text": "paris", "polarity": "positive"}\n')
    labels.chmod(0o600)
    command = ("predict", "chifn", "--text", "paris", "--output", labels)
    code, _, stderr = run_cli(*command)
    assert (code, labels.read_bytes()) == (1, content)
    assert "--overwrite" in stderr
    assert run_cli("predict", "chifn", "--text", " ", "--output", labels, "--overwrite")[0] == 1
    assert labels.read_bytes() == content
    assert run_cli(*command, "--overwrite")[0] == run_cli(*command)[0] == 0
    assert "aspects" in read_json_lines(labels)[0]
    assert stat.S_IMODE(labels.stat().st_mode) == 0o600
    labels.write_bytes(labels.read_bytes().replace(b"paris", b"corrected"))
    assert run_cli(*command)[0] == 1


def test_each_output_has_its_own_journal(run_cli, tmp_path):
    journal = write_file(tmp_path / "big.jsonl.partial", content := b'{"run": "unfinished"}\n')
    code, _, stderr = run_cli("predict", "chifn", "--input", CASES / "one-row.jsonl", "--output", tmp_path / "big.csv")
    assert (code, journal.read_bytes()) == (0, content)
    assert "1 row: 0 not predicted" in stderr


def test_long_ids_keep_their_digits_in_a_workbook(run_cli, tmp_path):
    source = CASES / "long-ids.jsonl"
    run_cli("predict", "chifn", "--input", source, "--output", tmp_path / "o.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "o.xlsx").active.values
    for expected, row in zip(read_json_lines(source), rows, strict=True):
        assert all(str(row[header.index(name)]) == str(value) for name, value in expected.items())


def test_lone_surrogate_does_not_shift_offsets(run_cli, tmp_path):
    source = CASES / "encoding" / "lone-surrogate.jsonl"
    run_cli("predict", "chifn", "--input", source, "--output", tmp_path / "o.csv")
    with (tmp_path / "o.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [len(row["text"]) for row in csv.DictReader(file)] == [len(r["text"]) for r in read_json_lines(source)]


@pytest.mark.parametrize(
    "arguments",
    [
        ("lg-bert", "--input", CASES / "all-clips-bad" / "clips.jsonl"),
        ("lg-bert", "--input", CASES / "whisper.tsv", "--audio", "absent.wav"),
        ("chifn", "--text", "x", "--image", "absent.jpg"),
    ],
)
def test_unreadable_media_gives_exit_code_3(run_cli, arguments):
    assert run_cli("predict", *arguments)[0] == 3


@pytest.mark.parametrize(
    ("name", "audio", "row_count"),
    [
        ("invalid-packet.jsonl", None, None),
        ("word-times.json", "intact.mp3", 4),
        ("timestamp-gap.srt", "timestamp-gap.webm", 3),
    ],
)
def test_irregular_recordings_are_scored(run_cli, name, audio, row_count):
    source, flags = CASES / "encoding" / name, ("--audio", CASES / "encoding" / audio) if audio else ()
    code, out, _ = run_cli("predict", "lg-bert", "--input", source, *flags, "--json")
    assert code == 0
    assert len([row["score"] for row in parse_json_lines(out)]) == (row_count or len(read_json_lines(source)))


def test_opposite_channels_give_the_in_phase_score(run_cli):
    _, out, _ = run_cli("predict", "lg-bert", "--input", CASES / "encoding" / "stereo-phase.jsonl", "--json")
    in_phase, out_of_phase = parse_json_lines(out)
    assert out_of_phase["score"] == pytest.approx(in_phase["score"], abs=0.02)


def test_only_a_model_without_telephone_band_training_warns(run_cli, tmp_path):
    source = CASES / "encoding" / "narrowband.jsonl"
    earlier_model = extract_format_v1_model("recordings", tmp_path)
    for model, expected in (("lg-bert", 0), (earlier_model, 1)):
        rows = parse_json_lines(run_cli("predict", model, "--input", source, "--json")[1])
        assert sum("telephone" in warning for row in rows for warning in row["warnings"]) == expected


@pytest.mark.slow
def test_workers_give_the_same_results(run_cli, synthetic_datasets):
    command = ("predict", "chifn", "--input", synthetic_datasets["posts"] / "test.jsonl", "--json")
    assert run_cli(*command, "--workers", 1)[:2] == run_cli(*command)[:2]
