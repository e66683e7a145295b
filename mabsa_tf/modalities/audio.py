"""An utterance's audio: a file, or precomputed features."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from mabsa_tf.configs import UtteranceConfig
from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.labels import parse_number
from mabsa_tf.data.records import ParseContext, Record, locate_file, parse_json_value
from mabsa_tf.data.rows import Values
from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities.audio_decoding import decode_audio
from mabsa_tf.modalities.audio_features import (
    AudioFeatureConfig,
    apply_telephone_band,
    compute_audio_features,
    replace_non_finite,
)
from mabsa_tf.modalities.base import EncodedModality, Modality, Shape
from mabsa_tf.modalities.media_files import UnreadableMediaError
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tensor_names import AUDIO_FEATURES, AUDIO_MASK
from mabsa_tf.utils.files import read_json, write_json
from mabsa_tf.utils.iteration import map_in_threads

_STATISTICS_FILE = "sound.json"
_MAX_STANDARD_SCORE = 6  # audio unlike any in training must not outweigh the text
_MAX_WINDOW_STEPS = 1000  # attention over the steps grows with their square
_TELEPHONE_BAND_FRACTION = 0.3  # of the training rows
_CLOCK_TIME = re.compile(r"\s*(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)\s*")


def _parse_seconds(value: object) -> float:
    if clock := _CLOCK_TIME.fullmatch(str(value)):
        hours, minutes, seconds = (parse_number(part) or 0 for part in clock.groups())
        return 3600 * hours + 60 * minutes + seconds
    if (number := parse_number(value)) is None:
        raise ValueError(f"expected seconds, or a time such as 1:02:03.5. Received: {value!r:.60}")
    return number


def _parse_matrix(value: object) -> np.ndarray | None:
    value = parse_json_value(value)
    try:
        with np.errstate(over="ignore"):
            matrix = np.atleast_2d(np.asarray(list(value) if isinstance(value, np.ndarray) else value, np.float32))
    except TypeError, ValueError, OverflowError:
        raise ValueError("expected rows of numbers, all of one length") from None
    if matrix.ndim != 2:
        raise ValueError(f"expected rows of numbers. Received: an array of shape {matrix.shape}")
    return matrix if matrix.size else None


Seconds = Annotated[float, BeforeValidator(_parse_seconds)]
Matrix = Annotated[np.ndarray | None, BeforeValidator(_parse_matrix)]


class AudioFields(Record):
    column_aliases = {
        "audio": ("recording", "audio_path", "audio_file", "audio_url"),
        "audio_start": ("start", "start_time"),
        "audio_end": ("end", "end_time"),
    }

    audio: Any = None  # a path, a URL or a file's bytes
    audio_features: Matrix = None
    audio_start: Annotated[Seconds, Field(ge=0)] = 0.0
    audio_end: Seconds | None = None
    word_times: Matrix = None

    @classmethod
    def arrange_fields(cls, fields: Values, context: ParseContext) -> Values:
        fields["audio"] = locate_file(fields.get("audio"), context.options.media_root or context.row.directory)
        for name in ("audio_start", "audio_end"):
            # Without audio, a column named "start" is just another column.
            if name in fields and fields["audio"] is None and normalize_column_name(context.columns[name]) != name:
                del fields[name]
        return super().arrange_fields(fields, context)

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        times = self.word_times
        if times is not None:
            if times.shape[1] != 2:
                raise ValueError("word_times needs one [start, end] in seconds for each word")
            is_valid = np.isfinite(times).all(axis=1) & (times[:, 0] <= times[:, 1])
            if not is_valid.all():
                self.warnings.append(f"skipped {np.sum(~is_valid)} invalid word_times")
                self.word_times = times[is_valid] if is_valid.any() else None
        if self.audio_end is not None and self.audio_end < self.audio_start:
            raise ValueError(f"audio_end {self.audio_end} lies before audio_start {self.audio_start}")
        return self


def _describe_repairs(count: int) -> list[str]:
    return [f"replaced {count} non-finite audio features"] if count else []


class AudioModality(Modality[UtteranceConfig, AudioFields]):
    name = "audio"
    fields = AudioFields
    file_field = "audio"
    media_types = "audio/*,video/*"

    def __init__(self, config: UtteranceConfig) -> None:
        super().__init__(config)
        self.feature_config = AudioFeatureConfig()
        self.mean, self.std = np.zeros(config.audio_width), np.ones(config.audio_width)
        self.knows_telephone_band = False

    @property
    def is_enabled(self) -> bool:
        return self.config.audio is not None

    @property
    def input_field(self) -> str:
        return "audio_features" if self.config.audio == "features" else "audio"

    def get_input(self, record: AudioFields) -> Any:
        return record.audio_features if record.audio is None else record.audio

    def get_identity(self, record: AudioFields) -> bytes:
        return super().get_identity(record) + ascii(record.audio_start).encode()

    def adapt_config(self, records: Sequence[AudioFields]) -> UtteranceConfig:
        features = [record.audio_features for record in records if self.get_input(record) is not None]
        if not self.config.audio or not features:
            return self.config.replace(audio=None)
        if self.config.audio == "features" and all(matrix is not None for matrix in features):
            return self.config.replace(audio_width=np.asarray(features[0]).shape[1])
        return self.config.replace(audio="recordings", audio_width=self.feature_config.feature_count)

    def check_input(self, record: AudioFields) -> list[str]:
        if record.audio_features is not None:
            return _describe_repairs(replace_non_finite(record.audio_features)[1])
        return decode_audio(
            record.audio, self.feature_config.sample_rate, record.audio_start, record.audio_end
        ).warnings

    def fit(self, records: Sequence[AudioFields]) -> None:
        def compute_if_readable(record: AudioFields) -> np.ndarray | None:
            try:
                return self._compute_features(record, training=True)[0]
            except UnreadableMediaError:
                return None
            except MabsaError as error:
                raise MabsaError(f"{record.source_location}: {error}") from None

        if matrices := [matrix for matrix in map_in_threads(compute_if_readable, records) if matrix is not None]:
            steps = np.ma.masked_invalid(np.concatenate(matrices).astype(np.float64))
            self.mean, std = steps.mean(axis=0).filled(0), steps.std(axis=0).filled(0)
            self.std = np.where(std > 1e-8, std, 1)
        self.knows_telephone_band = True

    def save(self, directory: Path) -> None:
        statistics = {"mean": self.mean.tolist(), "deviation": self.std.tolist()}
        settings = {"recipe": self.feature_config.to_json(), "telephone_band": self.knows_telephone_band}
        write_json(directory / _STATISTICS_FILE, settings | statistics)

    def load(self, directory: Path) -> None:
        stored = read_json(directory / _STATISTICS_FILE)
        self.feature_config = AudioFeatureConfig.from_json(stored["recipe"])
        self.mean, self.std = np.array(stored["mean"]), np.array(stored["deviation"])
        self.knows_telephone_band = stored.get("telephone_band", False)

    def get_absent_tensors(self) -> Arrays:
        return {AUDIO_FEATURES: np.zeros((1, self.config.audio_width), np.float32), AUDIO_MASK: np.zeros(1, np.int32)}

    def get_shapes(self) -> dict[str, Shape]:
        return {AUDIO_FEATURES: (None, self.config.audio_width), AUDIO_MASK: (None,)}

    def _compute_from_file(self, record: AudioFields, training: bool) -> tuple[np.ndarray, list[str]]:
        if record.audio is None:
            raise MabsaError("this model computes its own features from audio files; give `audio`")
        sample_rate = self.feature_config.sample_rate
        decoded = decode_audio(record.audio, sample_rate, record.audio_start, record.audio_end)
        samples, warnings = decoded.samples, list(decoded.warnings)
        # A hash selects the same rows on every worker and after resuming.
        if training and zlib.crc32(samples.tobytes(), self.config.seed) < _TELEPHONE_BAND_FRACTION * 2**32:
            samples = apply_telephone_band(samples, sample_rate)
        if decoded.is_narrowband and not (training or self.knows_telephone_band):
            warnings.append(
                "the audio is telephone-band, and this model was trained without such audio; train it again"
            )
        return compute_audio_features(samples, self.feature_config, record.word_times), warnings

    def _compute_features(self, record: AudioFields, training: bool) -> tuple[np.ndarray, list[str]]:
        """Get the unscaled (steps, features) matrix, and warnings."""
        if self.config.audio == "recordings":
            return self._compute_from_file(record, training)
        width = self.config.audio_width
        if record.audio_features is None:
            raise MabsaError(
                f"this model was trained on {width} precomputed audio features, which cannot be derived from an audio "
                "file. Give `audio_features` or no audio; or train a model on rows with an `audio` file"
            )
        if record.audio_features.shape[1] != width:
            raise MabsaError(f"audio_features has {record.audio_features.shape[1]} columns; the model takes {width}")
        return record.audio_features, []

    def encode(self, record: AudioFields, extents: Sequence[tuple[float, float]], training: bool) -> EncodedModality:
        steps, warnings = self._compute_features(record, training)
        steps, non_finite_count = replace_non_finite(steps, self.mean)
        steps = np.clip((steps - self.mean) / self.std, -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE).astype(np.float32)
        windows = []
        for start, end in extents:
            first = int(start * len(steps) + 1e-9)
            part = steps[first : max(round(end * len(steps)), first + 1)]
            if len(part) > _MAX_WINDOW_STEPS:
                part = np.array([group.mean(axis=0) for group in np.array_split(part, _MAX_WINDOW_STEPS)])
            windows.append({AUDIO_FEATURES: part, AUDIO_MASK: np.ones(len(part), np.int32)})
        return EncodedModality(windows, warnings + _describe_repairs(non_finite_count))
