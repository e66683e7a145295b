"""Acoustic features of mono samples, and the telephone band's simulation and detection."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mabsa_tf.errors import MabsaError

TELEPHONE_SAMPLE_RATE = 8000
# The keys under which saved models store the fields of AudioFeatureConfig.
_JSON_KEY_BY_FIELD = {
    "sample_rate": "rate",
    "frame_length": "frame",
    "hop_length": "hop",
    "num_mfcc": "cepstra",
    "num_mel_bands": "mel_bands",
    "min_pitch": "lowest_pitch",
    "max_pitch": "highest_pitch",
    "step_seconds": "step_seconds",
}
_NON_MFCC_FEATURE_COUNT = 5

# In hertz: the top of the telephone band, and a range above a resampler's transition band.
_PASSBAND, _STOPBAND = (2400, 3400), (4800, 7000)
_MIN_STOPBAND_ATTENUATION_DB = 30
_MAX_PASSBAND_ATTENUATION_DB = 60  # relative to the peak; below it there is only leakage and quantization noise
_MAX_SPECTRUM_FRAMES = 1000


@dataclass(frozen=True)
class AudioFeatureConfig:
    """The parameters of `compute_audio_features`. Each model saves its own.

    Attributes:
        sample_rate: The rate to which audio is decoded, in hertz.
        frame_length: The length of an analysis frame, in samples.
        hop_length: The distance between frames, in samples.
        num_mfcc: The number of mel-frequency cepstral coefficients.
        num_mel_bands: The number of mel filters.
        min_pitch: The lowest fundamental frequency to detect, in hertz.
        max_pitch: The highest fundamental frequency to detect, in hertz.
        step_seconds: The duration of one feature row, for audio without word times.
    """

    sample_rate: int = 16_000
    frame_length: int = 512
    hop_length: int = 160
    num_mfcc: int = 13
    num_mel_bands: int = 40
    min_pitch: int = 65
    max_pitch: int = 500
    step_seconds: float = 0.3

    @property
    def feature_count(self) -> int:
        """The number of columns that `compute_audio_features` returns."""
        return self.num_mfcc + _NON_MFCC_FEATURE_COUNT

    def to_json(self) -> dict[str, float]:
        """Serialize the config.

        Returns:
            The fields, under the keys that saved models use.
        """
        return {_JSON_KEY_BY_FIELD[field]: value for field, value in asdict(self).items()}

    @classmethod
    def from_json(cls, mapping: Mapping[str, float]) -> Self:
        """Deserialize a config.

        Args:
            mapping: A result of `to_json`. A missing key gets its default.

        Returns:
            The config.

        Raises:
            MabsaError: If a key is unknown, since ignoring it would give other features than in training.
        """
        if unknown_keys := sorted(mapping.keys() - _JSON_KEY_BY_FIELD.values()):
            raise MabsaError(f"the audio feature config has unknown keys: {', '.join(unknown_keys)}")
        values = {field: mapping[key] for field, key in _JSON_KEY_BY_FIELD.items() if key in mapping}
        step_seconds = values.pop("step_seconds", cls.step_seconds)
        return cls(step_seconds=step_seconds, **{field: int(value) for field, value in values.items()})


def replace_non_finite(values: np.ndarray, fill: ArrayLike = 0.0) -> tuple[np.ndarray, int]:
    """Replace NaN and infinite values.

    Args:
        values: An array of any shape.
        fill: The replacement, broadcast to the shape of `values`.

    Returns:
        A float32 copy of `values`, and the number of values replaced.
    """
    is_finite = np.isfinite(values)
    return np.where(is_finite, values, fill).astype(np.float32), int(values.size - is_finite.sum())


def compute_audio_features(
    samples: np.ndarray, config: AudioFeatureConfig, word_times: np.ndarray | None
) -> np.ndarray:
    """Compute frame-level features, and average them over each word or time step.

    Args:
        samples: Finite mono samples at `config.sample_rate`.
        config: The analysis parameters.
        word_times: The start and end of each word in seconds, of shape `(word_count, 2)`. With None, there is one row
            for each `config.step_seconds`.

    Returns:
        A float32 array of shape `(row_count, config.feature_count)`. The columns are log energy, log pitch,
        zero-crossing rate, spectral centroid, spectral flatness and the MFCCs.

    Raises:
        MabsaError: If `word_times` lie far beyond the audio, as milliseconds would.
    """
    duration = len(samples) / config.sample_rate
    if word_times is None:
        word_times = np.arange(0, duration, config.step_seconds)[:, None] + [0, config.step_seconds]
    elif word_times.max() > 2 * duration + 5:
        raise MabsaError(
            f"`word_times` reach {word_times.max():g}, but the audio lasts {duration:.1f} s; "
            "give seconds from the start of the clip"
        )
    frames = _compute_frame_features(samples, config)
    bounds = np.clip(np.round(word_times * config.sample_rate / config.hop_length).astype(int), 0, len(frames) - 1)
    starts, ends = bounds[:, 0], np.maximum(bounds[:, 1], bounds[:, 0] + 1)
    # With prefix sums, overlapping words cost no more than disjoint ones.
    sums = np.cumulative_sum(frames, axis=0, dtype=np.float64, include_initial=True)
    return ((sums[ends] - sums[starts]) / (ends - starts)[:, None]).astype(np.float32)


def _compute_frame_features(samples: np.ndarray, config: AudioFeatureConfig) -> np.ndarray:
    import librosa

    rate, frame_length, hop_length = config.sample_rate, config.frame_length, config.hop_length
    samples = np.pad(samples, (0, max(frame_length - len(samples), 0)))
    spectrogram = np.abs(librosa.stft(samples, n_fft=frame_length, hop_length=hop_length))
    mel_spectrogram = librosa.feature.melspectrogram(S=spectrogram**2, sr=rate, n_mels=config.num_mel_bands)
    pitch = librosa.yin(
        samples, fmin=config.min_pitch, fmax=config.max_pitch, sr=rate, frame_length=frame_length, hop_length=hop_length
    )
    return np.vstack(
        [
            np.log(librosa.feature.rms(y=samples, frame_length=frame_length, hop_length=hop_length) + 1e-5),
            np.log(pitch),
            librosa.feature.zero_crossing_rate(samples, frame_length=frame_length, hop_length=hop_length),
            librosa.feature.spectral_centroid(S=spectrogram, sr=rate),
            librosa.feature.spectral_flatness(S=spectrogram),
            librosa.feature.mfcc(S=librosa.power_to_db(mel_spectrogram), n_mfcc=config.num_mfcc),
        ]
    ).T


def apply_telephone_band(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Simulate storing audio at 8 kHz and decoding it again, for data augmentation.

    Args:
        samples: Finite mono samples.
        sample_rate: Their rate, in hertz.

    Returns:
        Float32 samples of the same length and rate, without the frequencies above 4 kHz.
    """
    min_length = sample_rate // 50  # the resampler returns nothing for an input shorter than its filter
    padded = np.pad(samples.astype(np.float32), (0, max(min_length - len(samples), 0)))
    narrowband = _resample(padded, sample_rate, TELEPHONE_SAMPLE_RATE)
    result = _resample(narrowband, TELEPHONE_SAMPLE_RATE, sample_rate)[: len(samples)]
    return np.pad(result, (0, len(samples) - len(result)))


