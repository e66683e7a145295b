"""Image encoders from TensorFlow Hub, or from a local SavedModel in its format."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import keras
import tensorflow as tf

from mabsa_tf.backbones.base import ImageBackbone, register_backbone
from mabsa_tf.backbones.image_encoder import ImageEncoder, make_test_image
from mabsa_tf.layers.base import Tensor, register_serializable

TENSORFLOW_HUB = "tensorflow_hub"
_MODULE_ATTRIBUTE = "hub_image_encoder"  # of the root object of a SavedModel that holds the module


def is_hub_handle(name: str) -> bool:
    """Return whether `name` is a URL or a SavedModel directory."""
    return name.startswith(("http://", "https://")) or Path(name, "saved_model.pb").is_file()


def _load_module(saved_model: str | Path) -> tf.Module:
    return getattr(tf.saved_model.load(str(saved_model)), _MODULE_ATTRIBUTE)


@register_serializable
class HubModule(keras.Layer):
    """A TensorFlow Hub module as a layer; `hub.KerasLayer` does not work with Keras 3.

    A `.keras` file holds the module as a SavedModel, which is a TensorFlow program: load only files that you trust.

    Args:
        module: A callable from (batch, height, width, 3) images to features. None until `load_assets` has run.
    """

    def __init__(self, module: tf.Module | None = None) -> None:
        super().__init__(name="hub_backbone", dtype="float32")
        self.module = module

    def call(self, images: Tensor) -> Tensor:
        assert self.module is not None
        return self.module(images)

    def get_config(self) -> dict[str, Any]:
        return {}

    def save_assets(self, directory: str) -> None:
        root = tf.Module()
        setattr(root, _MODULE_ATTRIBUTE, self.module)
        tf.saved_model.save(root, directory)

    def load_assets(self, directory: str) -> None:
        self.module = _load_module(directory)


@register_backbone
class TensorFlowHubImageBackbone(ImageBackbone):
    """A TensorFlow Hub image module, which takes pixel values from 0 to 1."""

    model_types = (TENSORFLOW_HUB,)

    @classmethod
    def load(cls, name: str, image_size: int) -> Self:
        import tensorflow_hub  # imports tf-keras, which takes seconds

        return cls(ImageEncoder(HubModule(tensorflow_hub.load(name)), image_size, [1 / 255] * 3, [0.0] * 3))

    def get_cache_key(self) -> object:
        # A module need not list its variables, so one of its outputs identifies it too.
        module = self.encoder.backbone.module
        digest = hashlib.sha256()
        for tensor in (module(make_test_image(self.encoder.size)), *getattr(module, "variables", ())):
            digest.update(tensor.numpy().tobytes())
        return super().get_cache_key(), digest.hexdigest()

    def get_trackables(self) -> dict[str, tf.Module]:
        return {_MODULE_ATTRIBUTE: self.encoder.backbone.module}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"backbone": None}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], saved_model: Path) -> Self:
        return cls(ImageEncoder(**{**config, "backbone": HubModule(_load_module(saved_model))}))
