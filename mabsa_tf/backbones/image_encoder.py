"""The layer that runs a frozen image backbone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import keras
import tensorflow as tf
from keras import ops

from mabsa_tf.layers.base import Tensor, register_format_1_name, register_serializable


def make_test_image(size: int) -> Tensor:
    """Make a deterministic (1, `size`, `size`, 3) batch with values from 0 to 1."""
    return ops.reshape(ops.linspace(0.0, 1.0, size * size * 3), (1, size, size, 3))


@register_format_1_name("PhotoEncoder")
@register_serializable
class ImageEncoder(keras.Layer):
    """Computes an image's regions with a frozen backbone (CHIFN eq. 7), which runs only on rows that have an image.

        regions = backbone(pixels * scale + offset)

    Args:
        backbone: A layer from (batch, size, size, 3) to (batch, ..., channels). One vector counts as one region.
        size: The height and width of the images.
        scale: The factor of each color channel.
        offset: The offset of each color channel.
        region_shape: (regions, channels). By default it is found by running the backbone once.

    Call arguments:
        pixels: (batch, size, size, 3), from 0 to 255.
        has_image: (batch,), 0 or 1.

    Returns:
        (batch, regions, channels) in float32, zero for a row without an image.
    """

    def __init__(
        self,
        backbone: keras.Layer,
        size: int,
        scale: Sequence[float],
        offset: Sequence[float],
        region_shape: Sequence[int] | None = None,
    ) -> None:
        super().__init__(name="photo_encoder", dtype="float32", trainable=False)
        self.backbone, self.size, self.scale, self.offset = backbone, size, tuple(scale), tuple(offset)
        # A model that is deserialized as frozen has trainable sublayers, and assigning an unchanged value is a no-op.
        backbone.trainable = True
        backbone.trainable = False
        if region_shape is None:
            features = self._run_backbone(make_test_image(size))
            region_shape = ops.reshape(features, (-1, features.shape[-1])).shape
        self.region_shape = tuple(region_shape)
        self._skips_empty_batch = True
        self.built = True

    def _run_backbone(self, images: Tensor) -> Tensor:
        inputs = getattr(self.backbone, "input", None)
        return self.backbone(dict.fromkeys(inputs, images) if isinstance(inputs, dict) else images, training=False)

    def call(self, pixels: Tensor, has_image: Tensor) -> Tensor:
        indices = tf.where(has_image > 0)
        shape = (ops.shape(pixels)[0], *self.region_shape)

        def encode_images() -> Tensor:
            images = ops.cast(tf.gather_nd(pixels, indices), "float32") * self.scale + self.offset
            regions = ops.reshape(self._run_backbone(images), (-1, *self.region_shape))
            return tf.scatter_nd(ops.cast(indices, "int32"), regions, shape)

        if self._skips_empty_batch:
            regions = tf.cond(tf.size(indices) > 0, encode_images, lambda: ops.zeros(shape))
        else:
            regions = encode_images()
        return tf.ensure_shape(regions, (None, *self.region_shape))

    @contextmanager
    def trace_without_branch(self) -> Iterator[None]:
        """Omit the guard against empty batches. TensorFlow's kernels need it; tf2onnx cannot convert it."""
        self._skips_empty_batch = False
        try:
            yield
        finally:
            self._skips_empty_batch = True

    def compute_output_spec(self, pixels: keras.KerasTensor, has_image: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((pixels.shape[0], *self.region_shape), "float32")

    def get_config(self) -> dict[str, Any]:
        return {
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "size": self.size,
            "scale": list(self.scale),
            "offset": list(self.offset),
            "region_shape": list(self.region_shape),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        # Keras imports KerasHub by itself if the backbone's module is in that package.
        return cls(**{**config, "backbone": keras.saving.deserialize_keras_object(config["backbone"])})
