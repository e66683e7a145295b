"""Synthetic data and media for tests."""

import json
import shutil
import socket
from pathlib import Path

import av
import numpy as np
import soundfile
from PIL import Image

CASES = Path(__file__).with_name("fixtures") / "cases"
NAMES = ["lakers", "wembley", "paris", "new york"]
FILLER = ["we", "saw", "the", "today", "again", "at", "was", "there"]
WORDS = [*" ".join(NAMES).split(), *FILLER, "good", "bad"]
# CHIFN without LSTMs and the parser, whose graphs take half the time of a tiny training run to trace.
SHALLOW_CHIFN = {"word_layer": "dense", "parser": None}
COLORS = {"positive": (250, 210, 40), "neutral": (40, 200, 60), "negative": (20, 30, 200)}


def write_json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_splits(directory, make_rows):
    random = np.random.default_rng(0)
    for split, count in {"train": 96, "dev": 24, "test": 24}.items():
        write_json_lines(directory / f"{split}.jsonl", make_rows(directory, split, count, random))


def _make_filler(random):
    return " ".join(random.choice(FILLER, random.integers(1, 5)))


def generate_image_posts(directory, split, count, random):
    for index in range(count):
        polarity, name, before = list(COLORS)[index % 3], str(random.choice(NAMES)), _make_filler(random)
        pixels = np.clip(random.normal(COLORS[polarity], 20, (24, 24, 3)), 0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(directory / f"{split}{index}.png")
        yield {
            "id": f"{split}{index}",
            "text": f"{before} {name} {_make_filler(random)}",
            "image": f"{split}{index}.png",
            "aspects": [{"start": len(before) + 1, "end": len(before) + 1 + len(name), "polarity": polarity}],
        }


def make_tone(hertz, seconds, rate=16_000):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)).astype(np.float32)


def write_audio(path, samples, rate=16_000, codec="pcm_s16le", layout="mono"):
    if codec == "libmp3lame":  # PyAV 19.2 cannot flush a stereo MP3 encoder
        soundfile.write(path, np.tile(samples[:, None], av.AudioLayout(layout).nb_channels), rate)
        return path
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        channels = np.tile(samples, (stream.layout.nb_channels, 1))
        frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def generate_audio_utterances(directory, split, count, random):
    for index in range(count):
        label = (-2, 2)[index % 2]
        pitch = random.uniform(300, 400) if label > 0 else random.uniform(100, 140)
        write_audio(directory / f"{split}{index}.wav", make_tone(pitch, random.uniform(0.7, 1.5)))
        yield {"id": f"{split}{index}", "text": _make_filler(random), "audio": f"{split}{index}.wav", "label": label}


def extract_format_v1_model(name, directory):
    shutil.unpack_archive(CASES.with_name("format_v1") / f"{name}.tar.xz", directory)
    return directory / name


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }
