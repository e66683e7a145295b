import json

import pytest
from synthetic_data import CASES, write_file

from mabsa_tf import MabsaError, ReadOptions, read_rows
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.tasks.utterances.schema import Utterance


def read_clips(path, **options):
    options = ReadOptions(**options)
    return list(map(RecordParser(Utterance, options, labelled=False).parse_row, read_rows(path, options)))


def read_segments(path, **options):
    return [(clip.text, clip.audio_start, clip.audio_end) for clip in read_clips(path, recording="a.wav", **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.srt",
            "\ufeff1\r\n00:00:01,500 --> 00:00:03,000\r\n<i>So</i>\r\ngood & fun\r\n\r\n"
            "2\r\n01:00:00,000 --> 01:00:02,000\r\nbad",
        ),
        (
            "a.vtt",
            "WEBVTT\n\nNOTE x\n\n00:01.500 --> 00:03.000 line:0\n<v A>So good &amp; fun\n\n"
            "1:00:00.000 --> 1:00:02.000\nbad\n",
        ),
        (
            "a.json",
            json.dumps(
                {
                    "segments": [
                        {"start": 1.5, "end": 3, "text": " So good & fun"},
                        {"start": 3600, "end": 3602, "text": "bad"},
                    ]
                }
            ),
        ),
    ],
    ids=["srt", "vtt", "whisper"],
)
def test_timed_transcripts(name, content, tmp_path):
    recording = write_file(tmp_path / "a.mp3", "")
    clips = read_clips(write_file(tmp_path / name, content))
    assert [(clip.text, clip.audio_start, clip.audio_end, clip.audio) for clip in clips] == [
        ("So good & fun", 1.5, 3, recording),
        ("bad", 3600, 3602, recording),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "youtube-auto.vtt",
            [
                ("this kettle is wonderful", 0.2, 2.19),
                ("but the lid is awful", 2.2, 4.39),
                ("so I returned it", 4.4, 6),
            ],
        ),
        ("zoom.vtt", [("We start at ten.", 0.5, 2), ("We start at ten.", 2.5, 4)]),
        ("whisper-cpp.json", [("This kettle is wonderful.", 0, 2), ("The lid is awful.", 2, 4)]),
        ("whisper.tsv", [("The checkout was confusing", 0, 3)]),
    ],
)
def test_transcripts_of_other_tools(name, expected):
    assert read_segments(CASES / name) == expected


def test_speaker_is_a_column(tmp_path):
    assert [clip.extra["speaker"] for clip in read_clips(CASES / "zoom.vtt")] == ["Happy Customer", "Support Agent"]
    cues = [
        "<v Ann>Note: it is 10:00:00,000 to 11:00:00,000",
        "[SPEAKER_01]: a < b and c > d",
        "Warning: hot",
        "a",
        "b",
        "c",
    ]
    blocks = (f"cue-{n}\n00:0{n}.000 --> 00:09.000\n{text}\n\nNOTE a\ncomment" for n, text in enumerate(cues))
    clips = read_clips(write_file(tmp_path / "a.vtt", "WEBVTT\n\n" + "\n\n".join(blocks)))
    assert [(clip.group, clip.text) for clip in clips[:3]] == [
        ("Ann", "Note: it is 10:00:00,000 to 11:00:00,000"),
        ("SPEAKER_01", "a < b and c > d"),
        (None, "Warning: hot"),
    ]


def test_text_without_a_timing_is_an_error_row(tmp_path):
    content = "1\n00:00:01,000 --> 00:00:02,000\ngood\n2\n00:00:03,000 --> 00:00:04,000\nfine\n\n3\n00:00:05 6\nlost\n"
    rows = list(read_rows(write_file(tmp_path / "a.srt", content)))
    assert [row.values.get("text") or row.error[:17] for row in rows] == ["good", "fine", "expected a timing"]


def test_table_rows_get_their_own_segments(tmp_path):
    clips = read_clips(CASES / "segments.csv")
    assert [(clip.audio_start, clip.audio_end, clip.audio) for clip in clips] == [
        (0, 3, CASES / "tone.flac"),
        (3, 6, CASES / "tone.flac"),
    ]
    assert read_segments(write_file(tmp_path / "a.tsv", "start\tend\ttext\n0\t3\ta\n")) == [("a", 0, 3)]
    assert read_segments(write_file(tmp_path / "a.csv", "Start,End,Text\n1:01.5,1:00:00,a\n")) == [("a", 61.5, 3600)]
    assert read_clips(write_file(tmp_path / "b.csv", "start,text\nMonday,a\n"))[0].extra == {"start": "Monday"}


@pytest.mark.parametrize("name", ["segments.csv", "one-row.jsonl"])
def test_recording_without_effect_is_an_error(name):
    with pytest.raises(MabsaError, match="has no effect"):
        read_segments(CASES / name)


def test_words_with_invalid_times_are_left_out():
    assert [len(clip.word_times) for clip in read_clips(CASES / "encoding" / "word-times.json")] == [4] * 4
