"""Image encoders that KerasHub converts from Hugging Face: timm's convolutional networks, and DINOv2."""

from typing import Self

import numpy as np

from mabsa_tf.backbones.base import CONFIG_FILE, WEIGHTS_FILE, ImageBackbone, register_backbone
from mabsa_tf.backbones.image_encoder import ImageEncoder
from mabsa_tf.utils.downloads import fetch_pretrained_files
from mabsa_tf.utils.files import read_json

TIMM = "timm"
_PREPROCESSOR_FILE = "preprocessor_config.json"


@register_backbone
class KerasHubImageBackbone(ImageBackbone):
    """A timm model, with the pixel normalization that it was trained with."""

    model_types = (TIMM,)

    @classmethod
    def load(cls, name: str, image_size: int) -> Self:
        import keras_nlp  # takes seconds to import

        directory = str(fetch_pretrained_files(name, CONFIG_FILE, WEIGHTS_FILE).absolute())
        backbone = keras_nlp.models.Backbone.from_preset(directory, dtype="float32")
        converter = keras_nlp.layers.ImageConverter.from_preset(directory).get_config()
        return cls(ImageEncoder(backbone, image_size, converter["scale"], converter["offset"]))


def _make_bicubic_matrix(source_size: int, target_size: int) -> np.ndarray:
    """Make the (target_size, source_size) matrix of PyTorch's bicubic resizing. TensorFlow's kernel has a = -0.5."""
    a = -0.75
    centers = (np.arange(target_size)[:, None] + 0.5) * source_size / target_size - 0.5
    taps = np.floor(centers).astype(int) + np.arange(-1, 3)
    distances = np.abs(taps - centers)
    weights = np.where(
        distances <= 1, np.polyval([a + 2, -a - 3, 0, 1], distances), a * np.polyval([1, -5, 8, -4], distances)
    )
    return np.einsum("tk,tks->ts", weights, np.eye(source_size)[np.clip(taps, 0, source_size - 1)])


def _resize_position_embeddings(embeddings: np.ndarray, grid_size: int) -> np.ndarray:
    """Resize the square grid of patches in (1, 1 + patches, hidden_dim) `embeddings`, which start with [CLS]."""
    source_size = round((embeddings.shape[1] - 1) ** 0.5)
    matrix, grid = _make_bicubic_matrix(source_size, grid_size), embeddings[0, 1:].reshape(source_size, source_size, -1)
    resized = np.einsum("ri,cj,ijd->rcd", matrix, matrix, grid, optimize=True)
    return np.concatenate([embeddings[:, :1], resized.reshape(1, grid_size**2, -1)], axis=1)


@register_backbone
class DinoV2Backbone(ImageBackbone):
    """DINOv2. Its regions are the [CLS] token and the patches."""

    model_types = ("dinov2",)

    @classmethod
    def load(cls, name: str, image_size: int) -> Self:
        import keras_nlp  # takes seconds to import

        directory = fetch_pretrained_files(name, CONFIG_FILE, _PREPROCESSOR_FILE, WEIGHTS_FILE).absolute()
        patch_size = read_json(directory / CONFIG_FILE)["patch_size"]
        if image_size % patch_size:
            raise ValueError(f"`image_size` must be a multiple of the patch size {patch_size}. Received: {image_size}")
        image_shape = (image_size, image_size, 3)
        source = keras_nlp.models.Backbone.from_preset(str(directory), dtype="float32", image_shape=image_shape)
        # KerasHub interpolates the position embeddings differently from the original, so it is given resized ones.
        backbone = type(source).from_config(source.get_config() | {"position_embedding_shape": image_shape[:2]})
        positions = _resize_position_embeddings(source.embeddings.position_embeddings.numpy(), image_size // patch_size)
        for variable, source_variable in zip(backbone.weights, source.weights, strict=True):
            variable.assign(positions if variable.name.endswith("position_embeddings") else source_variable)
        # KerasHub has no image converter for this checkpoint format.
        preprocessor = read_json(directory / _PREPROCESSOR_FILE)
        mean, std = np.array(preprocessor["image_mean"]), np.array(preprocessor["image_std"])
        scale = preprocessor.get("rescale_factor", 1 / 255) / std
        return cls(ImageEncoder(backbone, image_size, scale.tolist(), (-mean / std).tolist()))
