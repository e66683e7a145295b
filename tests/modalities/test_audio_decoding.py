import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy.signal import resample_poly
from synthetic_data import make_tone, write_audio

from mabsa_tf import MabsaError
from mabsa_tf.modalities import audio_decoding
from mabsa_tf.modalities.audio_decoding import decode_audio
from mabsa_tf.modalities.media_files import UnreadableMediaError

CASES = Path(__file__).parents[1] / "fixtures" / "cases" / "encoding"
RATE = 16_000


def get_frequency(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def assert_tones(path, frequency_by_start):
    """Check 0.2 s from each start time, both as a segment and within the complete clip. Frequency 0 is silence."""
    complete = decode_audio(path, RATE).samples
    for start, frequency in frequency_by_start.items():
        for samples in (decode_audio(path, RATE, start, start + 0.2).samples, complete[round(start * RATE) :][:3200]):
            assert len(samples) == 3200
            assert get_frequency(samples) == pytest.approx(frequency, abs=5), start


def write_timed_tones(path, tones):
    """Write a 0.1 s PCM packet for each (timestamp in tenths of a second, frequency)."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("pcm_f32le", rate=RATE, layout="mono")
        for timestamp, frequency in tones:
            packet = av.Packet(make_tone(frequency, 0.1).tobytes())
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 10), timestamp, timestamp
            container.mux(packet)
    return path


def write_wav(path, channels, sample_rate=RATE):
    soundfile.write(path, np.transpose(channels), sample_rate, "FLOAT")
    return path


@pytest.mark.parametrize(
    ("suffix", "codec", "sample_rate", "layout"),
    [
        ("wav", "pcm_s16le", 8000, "mono"),
        ("wav", "pcm_f32le", 48_000, "5.1"),
        ("flac", "flac", 22_050, "stereo"),
        ("mp3", "libmp3lame", 44_100, "stereo"),
        ("m4a", "aac", 44_100, "mono"),
        ("mp4", "aac", 48_000, "stereo"),
        ("avi", "pcm_s16le", 16_000, "mono"),
        ("ts", "mp2", 48_000, "mono"),
        ("caf", "pcm_s16le", 16_000, "mono"),
        ("au", "pcm_mulaw", 8000, "mono"),
    ],
)
def test_formats_and_segments(suffix, codec, sample_rate, layout, tmp_path):
    tones = np.concatenate([make_tone(200, 4, sample_rate), make_tone(400, 2, sample_rate)])
    path = write_audio(tmp_path / f"a.{suffix}", tones, sample_rate, codec, layout)
    audio = decode_audio(path.read_bytes(), RATE)
    assert (audio.samples.dtype, audio.warnings, audio.is_narrowband) == (np.float32, [], sample_rate == 8000)
    assert len(audio.samples) == pytest.approx(6 * RATE, abs=1500)
    assert np.std(audio.samples) == pytest.approx(0.5 / np.sqrt(2), rel=0.1)
    assert_tones(path, {0.5: 200, 3.8: 200, 4.0: 400})
    with pytest.raises(UnreadableMediaError, match="no samples from 20 s to 21 s"):
        decode_audio(path, RATE, 20, 21)


def test_amr_is_decoded():
    frame = b"\x3c" + bytes(31)  # 20 ms at 12.2 kbit/s
    assert len(decode_audio(b"#!AMR\n" + 50 * frame, RATE).samples) == RATE


@pytest.mark.parametrize(
    ("name", "seconds"), [("invalid-frame.mp3", 1.93), ("trailing-bytes.mp3", 1.96), ("concatenated.mp3", 3.92)]
)
def test_invalid_packet_is_skipped_and_counted(name, seconds):
    audio = decode_audio(CASES / name, RATE)
    assert audio.warnings == ["skipped 1 invalid audio packet"]
    assert len(audio.samples) / RATE == pytest.approx(seconds, abs=0.03)
    assert decode_audio(CASES / name, RATE, 0, 1).warnings == []


def test_invalid_packet_outside_the_segment_is_not_counted():
    assert decode_audio(CASES / "invalid-frame.mp3", RATE, 1.7, 1.8).warnings == []


def test_timestamp_gap_becomes_silence():
    path = CASES / "timestamp-gap.webm"
    assert_tones(path, {0.5: 200, 2.0: 0, 3.1: 300, 3.8: 300, 5.1: 400, 5.7: 400})
    audio = decode_audio(path, RATE)
    assert len(audio.samples) / RATE == pytest.approx(6, abs=0.01)
    assert audio.warnings == ["filled 2.0 s of gaps in the audio timestamps with silence"]
    assert len(decode_audio(path, RATE, 0.5, 2).samples) == 1.5 * RATE


def test_timestamp_overlap_is_dropped(tmp_path):
    tones = [(time, 200) for time in range(20)] + [(19, 300)] * 5 + [(time, 400) for time in range(20, 40)]
    path = write_timed_tones(tmp_path / "a.mka", tones)
    assert_tones(path, {1.6: 200, 2.2: 400, 3.7: 400})
    audio = decode_audio(path, RATE)
    assert len(audio.samples) / RATE == pytest.approx(4, abs=0.11)
    assert "overlapping timestamps" in audio.warnings[0]


@pytest.mark.parametrize(
    ("suffix", "codec", "second_rate", "second_layout"),
    [
        ("mp3", "libmp3lame", 22_050, "stereo"),
        ("aac", "aac", 24_000, "stereo"),
        ("ts", "mp2", 32_000, "stereo"),
        ("opus", "libopus", 48_000, "mono"),
        ("webm", "libopus", 48_000, "mono"),
    ],
)
def test_concatenated_files_play_in_sequence(suffix, codec, second_rate, second_layout, tmp_path):
    first = write_audio(tmp_path / f"1.{suffix}", make_tone(200, 3, 48_000), 48_000, codec)
    tones = np.concatenate([make_tone(300, 1.5, second_rate), make_tone(400, 1.5, second_rate)])
    second = write_audio(tmp_path / f"2.{suffix}", tones, second_rate, codec, second_layout)
    path = tmp_path / f"both.{suffix}"
    path.write_bytes(first.read_bytes() + second.read_bytes())
    assert len(decode_audio(path, RATE).samples) / RATE == pytest.approx(6, abs=0.2)
    assert_tones(path, {2.5: 200, 3.3: 300, 4.2: 300, 4.8: 400, 5.7: 400})


def test_opposite_phase_gives_the_in_phase_samples():
    expected = decode_audio(CASES / "in-phase.flac", RATE).samples
    assert expected.std() > 0.01
    np.testing.assert_array_equal(decode_audio(CASES / "out-of-phase.flac", RATE).samples, expected)


def test_downmix_inverts_only_opposite_channels(tmp_path):
    low, high, silence = make_tone(200, 1), make_tone(300, 1), np.zeros(RATE)
    for channels, expected in (
        ([low, high], (low + high) / 2),
        ([silence, low], low / 2),
        ([low / 2, -low], low * 0.75),
        ([low, -low, high], (2 * low + high) / 3),
    ):
        samples = decode_audio(write_wav(tmp_path / "a.wav", channels), RATE).samples
        np.testing.assert_allclose(samples, expected, atol=1e-6)


def test_non_finite_samples_are_replaced_before_resampling(tmp_path):
    samples = make_tone(200, 1, 48_000)
    samples[[120, 24_000, 36_000]] = np.nan, np.inf, -np.inf  # at zero crossings, so that 0 is the true value
    path = write_wav(tmp_path / "a.wav", [samples], 48_000)
    audio = decode_audio(path, RATE)
    assert audio.warnings == ["replaced 3 non-finite audio samples with 0"]
    np.testing.assert_allclose(audio.samples[20:-20], make_tone(200, 1)[20:-20], atol=1e-3)
    assert decode_audio(path, RATE, 0.4, 0.6).warnings == ["replaced 1 non-finite audio sample with 0"]


@pytest.mark.parametrize(("default_index", "frequency"), [(0, 200), (1, 400)])
def test_default_track_is_decoded(default_index, frequency, tmp_path):
    with av.open(str(tmp_path / "a.mka"), "w") as container:
        streams = [container.add_stream("pcm_f32le", rate=RATE, layout="mono") for _ in range(2)]
        streams[default_index].disposition = av.stream.Disposition.default
        for stream, track_frequency in zip(streams, (200, 400), strict=True):
            frame = av.AudioFrame.from_ndarray(make_tone(track_frequency, 1)[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame))
    assert_tones(tmp_path / "a.mka", {0.5: frequency})


def test_invalid_metadata_is_ignored(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", RATE, 1) as file:
        file.title = "TITLE"
        file.write(make_tone(200, 1))
    contents = (tmp_path / "a.wav").read_bytes()
    assert b"TITLE" in contents
    assert len(decode_audio(contents.replace(b"TITLE", b"\xff\xe9t\xe9\xfe"), RATE).samples) == RATE


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n"),
        ("a.wav", "ffconcat version 1.0\nfile other.wav\n"),
    ],
)
def test_playlist_is_rejected(name, contents, tmp_path):
    write_audio(tmp_path / "other.wav", make_tone(200, 1))
    (tmp_path / name).write_text(contents)
    with pytest.raises(UnreadableMediaError, match="cannot be read"):
        decode_audio(tmp_path / name, RATE)


def test_video_without_audio_is_reported(tmp_path):
    with av.open(str(tmp_path / "mute.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=16, height=16)
        container.mux([*stream.encode(av.VideoFrame.from_image(Image.new("RGB", (16, 16)))), *stream.encode(None)])
    with pytest.raises(UnreadableMediaError, match="no audio track"):
        decode_audio(tmp_path / "mute.mp4", RATE)


def test_narrowband_detection(tmp_path):
    speech = decode_audio(CASES / "speech-16khz.flac", RATE)
    assert not speech.is_narrowband
    assert decode_audio(CASES / "speech-8khz.flac", RATE).is_narrowband
    upsampled = resample_poly(soundfile.read(CASES / "speech-8khz.flac")[0], 6, 1)
    assert decode_audio(write_audio(tmp_path / "a.wav", upsampled.astype(np.float32), 48_000), RATE).is_narrowband
    for samples in (np.zeros(RATE, np.float32), make_tone(120, 1), make_tone(3000, 1), make_tone(200, 0.01)):
        assert not decode_audio(write_audio(tmp_path / "a.wav", samples), RATE).is_narrowband
        assert not decode_audio(write_wav(tmp_path / "a.wav", [samples]), RATE).is_narrowband


@pytest.mark.parametrize("header_seconds", [0, 1, 5, 4000])
def test_duration_limit_applies_to_the_real_duration(header_seconds, tmp_path, monkeypatch):
    path = write_audio(tmp_path / "a.flac", make_tone(200, 5), codec="flac")
    contents = path.read_bytes()
    path.write_bytes(contents[:22] + (header_seconds * RATE).to_bytes(4) + contents[26:])  # STREAMINFO's sample count
    assert len(decode_audio(path, RATE).samples) == 5 * RATE
    monkeypatch.setattr(audio_decoding, "MAX_SECONDS", 2)
    for end in (None, 3):
        with pytest.raises(MabsaError, match="over the limit"):
            decode_audio(path, RATE, 0, end)
    assert len(decode_audio(path, RATE, 3, 4).samples) == RATE


def test_segment_cost_does_not_depend_on_the_file_length(tmp_path, monkeypatch):
    path, decoded_seconds = write_audio(tmp_path / "a.wav", make_tone(200, 120)), []
    decode_frames = audio_decoding._decode_frames

    def record_frames(*args):
        for item in decode_frames(*args):
            decoded_seconds.append(item[0].samples / RATE)
            yield item

    monkeypatch.setattr(audio_decoding, "_decode_frames", record_frames)
    tracemalloc.start()
    try:
        decode_audio(path, RATE, 100, 101)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(decoded_seconds) < 3
    assert peak_bytes < 2_000_000  # all samples would take 7.7 MB
