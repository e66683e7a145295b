"""Opening an image or audio file from a path or bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mabsa_tf.data.records import Url
from mabsa_tf.errors import MabsaError

# A `Url` is accepted only to be reported as unreadable.
type MediaSource = Path | bytes | bytearray | Url


class UnreadableMediaError(MabsaError):
    """An image or audio file that cannot be decoded. Its row is still predicted, from the text."""


def describe_source(source: object, modality: str) -> str:
    """Name a source in a message.

    Args:
        source: A path, a URL or in-memory data.
        modality: "image" or "audio".

    Returns:
        For example "the image file a.jpg", or "the image" for in-memory data.
    """
    return f"the {modality} file {source}" if isinstance(source, Path | Url) else f"the {modality}"


@contextmanager
def open_media(source: MediaSource, modality: str, decoder_errors: tuple[type[Exception], ...]) -> Iterator[IO[bytes]]:
    """Open a source for a decoder, and translate the errors that a damaged file causes in the block.

    Args:
        source: A path or the contents of a file.
        modality: "image" or "audio", for messages.
        decoder_errors: The types with which the decoder reports invalid data, besides `OSError`. Any other exception
            is a programming error, and propagates.

    Yields:
        A seekable binary file.

    Raises:
        UnreadableMediaError: If `source` is a URL, is missing, or cannot be read or decoded.
    """
    name = describe_source(source, modality)
    if isinstance(source, Url):
        raise UnreadableMediaError(
            f"{name:.200} is a URL, which is never fetched; download it and give the file's path"
        )
    if not isinstance(source, Path | bytes | bytearray):
        raise MabsaError(f"{name} must be a path or bytes, not {source!r:.60}")
    translated_errors: tuple[type[Exception], ...] = (OSError, *decoder_errors)
    try:
        if isinstance(source, Path) and not source.is_file():
            if source.exists():
                raise UnreadableMediaError(f"{name} is not a regular file")
            raise UnreadableMediaError(f"{name} does not exist; correct the path or set `media_root` (--media-root)")
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            yield file
    except MabsaError:
        raise
    except translated_errors as error:
        reason = getattr(error, "strerror", None) or str(error).split(" <")[0].strip()  # without the file's repr
        raise UnreadableMediaError(f"{name} cannot be read ({reason})") from error
