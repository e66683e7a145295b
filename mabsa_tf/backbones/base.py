"""The interface between the models and the families of pretrained encoders."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from mabsa_tf.backbones.image_encoder import ImageEncoder
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.transformer import GatePosition
from mabsa_tf.utils.registry import Registry

CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
EMBEDDING_NAME = "embedding"


def get_block_name(index: int) -> str:
    """Get the name of a text backbone's layer `index`, with which the paths of its weights start."""
    return f"block_{index}"


@dataclass(frozen=True)
class QuantizationTargets:
    """The layers that int8 quantization applies to, by name.

    Attributes:
        dense_layers: Layers whose products with a weight matrix are quantized.
        outlier_layers: Sublayers of `dense_layers` whose inputs have large outliers in a few tokens.
        image_layers: Layers whose convolutions, and the operations between them, are quantized.
    """

    dense_layers: tuple[str, ...] = ()
    outlier_layers: tuple[str, ...] = ()
    image_layers: tuple[str, ...] = ()

    def __or__(self, other: Self) -> QuantizationTargets:
        return QuantizationTargets(
            self.dense_layers + other.dense_layers,
            self.outlier_layers + other.outlier_layers,
            self.image_layers + other.image_layers,
        )


class Backbone(ABC):
    """A family of pretrained encoders. Subclass `TextBackbone` or `ImageBackbone`, and call `register_backbone`.

    Attributes:
        model_types: The values of `model_type` in a checkpoint's config.json that the class loads. Model directories
            identify the class by the first.
    """

    model_types: ClassVar[tuple[str, ...]]

    @abstractmethod
    def get_config(self) -> dict[str, Any]:
        """Get the architecture as JSON data for `from_config`."""

    @abstractmethod
    def get_quantization_targets(self) -> QuantizationTargets:
        """Get the layers that `optimize` converts to int8."""


@dataclass(frozen=True)
class TextBackbone(Backbone):
    """A text encoder that consists of an embedding and `num_layers` blocks, of which any prefix can be frozen.

    A subclass is a frozen dataclass whose fields are JSON values. It holds the architecture, and no weights.
    """

    hidden_dim: int
    num_layers: int
    num_heads: int
    max_sequence_length: int

    @classmethod
    @abstractmethod
    def from_checkpoint_config(cls, checkpoint_config: Mapping[str, Any]) -> Self:
        """Create the backbone from a checkpoint's config.json. Raises ValueError for an unsupported variant."""

    @abstractmethod
    def convert_weights(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Convert a checkpoint's weights.

        Args:
            tensors: The contents of model.safetensors.

        Returns:
            The value of each pretrained variable, by its path: "embedding/..." or "block_<index>/...".
        """

    @abstractmethod
    def make_embedding(self, **kwargs: Any) -> keras.Layer:
        """Make the layer from (batch, tokens) ids to (batch, tokens, hidden_dim). `kwargs` are for `keras.Layer`."""

    @abstractmethod
    def make_block(self, index: int, dropout: float, **kwargs: Any) -> keras.Layer:
        """Make layer `index`, which is called with the states and the padding mask. `kwargs` are for `keras.Layer`."""

    def get_pretrained_variables(self, layer: keras.Layer) -> list[keras.Variable]:
        """Get the variables of an embedding or block that `convert_weights` initializes."""
        return layer.weights

    def with_lg_bert_layers(self, heads: Sequence[int] | None, gate: GatePosition | None) -> Self:
        """Return a copy whose blocks have LG-BERT's head counts and Gate Channel, if the family supports them."""
        if heads or gate:
            raise MabsaError(
                f"`heads` and `gate_channel` must be null for a text encoder of type '{self.model_types[0]}'. "
                f"Received: heads={heads}, gate_channel={gate}."
            )
        return self

    def get_quantization_targets(self) -> QuantizationTargets:
        return QuantizationTargets(dense_layers=tuple(map(get_block_name, range(self.num_layers))))

    def get_config(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Create the backbone from the result of `get_config`."""
        return cls(**config)


class ImageBackbone(Backbone):
    """A frozen image encoder. A subclass that wraps a serializable Keras model implements only `load`.

    Args:
        encoder: The layer, with its weights.
    """

    def __init__(self, encoder: ImageEncoder) -> None:
        self.encoder = encoder

    @classmethod
    @abstractmethod
    def load(cls, name: str, image_size: int) -> Self:
        """Load the pretrained encoder that the setting `image_encoder` names, for square images of `image_size`."""

    def get_cache_key(self) -> object:
        """Get what, besides the encoder's Keras weights, determines its outputs."""
        return self.encoder.scale, self.encoder.offset

    def get_trackables(self) -> dict[str, tf.Module]:
        """Get the TensorFlow objects that an exported SavedModel must hold besides the Keras weights, by attribute."""
        return {}

    def get_quantization_targets(self) -> QuantizationTargets:
        return QuantizationTargets(image_layers=(self.encoder.name,))

    def get_config(self) -> dict[str, Any]:
        return self.encoder.get_config()

    @classmethod
    def from_config(cls, config: Mapping[str, Any], saved_model: Path) -> Self:
        """Create the backbone from the result of `get_config`, and the SavedModel that holds its trackables."""
        return cls(ImageEncoder.from_config(config))


TEXT_BACKBONES = Registry[type[TextBackbone]]("text backbone")
IMAGE_BACKBONES = Registry[type[ImageBackbone]]("image backbone")


def register_backbone[BackboneClass: type[Backbone]](backbone_class: BackboneClass) -> BackboneClass:
    """Register a backbone for its `model_types`, so that `text_encoder` or `image_encoder` can name such checkpoints.

    Args:
        backbone_class: A subclass of `TextBackbone` or `ImageBackbone`.

    Returns:
        `backbone_class`, so that this function works as a decorator.
    """
    if issubclass(backbone_class, TextBackbone):
        TEXT_BACKBONES.update(dict.fromkeys(backbone_class.model_types, backbone_class))
    elif issubclass(backbone_class, ImageBackbone):
        IMAGE_BACKBONES.update(dict.fromkeys(backbone_class.model_types, backbone_class))
    else:
        raise MabsaError(f"`backbone_class` must subclass TextBackbone or ImageBackbone. Received: {backbone_class}.")
    return backbone_class
