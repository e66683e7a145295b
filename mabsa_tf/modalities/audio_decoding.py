"""Decoding audio files, or segments of them, to mono samples."""

import errno
import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from mabsa_tf.errors import MabsaError, format_count
from mabsa_tf.modalities.audio_features import TELEPHONE_SAMPLE_RATE, has_telephone_cutoff, replace_non_finite
from mabsa_tf.modalities.media_files import MediaSource, UnreadableMediaError, describe_source, open_media

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

MAX_SECONDS = 1800
# Self-contained formats only: playlists (hls, dash, concat, sdp, ...) make FFmpeg open other files and addresses.
_FORMAT_WHITELIST = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,gsm,ircam,loas,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wtv,wv,xwma"
)
_SEEK_MARGIN_SECONDS = 1.0  # decoded before a segment, so that the decoder's state has converged
# Smaller timestamp errors are jitter, as for FFmpeg's `min_hard_comp`. They are corrected once they add up.
_JITTER_SECONDS = 0.1
_TIMESTAMP_PRECISION_SECONDS = 0.002
_MAX_OVERLAP_SECONDS = 1.0
_MIN_REPORTED_SECONDS = 0.25  # a codec's delay can cause a shorter gap in an intact file
_MAX_INVERTED_CORRELATION = -0.7  # a channel below this correlation with the loudest one has inverted polarity


@dataclass(frozen=True)
class DecodedAudio:
    """The result of `decode_audio`.

    Attributes:
        samples: Finite mono float32 samples.
        warnings: A message for each kind of damage that was repaired.
        is_narrowband: Whether the audio is limited to the telephone band, by its sample rate or by an earlier one.
    """

    samples: np.ndarray
    warnings: list[str]
    is_narrowband: bool


@dataclass
class _Damage:
    """The irregularities found while decoding."""

    invalid_packet_count: int = 0
    non_finite_count: int = 0
    gap_seconds: float = 0.0
    overlap_seconds: float = 0.0
    demuxer_error: str | None = None

    def format_warnings(self) -> list[str]:
        warnings = []
        if self.invalid_packet_count:
            warnings.append(f"skipped {format_count(self.invalid_packet_count, 'invalid audio packet')}")
        if self.non_finite_count:
            warnings.append(f"replaced {format_count(self.non_finite_count, 'non-finite audio sample')} with 0")
        if self.gap_seconds > _MIN_REPORTED_SECONDS:
            warnings.append(f"filled {self.gap_seconds:.1f} s of gaps in the audio timestamps with silence")
        if self.overlap_seconds > _MIN_REPORTED_SECONDS:
            warnings.append(f"dropped {self.overlap_seconds:.1f} s of audio with overlapping timestamps")
        if self.demuxer_error:
            warnings.append(f"the audio cannot be read to its end ({self.demuxer_error})")
        return warnings


@dataclass(frozen=True)
class _Track:
    """An open audio track. Times are in seconds."""

    container: InputContainer
    stream: AudioStream
    origin: float  # the timestamp of time 0
    duration: float  # as the header states it, or 0
    allows_discontinuities: bool  # as Ogg and MPEG-TS do
    is_adts: bool  # raw AAC stores no timestamps; FFmpeg derives them from the first sample rate, even if it changes

    def is_timestamp_reset(self, timestamp: float, jump: float) -> bool:
        """Whether a jump to `timestamp` starts the next of several concatenated files, rather than a gap or overlap."""
        if jump < -_JITTER_SECONDS and timestamp - self.origin <= _JITTER_SECONDS:
            return True
        return self.allows_discontinuities and not -_MAX_OVERLAP_SECONDS <= jump <= MAX_SECONDS


@dataclass(frozen=True)
class _TimedFrame:
    """A frame on the file's timeline. A run is a sequence of contiguous frames of one format, layout and rate."""

    frame: AudioFrame
    start: float
    end: float
    run_index: int


