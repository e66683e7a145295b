"""Decoding images to 8-bit RGB, with EXIF orientation applied and alpha composited on white."""

import struct
import warnings
from typing import IO

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities.media_files import MediaSource, UnreadableMediaError, describe_source, open_media

type ImageSource = MediaSource | np.ndarray | Image.Image

MAX_PIXELS = 175_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
# Pillow's plugins report invalid data with these types. RuntimeError comes from libavif and libheif.
_DECODER_ERRORS = (SyntaxError, ValueError, EOFError, OverflowError, RuntimeError, struct.error)
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TIFF_UNSIGNED, _TIFF_WHITE_IS_ZERO = 1, 0
_FLOAT_OVERSHOOT = 0.1  # resampling and sharpening leave floats slightly outside [0, 1]

# MAX_PIXELS replaces Pillow's lower warning threshold.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def load_image(source: ImageSource, size: int) -> np.ndarray:
    """Decode an image and resize it to a square, as the image encoders expect.

    Args:
        source: A path, the contents of a file, an array or a PIL image.
        size: The side of the square, in pixels.

    Returns:
        A uint8 array of shape `(size, size, 3)`.

    Raises:
        UnreadableMediaError: If the file is missing or damaged, or the scale of its values is unknown.
        MabsaError: If the file exceeds `MAX_PIXELS`, or the array is not an image.
    """
    return _resize_to_rgb(_decode_image(source, size), size, size)


def load_thumbnail(source: ImageSource, max_size: int) -> np.ndarray:
    """Decode an image for display, keeping its aspect ratio. It raises the same errors as `load_image`.

    Args:
        source: A path, the contents of a file, an array or a PIL image.
        max_size: The maximum width and height, in pixels. A smaller image is not enlarged.

    Returns:
        A uint8 array of shape `(height, width, 3)`.
    """
    image = _decode_image(source, max_size)
    scale = min(max_size / max(image.size), 1)
    return _resize_to_rgb(image, max(round(image.width * scale), 1), max(round(image.height * scale), 1))


def _decode_image(source: ImageSource, target_size: int) -> Image.Image:
    """Return an upright image with 8 bits per channel, possibly reduced towards `target_size`."""
    name = describe_source(source, "image")
    if isinstance(source, np.ndarray):
        return _convert_array(source)
    image = source if isinstance(source, Image.Image) else _read_file(source, target_size, name)
    transpose = _get_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these values instead of scaling them
        image = _scale_to_8_bits(image, name)
    return image if transpose is None else image.transpose(transpose)


def _read_file(source: MediaSource, target_size: int, name: str) -> Image.Image:
    limit_message = f"{name} is over the limit of {MAX_PIXELS:,} pixels; scale it down"
    with open_media(source, "image", _DECODER_ERRORS) as file:
        try:
            image = _open_image(file)
        except Image.DecompressionBombError:
            raise MabsaError(limit_message) from None
        if image.width * image.height > MAX_PIXELS:
            raise MabsaError(limit_message)
        image.draft(None, (2 * target_size, 2 * target_size))  # the JPEG decoder scales down at almost no cost
        try:
            image.load()
        except TypeError as error:
            if image.format != "TIFF":
                raise
            # Pillow uses the values of TIFF tags without checking their types.
            raise UnreadableMediaError(f"{name} cannot be read (invalid TIFF tag: {error})") from error
        image.crop((0, 0, 1, 1)).convert("RGBA")  # an invalid palette or transparency fails only on conversion
        return image


def _open_image(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(file, formats=("HEIF",))


def _get_transpose(image: Image.Image) -> Image.Transpose | None:
    """Read the EXIF orientation. `ImageOps.exif_transpose` also rewrites the other tags, and fails on invalid ones."""
    image.load()  # loading a TIFF applies its orientation and removes the tag
    try:
        return _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (*_DECODER_ERRORS, IndexError):
        return None  # viewers also ignore invalid EXIF data


def _convert_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise MabsaError(
            f"an image array must have shape (height, width) or (height, width, 1, 3 or 4), not {array.shape}"
        )
    if array.dtype == np.uint16 and array.max() > 255:
        array = array >> 8
    scale = 1 if np.issubdtype(array.dtype, np.integer) else 255
    if not (array.min() >= 0 and array.max() * scale <= 255):
        raise MabsaError("an image array must hold integers from 0 to 255, uint16 values, or floats from 0 to 1")
    return Image.fromarray(np.round(array * scale).astype(np.uint8))


def _scale_to_8_bits(image: Image.Image, name: str) -> Image.Image:
    """Convert a grayscale image of 12-, 16- or 32-bit integers, or of floats."""
    values = np.asarray(image)
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    bit_depth = tags.get(ExifTags.Base.BitsPerSample, (8 * values.itemsize,))[0]
    if image.mode == "I":  # Pillow stores signed and unsigned integers in this signed mode
        if tags and tags.get(ExifTags.Base.SampleFormat, (_TIFF_UNSIGNED,))[0] == _TIFF_UNSIGNED:
            values = values.view(np.uint32)
        else:
            bit_depth -= 1
    minimum, maximum = values.min().item(), values.max().item()
    if image.mode == "F" and minimum >= -_FLOAT_OVERSHOOT and maximum <= 1 + _FLOAT_OVERSHOOT:
        levels = np.clip(values, 0, 1) * 255 + 1e-3  # the offset keeps k / 255 from being truncated to k - 1
    elif minimum >= 0 and (used_bits := _infer_used_bits(maximum, bit_depth, image.mode == "F")):
        levels = values // 2 ** (used_bits - 8)
    else:
        raise UnreadableMediaError(
            f"{name} cannot be read (its values range from {minimum:g} to {maximum:g}, so their scale is unknown); "
            "save it with 8 or 16 bits per channel, or as floats from 0 to 1"
        )
    pixels = levels.astype(np.uint8)
    is_inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == _TIFF_WHITE_IS_ZERO
    return Image.fromarray(255 - pixels if is_inverted else pixels)


def _infer_used_bits(maximum: float, bit_depth: int, is_float: bool) -> int | None:
    """Infer the bit depth of the values, since wide types often store 8- or 16-bit values unscaled."""
    if not is_float and maximum < 256:
        return 8
    if bit_depth <= 16:
        return bit_depth
    # Below a sixteenth of a range, the result would be almost black, and another scale is more likely.
    candidates = (8, 16) if is_float else (16, bit_depth)
    return next((bits for bits in candidates if 2**bits / 16 <= maximum < 2**bits), None)


def _resize_to_rgb(image: Image.Image, width: int, height: int) -> np.ndarray:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
    if mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image)
