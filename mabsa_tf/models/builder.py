"""The object through which a model's build function gets its inputs and its backbones' features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras

from mabsa_tf.backbones.base import EMBEDDING_NAME, TextBackbone, get_block_name
from mabsa_tf.backbones.loading import Backbones
from mabsa_tf.configs import Config
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.base import Shape, Tensor
from mabsa_tf.layers.transformer import GatePosition
from mabsa_tf.models.optimizer import mark_pretrained
from mabsa_tf.preprocessing.tensor_names import HAS_IMAGE, PADDING_MASK, PIXELS, TOKEN_IDS

# Layer names, which are stored in models and in the feature cache.
CUSTOM_FUSION, TOKEN_STATES, IMAGE_REGIONS = "own_fusion", "piece_states", "regions"


@dataclass(frozen=True)
class FrozenSubmodel:
    """A part of a model that is not trained, so that its output can be cached.

    Attributes:
        model: A model with a dict of inputs and one output. The trainable model takes that output as the input
            `model.name`.
        replaced_input: The input that the trainable model does not need in return.
        description: What the output is, for log messages.
        batch_size: The number of rows for which to compute it at once.
        weights: With `identity` and the inputs, they determine the output, and so are part of the cache key.
        identity: Any other state that determines the output, as a value with a stable `repr`.
    """

    model: keras.Model
    replaced_input: str
    description: str
    batch_size: int
    weights: Sequence[keras.Variable]
    identity: object


class Output(NamedTuple):
    """One output of a model.

    Attributes:
        tensor: The logits or values. The model returns them in float32.
        loss: The loss against the label tensor of the same name. The model's loss is the sum over its outputs.
        mask: For per-word outputs, the (batch, words) mask that becomes the output's Keras mask.
    """

    tensor: Tensor
    loss: keras.Loss
    mask: Tensor | None = None


class ModelBuilder:
    """Creates a model's inputs and backbone layers, and records which of them are frozen.

    Attributes:
        config: The model's config.
        backbones: The backbones, for their dimensions.
    """

    def __init__(self, config: Config, backbones: Backbones) -> None:
        self.config, self.backbones = config, backbones
        self.inputs: dict[str, Tensor] = {}
        self.frozen_submodels: list[FrozenSubmodel] = []
        self.pretrained_text_variables: list[keras.Variable] = []

    def get_input(self, name: str, shape: Shape = (None,), dtype: str = "int32") -> Tensor:
        """Get an input of the model, which is created on first use.

        Args:
            name: The name of one of the codec's tensors.
            shape: Its shape without the batch axis, with None for a padded axis.
            dtype: Its dtype.

        Returns:
            The symbolic tensor.
        """
        if name not in self.inputs:
            self.inputs[name] = keras.Input(shape, dtype=dtype, name=name)
        return self.inputs[name]

    def add_frozen_submodel(self, submodel: FrozenSubmodel) -> Tensor:
        """Freeze `submodel`, add it to the model, and return its output."""
        submodel.model.trainable = False
        self.frozen_submodels.append(submodel)
        return self.get_input(submodel.model.name, submodel.model.output.shape[1:], "float32")

    def encode_text(self, heads: Sequence[int] | None = None, gate: GatePosition | None = None) -> Tensor:
        """Add the text backbone, of which the top `config.trained_layers` are trained. Call this once.

        Args:
            heads: LG-BERT's head counts, distributed evenly over the layers from the bottom.
            gate: The position of LG-BERT's Gate Channel.

        Returns:
            The last hidden states, (batch, tokens, hidden_dim).
        """
        config, backbone = self.config, self.backbones.text.with_lg_bert_layers(heads, gate)
        if config.max_pieces > backbone.max_sequence_length:
            raise MabsaError(
                f"`max_pieces` must not exceed the encoder's limit of {backbone.max_sequence_length} tokens. "
                f"Received: {config.max_pieces}."
            )
        frozen_count = 0 if config.train_embeddings else max(backbone.num_layers - config.trained_layers, 0)
        if frozen_count:
            # Without dropout and in float32, these states are the same in training and in the export.
            inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in (TOKEN_IDS, PADDING_MASK)}
            states = self._apply_embedding(backbone, inputs[TOKEN_IDS], dtype="float32")
            states = self._apply_blocks(
                backbone, states, inputs[PADDING_MASK], range(frozen_count), 0.0, dtype="float32"
            )
            model = keras.Model(inputs, states, name=TOKEN_STATES)
            states = self.add_frozen_submodel(
                FrozenSubmodel(model, TOKEN_IDS, "text states", 64, model.weights, backbone)
            )
        else:
            states = self._apply_embedding(backbone, self.get_input(TOKEN_IDS))
        states = keras.layers.Dropout(config.encoder_dropout, name="encoder_dropout")(states)
        trained_indices = range(frozen_count, backbone.num_layers)
        return self._apply_blocks(
            backbone, states, self.get_input(PADDING_MASK), trained_indices, config.encoder_dropout
        )

    def _apply_embedding(self, backbone: TextBackbone, token_ids: Tensor, **kwargs: Any) -> Tensor:
        embedding = backbone.make_embedding(name=EMBEDDING_NAME, trainable=self.config.train_embeddings, **kwargs)
        return self._apply_pretrained_layer(backbone, embedding, token_ids)

    def _apply_blocks(
        self, backbone: TextBackbone, states: Tensor, mask: Tensor, indices: range, dropout: float, **kwargs: Any
    ) -> Tensor:
        for index in indices:
            block = backbone.make_block(index, dropout, name=get_block_name(index), **kwargs)
            states = self._apply_pretrained_layer(backbone, block, states, mask)
        return states

    def _apply_pretrained_layer(self, backbone: TextBackbone, layer: keras.Layer, *inputs: Tensor) -> Tensor:
        output = layer(*inputs)
        variables = backbone.get_pretrained_variables(layer)
        mark_pretrained(variables)
        self.pretrained_text_variables += variables
        return output

    def encode_image(self) -> Tensor:
        """Add the frozen image backbone. Call this once.

        Returns:
            The feature maps, (batch, regions, channels), which are zero for a row without an image.
        """
        if (backbone := self.backbones.image) is None:
            raise MabsaError("`encode_image` requires a ChifnConfig with `photos=True`.")
        encoder = backbone.encoder
        mark_pretrained(encoder.weights)
        pixels = keras.Input((encoder.size, encoder.size, 3), dtype="uint8", name=PIXELS)
        has_image = keras.Input((), dtype="int32", name=HAS_IMAGE)
        model = keras.Model({PIXELS: pixels, HAS_IMAGE: has_image}, encoder(pixels, has_image), name=IMAGE_REGIONS)
        submodel = FrozenSubmodel(model, PIXELS, "image features", 8, model.weights, backbone.get_cache_key())
        return self.add_frozen_submodel(submodel)

    def apply_custom_fusion(self, *inputs: Tensor) -> Tensor:
        """Apply the registered Keras layer that the setting `fusion` names to `inputs`, and return its output."""
        name, custom_objects = self.config.fusion, keras.saving.get_custom_objects()
        if name not in custom_objects:
            raise MabsaError(f"No layer is registered as '{name}'. Import the code that registers it (--plugin FILE).")
        try:
            layer = custom_objects[name](name=CUSTOM_FUSION, **self.config.fusion_options)
        except (TypeError, ValueError) as error:
            raise MabsaError(f"Invalid `fusion_options` for '{name}': {error}") from None
        return layer(*inputs)


type BuildFunction[ConfigType: Config = Any] = Callable[[ConfigType, ModelBuilder], dict[str, Output]]