class _FFmpegFile:
    """A file whose `seek` returns an error code, as FFmpeg expects. PyAV would print and re-raise an exception."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.name = getattr(file, "name", "")  # the extension helps to detect the format

    def read(self, size: int = -1, /) -> bytes:
        return self._file.read(size)

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = 0, /) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError, OverflowError:  # an offset from a damaged header
            return -errno.EINVAL


def decode_audio(source: MediaSource, sample_rate: int, start: float = 0.0, end: float | None = None) -> DecodedAudio:
    """Decode the default audio track of a file, or a segment of it.

    Invalid packets are skipped, timestamp gaps become silence, and overlaps are dropped, so that every sample is at
    the time at which a player plays it.

    Args:
        source: A path or the contents of a file.
        sample_rate: The rate of the result, in hertz.
        start: The start of the segment, in seconds.
        end: The end of the segment, in seconds. With None, or beyond the end of the file, it is the end of the file.

    Returns:
        The samples, with warnings about any damage.

    Raises:
        UnreadableMediaError: If the file is missing or undecodable, or has no audio in the segment.
        MabsaError: If the segment is longer than `MAX_SECONDS`.
    """
    name, damage = describe_source(source, "audio"), _Damage()
    if end is not None and end - start > MAX_SECONDS:
        raise _make_duration_error(name)
    sample_limit = round((MAX_SECONDS if end is None else end - start) * sample_rate)
    parts: list[np.ndarray] = []
    sample_count, source_rates = 0, set()
    with _open_timeline(source, start, damage, check_duration=end is None) as timeline:
        for _, frames in groupby(_take_segment(timeline, start, end, name), lambda timed: timed.run_index):
            first = next(frames)
            offset = round((first.start - start) * sample_rate)
            if first.run_index == 0 and first.start - start <= _JITTER_SECONDS:
                offset = min(offset, 0)  # a track often starts a few milliseconds after its container
            if (gap := min(offset, sample_limit) - sample_count) > 0:
                parts.append(np.zeros(gap, np.float32))
                sample_count += gap
                damage.gap_seconds += gap / sample_rate
            finite_frames = (_make_finite(timed, start, end, damage) for timed in chain([first], frames))
            channels = _resample_run(finite_frames, sample_rate, sample_count - offset, sample_limit - offset)
            damage.overlap_seconds += max(min(sample_count - max(offset, 0), sample_limit), 0) / sample_rate
            if channels is not None:
                parts.append(_downmix(channels, damage))
                sample_count += len(channels)
                source_rates.add(first.frame.sample_rate)

    if not sample_count:
        segment = f"from {start:g} s" + (f" to {end:g} s" if end is not None else "")
        raise UnreadableMediaError("; ".join([f"{name} has no samples {segment}", *damage.format_warnings()]))
    samples = np.concatenate(parts)
    is_narrowband = bool(samples.any()) and (
        max(source_rates) <= TELEPHONE_SAMPLE_RATE or has_telephone_cutoff(samples, sample_rate)
    )
    return DecodedAudio(samples, damage.format_warnings(), is_narrowband)


def _make_duration_error(name: str) -> MabsaError:
    return MabsaError(
        f"{name} is over the limit of {MAX_SECONDS // 60} minutes for one utterance; "
        "set `audio_start` and `audio_end`, or predict from a timed transcript (--input)"
    )


@contextmanager
def _open_track(source: MediaSource) -> Iterator[_Track]:
    """Open the default audio track, or the first decodable one if none is marked."""
    import av

    # The empty protocol whitelist also stops a container from following references to other files.
    options = {"format_whitelist": _FORMAT_WHITELIST, "protocol_whitelist": "none"}
    with (
        open_media(source, "audio", (av.FFmpegError,)) as file,
        av.open(_FFmpegFile(file), "r", container_options=options) as container,
    ):
        streams = [stream for stream in container.streams.audio if stream.cctx is not None]
        if not streams:
            problem = "an unsupported audio codec" if container.streams.audio else "no audio track"
            raise UnreadableMediaError(f"{describe_source(source, 'audio')} has {problem}")
        yield _Track(
            container,
            max(streams, key=lambda stream: av.stream.Disposition.default in stream.disposition),
            origin=(container.start_time or 0) / av.time_base,
            duration=(container.duration or 0) / av.time_base,
            allows_discontinuities=bool(container.format.flags & av.format.Flags.ts_discont.value),
            is_adts=container.format.name == "aac",
        )


@contextmanager
def _open_timeline(
    source: MediaSource, start: float, damage: _Damage, check_duration: bool = False
) -> Iterator[Iterator[_TimedFrame]]:
    """Provide the frames from shortly before `start`, or from the start of the file if seeking is unreliable."""
    limit = start + MAX_SECONDS
    with _open_track(source) as track, closing(_decode_frames(track, start, damage)) as frames:
        if check_duration and track.duration > limit:
            # A header can overstate the duration, so confirm that there is audio beyond the limit.
            with _open_timeline(source, limit, _Damage()) as timeline:
                if any(timed.end > limit for timed in timeline):
                    raise _make_duration_error(describe_source(source, "audio"))
        if start <= _SEEK_MARGIN_SECONDS or not _is_seekable(source, track, start):
            yield _assign_times(frames, track)
            return
        if _try_seek(track, start - _SEEK_MARGIN_SECONDS) and (first := next(frames, None)):
            first_time = first[0].time
            if first_time is not None and first_time - track.origin <= start:
                yield _assign_times(chain([first], frames), track)
                return
    damage.invalid_packet_count, damage.demuxer_error = 0, None
    with _open_track(source) as track, closing(_decode_frames(track, start, damage)) as frames:
        yield _assign_times(frames, track)


def _try_seek(track: _Track, seconds: float) -> bool:
    import av

    try:
        track.container.seek(int((track.origin + seconds) * av.time_base))
    except av.FFmpegError, OverflowError:
        return False
    return True


def _is_seekable(source: MediaSource, track: _Track, start: float) -> bool:
    """Whether timestamps give positions on the timeline, which in concatenated files they do not."""
    if not (track.allows_discontinuities or track.is_adts or start >= track.duration):
        return True
    if not isinstance(source, Path):
        return _has_regular_timestamps.__wrapped__(source, ())  # caching would keep the bytes in memory
    status = source.stat()
    return _has_regular_timestamps(source, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=64)
def _has_regular_timestamps(source: MediaSource, file_version: tuple[int, ...]) -> bool:
    """Demux the track without decoding it, once for all its segments. `file_version` invalidates the cache."""
    import av

    with _open_track(source) as track:
        time_base = float(track.stream.time_base)
        packets = track.container.demux(track.stream)
        try:
            if track.is_adts:  # bits 2 to 5 of a header's third byte encode the sample rate
                return len({memoryview(packet)[2] & 0x3C for packet in packets if packet.size > 2}) == 1
            times = (packet.pts * time_base for packet in packets if packet.pts is not None)
            return not any(track.is_timestamp_reset(time, time - previous) for previous, time in pairwise(times))
        except av.FFmpegError:
            return False


def _decode_frames(track: _Track, start: float, damage: _Damage) -> Generator[tuple[AudioFrame, bool]]:
    """Yield each frame, and whether it follows an invalid packet. Packets before `start` do not count as damage."""
    import av

    follows_invalid_packet = False
    start_pts = (track.origin + start) / float(track.stream.time_base)
    try:
        for packet in track.container.demux(track.stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                follows_invalid_packet = True
                if packet.pts is None or packet.pts + (packet.duration or 0) >= start_pts:
                    damage.invalid_packet_count += 1
                continue
            for frame in frames:
                if frame.samples and frame.sample_rate:
                    yield frame, follows_invalid_packet
                    follows_invalid_packet = False
    except av.FFmpegError as error:
        damage.demuxer_error = error.strerror


def _assign_times(frames: Iterable[tuple[AudioFrame, bool]], track: _Track) -> Iterator[_TimedFrame]:
    """Place frames on the timeline by counting samples, and follow the timestamps where they really jump."""
    run_index, run_start, run_samples, run_format, expected = -1, 0.0, 0, None, 0.0
    origin = track.origin
    for current, following in pairwise(chain(frames, [None])):
        assert current is not None
        frame, follows_invalid_packet = current
        duration = frame.samples / frame.sample_rate
        jump = 0.0 if frame.time is None else frame.time - origin - expected
        if run_index >= 0 and frame.time is not None and jump:
            next_time = following[0].time if following else None
            is_outlier = next_time is not None and abs(next_time - origin - expected - duration) <= _JITTER_SECONDS
            if track.is_timestamp_reset(frame.time, jump) and not is_outlier:
                origin, jump = origin + jump, 0.0
            elif follows_invalid_packet and _TIMESTAMP_PRECISION_SECONDS < jump <= _JITTER_SECONDS:
                pass  # the gap is the packet's duration, not jitter
            elif track.is_adts and not follows_invalid_packet:
                origin, jump = origin + jump, 0.0
            elif abs(jump) <= _JITTER_SECONDS or is_outlier:
                jump = 0.0
        frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
        if jump or frame_format != run_format:
            run_index, run_start, run_samples, run_format = run_index + 1, expected + jump, 0, frame_format
        frame_start = run_start + run_samples / frame.sample_rate
        run_samples += frame.samples
        expected = run_start + run_samples / frame.sample_rate
        yield _TimedFrame(frame, frame_start, expected, run_index)


def _take_segment(timeline: Iterable[_TimedFrame], start: float, end: float | None, name: str) -> Iterator[_TimedFrame]:
    """Yield frames up to the first that passes `end`."""
    for timed in timeline:
        if end is None and timed.end - start > MAX_SECONDS:  # the header understated the duration
            raise _make_duration_error(name)
        yield timed
        if end is not None and timed.end > end:
            return


def _make_finite(timed: _TimedFrame, start: float, end: float | None, damage: _Damage) -> AudioFrame:
    """Replace non-finite values in floating-point PCM, before the resampling filter spreads them."""
    import av

    frame = timed.frame
    if frame.format.name not in ("flt", "dbl"):
        return frame
    values = frame.to_ndarray()
    if (is_finite := np.isfinite(values)).all():
        return frame
    times = timed.start + np.flatnonzero(~is_finite) // frame.layout.nb_channels / frame.sample_rate
    damage.non_finite_count += int(np.sum((times >= start) & (times < (math.inf if end is None else end))))
    repaired = av.AudioFrame.from_ndarray(np.where(is_finite, values, 0), frame.format.name, frame.layout)
    repaired.sample_rate, repaired.pts, repaired.time_base = frame.sample_rate, frame.pts, frame.time_base
    return repaired


def _resample_run(frames: Iterable[AudioFrame], sample_rate: int, first: int, stop: int) -> np.ndarray | None:
    """Resample a run, and keep only its samples `[first:stop]`, with shape `(sample_count, channel_count)`."""
    import av

    resampler = av.AudioResampler("flt", rate=sample_rate)  # packed, so any number of channels fits in one plane
    parts, position = [], 0
    for frame in chain(frames, [None]):
        for resampled in resampler.resample(frame):
            lower, upper = max(first - position, 0), min(stop - position, resampled.samples)
            if lower < upper:
                parts.append(resampled.to_ndarray().reshape(resampled.samples, -1)[lower:upper])
            position += resampled.samples
    return np.concatenate(parts) if parts else None


def _downmix(channels: np.ndarray, damage: _Damage) -> np.ndarray:
    """Average the channels, after inverting those that would cancel the others."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # silent channels have no correlation
        if channels.shape[1] > 1 and len(channels) > 1:
            covariance = np.cov(channels, rowvar=False, dtype=np.float32)
            std = np.sqrt(covariance.diagonal())
            loudest = std.argmax()
            is_inverted = covariance[loudest] / (std * std[loudest]) < _MAX_INVERTED_CORRELATION
            channels[:, is_inverted != is_inverted[0]] *= -1  # the first channel keeps its polarity
        samples, non_finite_count = replace_non_finite(channels.mean(axis=1))
    damage.non_finite_count += non_finite_count
    return samples