def _resample(samples: np.ndarray, source_rate: int, target_rate: int) -> np.ndarray:
    """Resample with the filter that decoding uses: the features depend on its stopband."""
    import av

    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = source_rate
    resampler = av.AudioResampler("flt", rate=target_rate)
    return np.concatenate([part.to_ndarray()[0] for part in (*resampler.resample(frame), *resampler.resample(None))])


def has_telephone_cutoff(samples: np.ndarray, sample_rate: int) -> bool:
    """Detect audio that was upsampled from the telephone band.

    Args:
        samples: Finite mono samples.
        sample_rate: Their rate, in hertz.

    Returns:
        Whether the spectrum is filled up to 3.4 kHz and drops steeply above 4 kHz. It is False for silence and pure
        tones, and if `sample_rate` is too low to show the drop.
    """
    frame_length = round(0.032 * sample_rate)
    if sample_rate < 2 * _STOPBAND[1] or len(samples) < frame_length:
        return False
    hop_length = max(frame_length // 2, len(samples) // _MAX_SPECTRUM_FRAMES)
    frames = np.lib.stride_tricks.sliding_window_view(samples, frame_length)[::hop_length]
    power = np.mean(np.abs(np.fft.rfft(frames * np.hanning(frame_length))) ** 2, axis=0)
    levels, frequencies = 10 * np.log10(power + 1e-20), np.fft.rfftfreq(frame_length, 1 / sample_rate)
    passband, stopband = (
        np.median(levels[(low <= frequencies) & (frequencies <= high)]) for low, high in (_PASSBAND, _STOPBAND)
    )
    return bool(
        levels.max() - passband < _MAX_PASSBAND_ATTENUATION_DB and passband - stopband > _MIN_STOPBAND_ATTENUATION_DB
    )
