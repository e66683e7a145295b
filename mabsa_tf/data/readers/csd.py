"""The CMU Multimodal SDK's .csd files. Labels, timed words and COVAREP features each lie in one, side by side."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.pickles import make_clip_values
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError

# The files store no split. These are the videos of CMU-MOSI's standard folds (Zadeh et al.); the rest is train.
_STANDARD_FOLDS = {
    "dev": """
        WKA5OygbEKI X3j2zQgwYgE ZAIRrfG22O0 ZUXBRvtny7o _dI--eQ6qVU aiEXnCPZubE atnd_PF-Lbs bOL9jKpeJRs bvLlb-M3UXU
        c5xsKMxpXnc
    """,
    "test": """
        c7UH_rxdZv4 cM3Yna7AavY cW1FSBF59ik cXypl4FnoZo d3_k5Xpfmik d6hH302o4v8 dq3Nf_lMPnE etzxEpPuc6I f9O3YtZ2VfI
        f_pcplsH_V0 fvVhgmXxadc iiK8YX8oH1E jUzDDGyPkXU k5Y_838nuGo lXPQBPVc5Cw nbWiPyCm4g0 nzpVDcQ0ywM ob23OKe5a9Q
        pLTX3ipuDJI phBUpBr1hSo rnaNMUZpvvg tIrG4oNLFzE tStelxIAHjw tmZoasNr4rU v0zCBqDeKcE vvZ4IcEtiZc vyB00TXsimI
        wMbj6ajWbic yDtzw_Y-7RU yvsjCA6Y5Fc zhpQhgha_KU
    """,
}

# Each key's features, and their (start, end) seconds.
type Sequences = dict[str, tuple[np.ndarray, np.ndarray]]


def _load_sequences(path: Path) -> Sequences:
    import h5py

    try:
        with h5py.File(path) as file:
            data = next(iter(file.values()))["data"]
            return {key: (entry["features"][()], entry["intervals"][()]) for key, entry in data.items()}
    except (OSError, KeyError, StopIteration) as error:
        raise MabsaError(f"{path} is not a readable .csd file ({error}). Download it again.") from None


def _find_sibling(path: Path, word: str) -> Path | None:
    candidates = [
        file for file in sorted(path.parent.iterdir()) if file.suffix == path.suffix and word in file.name.lower()
    ]
    candidates = [file for file in candidates if "vector" not in file.name.lower()]
    if path not in candidates and len(candidates) > 1:
        raise MabsaError(
            f"{candidates[0]} and {candidates[1]} could each hold the {word}s; keep one of them in the directory."
        )
    return path if path in candidates else next(iter(candidates), None)


def _select_steps(sequences: Sequences, key: str, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
    """The steps whose middle lies in the interval. Aligned files have a key for each clip, others for each video."""
    features, times = sequences.get(key) or sequences.get(key.partition("[")[0]) or (np.zeros((0, 1)), np.zeros((0, 2)))
    inside = (times.mean(axis=1) >= start) & (times.mean(axis=1) < end)
    return features[inside], times[inside]


def _read_csd(path: Path, options: ReadOptions) -> Iterator[Row]:
    label_file, word_file, audio_file = (_find_sibling(path, word) for word in ("label", "word", "covarep"))
    if not label_file or not word_file:
        raise MabsaError(f"{path.parent} needs two .csd files, one with 'Labels' and one with 'Words' in its name.")
    labels, words, audio = (
        _load_sequences(label_file),
        _load_sequences(word_file),
        _load_sequences(audio_file) if audio_file else {},
    )
    folds = {video: split for split, videos in _STANDARD_FOLDS.items() for video in videos.split()}
    is_mosi = folds.keys() <= {key.partition("[")[0] for key in labels}

    for key, (scores, intervals) in labels.items():
        video, _, offset = key.removesuffix("]").partition("[")
        for clip, (score, (start, end)) in enumerate(zip(scores, intervals, strict=True), int(offset or 0) + 1):
            tokens, times = _select_steps(words, key, start, end)
            spoken = [(token.decode(), time) for token, time in zip(tokens[:, 0], times, strict=True) if token != b"sp"]
            values = make_clip_values(video, clip) | {
                "text": " ".join(word for word, _ in spoken),
                "label": float(score[0]),
            }
            if is_mosi:
                values["split"] = folds.get(video, "train")
            frames = {key: _select_steps(audio, key, start, end)}
            if pooled := [rows.mean(axis=0) for _, time in spoken if len(rows := _select_steps(frames, key, *time)[0])]:
                values["audio_features"] = np.array(pooled)
            if spoken:
                yield Row(f"{label_file}, video {video}, clip {clip}", values, path.parent)
            else:
                options.on_warning(f"{word_file} has no words for the labelled clip {values['id']}; skipped it.")


CSD = Reader("csd", (".csd",), _read_csd)
