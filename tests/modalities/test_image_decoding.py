import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from mabsa_tf import MabsaError
from mabsa_tf.modalities.image_decoding import load_image, load_thumbnail
from mabsa_tf.modalities.media_files import UnreadableMediaError

CASES = Path(__file__).parents[1] / "fixtures" / "cases" / "encoding"
RED = (200, 30, 30)
GRADIENT = np.arange(256).reshape(16, 16)
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 90, 3), np.uint8))


def encode_image(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def encode_tiff(values, photometric=1):
    """Write an uncompressed TIFF of any sample type, which Pillow cannot."""
    tags = {256: values.shape[1], 257: values.shape[0], 258: 8 * values.itemsize, 262: photometric, 273: 8}
    tags |= {279: values.nbytes, 339: "uif".index(values.dtype.kind) + 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + values.nbytes)
    return header + values.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


def encode_png_chunk(chunk_type, contents):
    return (
        struct.pack(">I", len(contents)) + chunk_type + contents + struct.pack(">I", zlib.crc32(chunk_type + contents))
    )


@pytest.mark.parametrize(
    ("source", "color"),
    [
        *[(encode_image(Image.new("RGB", (40, 9), RED), name), RED) for name in ("JPEG", "PNG", "WEBP", "GIF", "AVIF")],
        (encode_image(Image.new("RGB", (40, 9), RED).convert("CMYK"), "JPEG"), RED),
        (encode_image(Image.new("L", (1, 1), 90), "PNG"), (90, 90, 90)),
        (encode_image(Image.new("I;16", (4, 4), 90 * 256), "PNG"), (90, 90, 90)),
        (encode_image(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG"), (255, 255, 255)),
        (encode_image(Image.new("P", (4, 4), 0), "GIF", transparency=0), (255, 255, 255)),
        (Image.new("RGB", (5, 5), RED), RED),
        (Image.new("F", (5, 5), 0.5), (127, 127, 127)),
        (np.full((5, 7, 3), RED, np.uint8), RED),
        (np.full((5, 7, 3), RED, np.uint16) * 257, RED),
        (np.full((5, 7, 3), RED) / 255, RED),
        (np.full((5, 7), 90), (90, 90, 90)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_color_is_preserved(source, color, tmp_path):
    if isinstance(source, bytes):
        (tmp_path / "image.jpg").write_bytes(source)
        np.testing.assert_array_equal(load_image(tmp_path / "image.jpg", 8), load_image(source, 8))
    np.testing.assert_allclose(load_image(source, 8), np.full((8, 8, 3), color), atol=4)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(image_format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    contents = encode_image(NOISE, image_format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(load_image(contents, 32), expected)


def test_invalid_exif_is_ignored():
    contents = encode_image(NOISE, "PNG", exif=b"Exif\0\0not a TIFF header")
    np.testing.assert_array_equal(load_thumbnail(contents, 90), NOISE)


def test_heic_is_decoded_upright():
    image, exif, file = Image.new("RGB", (128, 64), "black"), Image.Exif(), io.BytesIO()
    image.paste(RED, (0, 0, 64, 64))
    exif[0x0112] = 6  # a quarter turn clockwise, which moves the left half to the top
    pillow_heif.from_pillow(image).save(file, exif=exif.tobytes(), quality=90)
    pixels = load_thumbnail(file.getvalue(), 16)
    assert pixels.shape == (16, 8, 3)
    np.testing.assert_allclose(pixels[[2, 13], 4], [RED, (0, 0, 0)], atol=6)
    with pytest.raises(UnreadableMediaError, match="cannot be read"):
        load_image(file.getvalue()[:-40], 8)


def test_float_tiff_equals_8_bit_png():
    np.testing.assert_array_equal(
        load_image(CASES / "gradient-float32.tiff", 32), load_image(CASES / "gradient-8.png", 32)
    )


@pytest.mark.parametrize(
    ("dtype", "maximum"),
    [
        *[("float32", maximum) for maximum in (1, 255, 65_535)],
        *[("int32", maximum) for maximum in (255, 65_535, 2**31 - 1)],
        *[("uint16", maximum) for maximum in (255, 65_535)],
        ("uint32", 2**32 - 1),
        ("int16", 32_767),
    ],
)
def test_wide_sample_types_are_scaled(dtype, maximum):
    contents = encode_tiff((GRADIENT * maximum / 255).astype(dtype))
    np.testing.assert_array_equal(load_image(contents, 16)[..., 0], GRADIENT)


def test_white_is_zero_tiff_is_inverted():
    contents = encode_tiff((GRADIENT * 257).astype("uint16"), photometric=0)
    np.testing.assert_array_equal(load_image(contents, 16)[..., 0], 255 - GRADIENT)


@pytest.mark.parametrize(
    ("dtype", "minimum", "maximum"),
    [("float32", -1, 1), ("float32", 0, 4), ("float32", 0, np.nan), ("int32", 0, 10**6), ("int16", -1000, 3000)],
)
def test_unknown_scale_is_reported(dtype, minimum, maximum):
    with pytest.raises(UnreadableMediaError, match="scale is unknown"):
        load_image(encode_tiff(np.array([[minimum, maximum]], dtype)), 8)


def test_invalid_tiff_tag_type_is_reported():
    strip_offset = struct.pack("<HHII", 273, 4, 1, 8)
    contents = encode_tiff(GRADIENT.astype("uint8")).replace(strip_offset, struct.pack("<HHIf", 273, 11, 1, 8.0))
    with pytest.raises(UnreadableMediaError, match="cannot be read"):
        load_image(contents, 8)


@pytest.mark.parametrize(
    ("size", "expected_shape"), [((400, 100), (10, 40, 3)), ((30, 20), (20, 30, 3)), ((1, 999), (40, 1, 3))]
)
def test_thumbnail_keeps_aspect_ratio(size, expected_shape):
    thumbnail = load_thumbnail(encode_image(Image.new("RGB", size, RED), "JPEG"), 40)
    np.testing.assert_allclose(thumbnail, np.full(expected_shape, RED), atol=4)
    assert thumbnail.shape == expected_shape


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_pixel_limit_is_checked_before_decoding(side):
    png = encode_image(Image.new("L", (1, 1)), "PNG")
    header = encode_png_chunk(b"IHDR", struct.pack(">II", side, side) + png[24:29])
    with pytest.raises(MabsaError, match="over the limit"):
        load_image(png[:8] + header + png[33:], 8)
