"""Build the bundled sample from the two text files beside this one: python -m data_prep.make_sample

Needs the espeak-ng program. The same seed and the same library versions give the same bytes.
"""

import argparse
import io
import json
import random
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
from PIL import Image, ImageDraw

type Row = dict[str, Any]

SOURCE_DIRECTORY = Path(__file__).resolve().parent
SPLITS = ("train", "dev", "test")
SPLIT_CYCLE = ("train",) * 2 + ("dev",) + ("train",) * 4 + ("test",) + ("train",) * 2

MARKUP = re.compile(r"\[([^\[\]|]+)\|([-+0])\]")
POLARITIES = {"+": "positive", "0": "neutral", "-": "negative"}
SIGNS = {"positive": 1, "neutral": 0, "negative": -1}
# If images predict the label too often, a model trained on so few rows learns to ignore the text.
TEXT_ONLY_FRACTION = 0.65
RANDOM_SCENE_FRACTION = 0.6
IMAGE_SIZE = 64
SKY_AND_GROUND_COLORS = {
    1: ((110, 190, 250), (80, 185, 70)),
    0: ((175, 178, 182), (125, 128, 122)),
    -1: ((40, 42, 62), (32, 38, 34)),
}

VOICES = ("en-us", "en-us+f3", "en-us+m3", "en-gb", "en-gb+f2", "en-gb-x-rp+f4", "en-gb-scotland+m2", "en-029")
SAMPLE_RATE = 16_000
BIT_RATE = 11_000  # The whole sample has to stay under 1.8 MB.


def read_source_lines(path: Path) -> Iterator[str]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.strip() and not line.startswith("//"):
            yield line.strip()


def parse_post(line: str) -> tuple[str, list[Row]]:
    """Parse `[Wembley|-] was freezing` into plain text and its aspects."""
    text, aspects, position = "", [], 0
    for match in MARKUP.finditer(line):
        text += line[position : match.start()]
        aspects.append({"start": len(text), "end": len(text) + len(match[1]), "polarity": POLARITIES[match[2]]})
        text += match[1]
        position = match.end()
    text += line[position:]
    if set(text) & set("[]|"):
        raise ValueError(f"Expected markup such as [aspect|+]. Received: {line!r}.")
    return text, aspects


def assign_splits(strata: Sequence[Hashable], rng: random.Random) -> list[str]:
    """Assign a split to each row, 8:1:1, round-robin within each stratum."""
    groups = defaultdict(list)
    for index, stratum in enumerate(strata):
        groups[stratum].append(index)
    order = [
        index for stratum in sorted(groups, key=str) for index in rng.sample(groups[stratum], len(groups[stratum]))
    ]
    splits = {index: SPLIT_CYCLE[rank % len(SPLIT_CYCLE)] for rank, index in enumerate(order)}
    return [splits[index] for index in range(len(strata))]


def draw_scene(sign: int, rng: random.Random) -> Image.Image:
    """Draw a sunny (1), gray (0) or stormy (-1) landscape."""

    def jitter_color(color: tuple[int, int, int]) -> tuple[int, ...]:
        shift = rng.randint(-20, 20)
        return tuple(min(255, max(0, channel + shift + rng.randint(-10, 10))) for channel in color)

    size = IMAGE_SIZE
    sky, ground = SKY_AND_GROUND_COLORS[sign]
    image = Image.new("RGB", (size, size), jitter_color(sky))
    draw = ImageDraw.Draw(image)
    horizon = rng.randint(38, 52)
    x, y = rng.randint(10, size - 10), rng.randint(8, 20)
    if sign > 0:
        draw.circle((x, y), rng.randint(6, 11), fill=jitter_color((255, 225, 60)))
    for _ in range(rng.randint(0, 1) if sign > 0 else rng.randint(2, 4)):
        left, top = rng.randint(-8, size - 12), rng.randint(0, 18)
        cloud = jitter_color((75, 75, 90) if sign < 0 else (220, 220, 224))
        draw.ellipse((left, top, left + rng.randint(16, 30), top + rng.randint(6, 11)), fill=cloud)
    draw.rectangle((0, horizon, size, size), fill=jitter_color(ground))
    for _ in range(rng.randint(0, 3)):
        left = rng.randint(0, size - 8)
        wall = jitter_color((225, 120, 90) if sign > 0 else ground)
        draw.rectangle((left, horizon - rng.randint(6, 18), left + rng.randint(6, 12), horizon), fill=wall)
    if sign < 0:
        for _ in range(rng.randint(6, 14)):
            left, top = rng.randint(0, size), rng.randint(14, size - 8)
            draw.line((left, top, left - 2, top + 6), fill=(120, 130, 160))
        if rng.random() < 0.5:
            draw.line((x, y, x - 5, y + 11, x + 2, y + 11, x - 4, horizon), fill=(240, 240, 210), width=2)
    return image


