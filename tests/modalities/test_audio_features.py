from pathlib import Path

import numpy as np
import pytest
from synthetic_data import make_tone

from mabsa_tf import MabsaError
from mabsa_tf.modalities.audio import AudioFields
from mabsa_tf.modalities.audio_decoding import decode_audio
from mabsa_tf.modalities.audio_features import (
    AudioFeatureConfig,
    apply_telephone_band,
    compute_audio_features,
    replace_non_finite,
)

CASES = Path(__file__).parents[1] / "fixtures" / "cases" / "encoding"


def test_features_are_pooled_per_word():
    config, samples = AudioFeatureConfig(), np.concatenate([make_tone(120, 0.6), make_tone(300, 0.6) / 10])
    rows = compute_audio_features(samples, config, np.array([[-1, -0.5], [0.1, 0.5], [0.7, 1.1], [0.9, 0.9]]))
    assert rows.shape == (4, 18) == (4, config.feature_count)
    np.testing.assert_allclose(np.exp(rows[1:, :2]), [[0.354, 120], [0.0354, 300], [0.0354, 300]], rtol=0.03)
    assert len(compute_audio_features(samples, config, None)) == 4
    assert np.isfinite(compute_audio_features(np.zeros(3, np.float32), config, None)).all()
    with pytest.raises(MabsaError, match="give seconds"):
        compute_audio_features(samples, config, np.array([[100, 500]]))


def test_config_keeps_the_stored_keys():
    stored = {"rate": 8000, "frame": 256, "hop": 80, "cepstra": 12, "mel_bands": 20}
    stored |= {"lowest_pitch": 70, "highest_pitch": 400, "step_seconds": 0.25}
    config = AudioFeatureConfig.from_json(stored)
    assert config == AudioFeatureConfig(8000, 256, 80, 12, 20, 70, 400, 0.25)
    assert config.to_json() == stored
    with pytest.raises(MabsaError, match="unknown keys: window"):
        AudioFeatureConfig.from_json(stored | {"window": 1})


def test_non_finite_values_get_the_fill_of_their_column():
    values, count = replace_non_finite(np.array([[np.nan, 1], [2, -np.inf]]), np.array([7, 8]))
    assert (values.tolist(), values.dtype, count) == ([[7, 1], [2, 8]], np.float32, 2)


def test_telephone_band_matches_an_8_khz_file():
    wideband, expected = (decode_audio(CASES / f"speech-{rate}khz.flac", 16_000).samples for rate in (16, 8))
    # The files differ by 16-bit quantization, and within the filter's length of the end.
    np.testing.assert_allclose(apply_telephone_band(wideband, 16_000)[:-32], expected[:-32], atol=1e-4)


@pytest.mark.parametrize("sample_rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("length", [1, 50, 1001, 4004])
def test_telephone_band_keeps_the_length(length, sample_rate):
    assert apply_telephone_band(np.ones(length, np.float32), sample_rate).shape == (length,)


def test_integer_beyond_float_range_is_invalid():
    with pytest.raises(ValueError, match="rows of numbers"):
        AudioFields(text="a", word_times=[[0, 10**400]])
