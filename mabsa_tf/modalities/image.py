"""A post's image."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from mabsa_tf.configs import ChifnConfig
from mabsa_tf.data.records import ParseContext, Record, locate_file
from mabsa_tf.data.rows import Values
from mabsa_tf.modalities.base import EncodedModality, Modality
from mabsa_tf.modalities.image_decoding import load_image
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tensor_names import HAS_IMAGE, PIXELS


class ImageFields(Record):
    column_aliases = {"image": ("photo", "picture", "image_path", "image_file", "image_url", "images", "photos")}

    image: Any = None  # a path, a URL, a file's bytes, an array or a PIL image

    @classmethod
    def arrange_fields(cls, fields: Values, context: ParseContext) -> Values:
        fields["image"] = locate_file(fields.get("image"), context.options.media_root or context.row.directory)
        return super().arrange_fields(fields, context)


class ImageModality(Modality[ChifnConfig, ImageFields]):
    name = "image"
    fields = ImageFields
    file_field = "image"
    media_types = "image/*,.heic,.heif"

    @property
    def is_enabled(self) -> bool:
        return self.config.photos

    def adapt_config(self, records: Sequence[ImageFields]) -> ChifnConfig:
        return self.config.replace(photos=self.config.photos and any(record.image is not None for record in records))

    def check_input(self, record: ImageFields) -> list[str]:
        load_image(record.image, size=1)
        return []

    def get_absent_tensors(self) -> Arrays:
        size = self.config.image_size
        return {PIXELS: np.zeros((size, size, 3), np.uint8), HAS_IMAGE: np.array(0, np.int32)}

    def encode(self, record: ImageFields, extents: Sequence[tuple[float, float]], training: bool) -> EncodedModality:
        tensors = {PIXELS: load_image(record.image, self.config.image_size), HAS_IMAGE: np.array(1, np.int32)}
        return EncodedModality([tensors] * len(extents))


def occlude_patches(pixels: np.ndarray, grid_size: int) -> Iterator[np.ndarray]:
    """Yield copies of `pixels`, each with one cell of a grid filled with the mean color, row by row."""
    bands = [slice(*edges) for edges in pairwise(np.linspace(0, len(pixels), grid_size + 1, dtype=int))]
    mean = pixels.mean(axis=(0, 1))
    for cell in product(bands, bands):
        occluded = pixels.copy()
        occluded[cell] = mean
        yield occluded
