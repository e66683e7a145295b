"""Loading the backbones that a config names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf
from safetensors import safe_open

from mabsa_tf.backbones.base import (
    CONFIG_FILE,
    IMAGE_BACKBONES,
    TEXT_BACKBONES,
    WEIGHTS_FILE,
    ImageBackbone,
    QuantizationTargets,
    TextBackbone,
)
from mabsa_tf.backbones.bert import BertBackbone
from mabsa_tf.backbones.keras_hub_image import TIMM
from mabsa_tf.backbones.tensorflow_hub_image import TENSORFLOW_HUB, is_hub_handle
from mabsa_tf.configs import ChifnConfig, Config
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.downloads import fetch_pretrained_files, get_revision
from mabsa_tf.utils.files import read_json


@dataclass
class Backbones:
    """The backbones of one model.

    Attributes:
        text: The text backbone.
        image: The image backbone, if the model has one.
        weights: The initial values of the next model that is built on them, by the keys of `ModelBundle.weights`.
        revisions: The Hugging Face commit of each downloaded checkpoint, by its setting.
    """

    text: TextBackbone
    image: ImageBackbone | None = None
    weights: Mapping[str, np.ndarray | tf.Variable] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)

    def get_quantization_targets(self) -> QuantizationTargets:
        """Get the layers of all backbones that `optimize` converts to int8."""
        targets = self.text.get_quantization_targets()
        return targets | self.image.get_quantization_targets() if self.image else targets

    def get_config(self) -> dict[str, Any]:
        """Get the JSON data from which `from_config` rebuilds the architecture. Its keys are part of the format."""
        return {
            "text": self.text.get_config(),
            "text_type": self.text.model_types[0],
            "photo": self.image.get_config() if self.image else None,
            "image_type": self.image.model_types[0] if self.image else None,
            "revisions": self.revisions,
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], saved_model: Path) -> Self:
        """Rebuild the architecture from the result of `get_config`, and the SavedModel that it describes."""
        # The first release stored neither the types nor the revisions.
        text = TEXT_BACKBONES[config.get("text_type", BertBackbone.model_types[0])].from_config(config["text"])
        image = None
        if image_config := config["photo"]:
            image_type = config.get("image_type") or (TIMM if image_config["backbone"] else TENSORFLOW_HUB)
            image = IMAGE_BACKBONES[image_type].from_config(image_config, saved_model)
        return cls(text, image, revisions=config.get("revisions", {}))


@contextmanager
def _report_load_errors(setting: str, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # KerasHub, safetensors and TensorFlow raise unrelated types
        reason = f"the checkpoint lacks {error}" if isinstance(error, KeyError) else str(error)
        raise MabsaError(f"Cannot load `{setting}` '{name}': {reason}") from error


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name).astype(np.float32, copy=False) for name in file.keys()}  # noqa: SIM118


def _load_text_backbone(name: str) -> tuple[TextBackbone, dict[str, np.ndarray], str | None]:
    # The type is checked first, so that unsupported weights are never downloaded.
    checkpoint_config = read_json(fetch_pretrained_files(name, CONFIG_FILE) / CONFIG_FILE)
    backbone = TEXT_BACKBONES[checkpoint_config["model_type"]].from_checkpoint_config(checkpoint_config)
    directory = fetch_pretrained_files(name, WEIGHTS_FILE)
    return backbone, backbone.convert_weights(_read_tensors(directory / WEIGHTS_FILE)), get_revision(directory)


def _load_image_backbone(name: str, image_size: int) -> tuple[ImageBackbone, str | None]:
    if is_hub_handle(name):
        return IMAGE_BACKBONES[TENSORFLOW_HUB].load(name, image_size), None
    checkpoint_config = read_json(fetch_pretrained_files(name, CONFIG_FILE) / CONFIG_FILE)
    model_type = TIMM if "architecture" in checkpoint_config else checkpoint_config["model_type"]
    backbone = IMAGE_BACKBONES[model_type].load(name, image_size)
    return backbone, get_revision(fetch_pretrained_files(name, CONFIG_FILE))


def load_backbones(config: Config) -> Backbones:
    """Load the pretrained backbones of a model.

    Args:
        config: The settings `text_encoder` and, for a model with images, `image_encoder` name the checkpoints.

    Returns:
        The backbones with their weights.

    Raises:
        MabsaError: If a checkpoint cannot be loaded. There is no fallback to random weights.
    """
    image, revisions = None, {}
    with _report_load_errors("text_encoder", config.text_encoder):
        text, weights, revisions["text_encoder"] = _load_text_backbone(config.text_encoder)
    if isinstance(config, ChifnConfig) and config.photos:
        with _report_load_errors("image_encoder", config.image_encoder):
            image, revisions["image_encoder"] = _load_image_backbone(config.image_encoder, config.image_size)
    return Backbones(text, image, weights, {setting: commit for setting, commit in revisions.items() if commit})
