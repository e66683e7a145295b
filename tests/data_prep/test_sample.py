import json
from pathlib import Path

import av
import pytest
from PIL import Image

from data_prep.make_sample import make_posts, parse_post, read_source_lines

ROOT = Path(__file__).resolve().parents[2]
SAMPLE_DIRECTORY = ROOT / "mabsa_tf" / "sample"
SPLITS = ("train", "dev", "test")


def read_sample_rows(task, splits=SPLITS):
    files = [SAMPLE_DIRECTORY / task / f"{split}.jsonl" for split in splits]
    return [json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines()]


def test_sample_size_limit():
    assert sum(path.stat().st_size for path in SAMPLE_DIRECTORY.rglob("*") if path.is_file()) < 1_800_000


def test_aspects_are_sorted_and_word_aligned():
    for row in read_sample_rows("posts"):
        text, previous_end = row["text"], 0
        for aspect in row["aspects"]:
            start, end = aspect["start"], aspect["end"]
            assert previous_end <= start < end <= len(text), text
            assert text[start].isalnum() and text[end - 1].isalnum(), text
            assert not text[:start][-1:].isalnum() and not text[end:][:1].isalnum(), text
            previous_end = end


@pytest.mark.parametrize(
    ("task", "field", "directory"), [("posts", "image", "images"), ("utterances", "audio", "audio")]
)
def test_media_files_match_references(task, field, directory):
    referenced_paths = {SAMPLE_DIRECTORY / task / row[field] for row in read_sample_rows(task) if field in row}
    assert referenced_paths == set((SAMPLE_DIRECTORY / task / directory).iterdir())


def test_media_files_decode():
    for row in read_sample_rows("posts", ["dev"]):
        if "image" in row:
            with Image.open(SAMPLE_DIRECTORY / "posts" / row["image"]) as image:
                assert image.convert("RGB").size == (64, 64)
    for row in read_sample_rows("utterances", ["dev"]):
        with av.open(str(SAMPLE_DIRECTORY / "utterances" / row["audio"])) as container:
            assert 0.4 < sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0)) < 10


@pytest.mark.parametrize("task", ["posts", "utterances"])
@pytest.mark.parametrize("field", ["id", "text"])
def test_field_values_are_unique(task, field):
    values = [row[field].casefold() for row in read_sample_rows(task)]
    assert len(values) == len(set(values))


@pytest.mark.parametrize("split", SPLITS)
def test_split_is_balanced(split):
    polarities = [aspect["polarity"] for row in read_sample_rows("posts", [split]) for aspect in row["aspects"]]
    assert set(polarities) == {"positive", "neutral", "negative"}
    assert all(polarities.count(polarity) > len(polarities) / 5 for polarity in polarities)
    labels = [row["label"] for row in read_sample_rows("utterances", [split])]
    assert -3 <= min(labels) < -2 and 2 < max(labels) <= 3
    assert abs(sum(labels) / len(labels)) < 0.3


def test_sample_matches_source(tmp_path):
    make_posts(tmp_path, seed=0)
    for split in SPLITS:
        name = f"{split}.jsonl"
        assert (tmp_path / name).read_text("utf-8") == (SAMPLE_DIRECTORY / "posts" / name).read_text("utf-8")
    source_lines = set(read_source_lines(ROOT / "data_prep" / "sample_utterances.txt"))
    assert {f"{row['label']} {row['text']}" for row in read_sample_rows("utterances")} == source_lines


def test_parse_post():
    assert parse_post("🔥 #[Wembley|-] again") == (
        "🔥 #Wembley again",
        [{"start": 3, "end": 10, "polarity": "negative"}],
    )
    with pytest.raises(ValueError, match="Expected markup"):
        parse_post("[Wembley|?] again")