def synthesize_speech(text: str, label: float, path: Path, rng: random.Random) -> None:
    """Write the text as speech that tends to be higher, faster and louder the more positive it is."""

    def sample_parameter(midpoint: int, scale: int) -> str:
        arousal = max(-1.6, min(1.6, label / 3 + rng.gauss(0, 0.6)))
        return str(round(midpoint + scale * arousal))

    command = ["espeak-ng", "--stdout", "-z", "-v", rng.choice(VOICES)]
    command += ["-p", sample_parameter(50, 20), "-s", sample_parameter(175, 20), "-a", sample_parameter(80, 25)]
    wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    # Without "bitexact", Ogg gives each file a random serial number and every rebuild would change all of them.
    with (
        av.open(io.BytesIO(wave), "r") as source,
        av.open(str(path), "w", format="ogg", container_options={"fflags": "+bitexact"}) as target,
    ):
        stream = target.add_stream("libopus", rate=SAMPLE_RATE, layout="mono", options={"application": "voip"})
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = BIT_RATE
        for frame in source.decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))


def clear_media(directory: Path, pattern: str) -> None:
    """Remove an earlier build's files, which would remain if the source has fewer lines now."""
    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.glob(pattern):
        path.unlink()


def write_splits(directory: Path, rows: list[Row], strata: Sequence[Hashable], rng: random.Random) -> None:
    assignments = list(zip(rows, assign_splits(strata, rng), strict=True))
    rng.shuffle(assignments)  # The sources are ordered by topic and label.
    for split in SPLITS:
        lines = [
            json.dumps(row, ensure_ascii=False) + "\n" for row, assigned_split in assignments if assigned_split == split
        ]
        (directory / f"{split}.jsonl").write_text("".join(lines), encoding="utf-8", newline="\n")
        print(f"{directory.name}/{split}.jsonl: {len(lines)} rows")


def make_posts(directory: Path, seed: int) -> None:
    clear_media(directory / "images", "p[0-9]*.jpg")
    rows: list[Row] = []
    strata = []
    topic = ""
    for line in read_source_lines(SOURCE_DIRECTORY / "sample_posts.txt"):
        if line.startswith("== "):
            topic = line.removeprefix("== ")
            continue
        text, aspects = parse_post(line)
        # Seeded by the text, so that editing one line does not change the other images.
        rng = random.Random(f"{seed} {text}")
        total = sum(SIGNS[aspect["polarity"]] for aspect in aspects)
        sign = (total > 0) - (total < 0)
        row: Row = {"id": f"p{len(rows):03d}", "text": text}
        if rng.random() >= TEXT_ONLY_FRACTION:
            row["image"] = f"images/{row['id']}.jpg"
            scene = rng.choice((-1, 0, 1)) if rng.random() < RANDOM_SCENE_FRACTION else sign
            draw_scene(scene, rng).save(directory / row["image"], quality=60, optimize=True)
        rows.append(row | {"aspects": aspects})
        strata.append((min(len(aspects), 2), sign, topic))
    write_splits(directory, rows, strata, random.Random(seed))


def make_utterances(directory: Path, seed: int) -> None:
    clear_media(directory / "audio", "u[0-9]*.ogg")
    rows: list[Row] = []
    for index, line in enumerate(read_source_lines(SOURCE_DIRECTORY / "sample_utterances.txt")):
        score, text = line.split(maxsplit=1)
        row: Row = {"id": f"u{index:03d}", "text": text, "audio": f"audio/u{index:03d}.ogg", "label": float(score)}
        synthesize_speech(text, row["label"], directory / row["audio"], random.Random(f"{seed} {text}"))
        rows.append(row)
    write_splits(directory, rows, [row["label"] for row in rows], random.Random(seed))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m data_prep.make_sample", description="Build the bundled sample.")
    parser.add_argument(
        "--to", type=Path, default=SOURCE_DIRECTORY.parent / "mabsa_tf" / "sample", help="default: mabsa_tf/sample"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not shutil.which("espeak-ng"):
        sys.exit("error: speech synthesis requires espeak-ng; install it (for example: apt install espeak-ng)")
    make_posts(arguments.to / "posts", arguments.seed)
    make_utterances(arguments.to / "utterances", arguments.seed)


if __name__ == "__main__":
    main()
