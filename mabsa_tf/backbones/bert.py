"""BERT and RoBERTa, converted from Hugging Face checkpoints to the blocks that LG-BERT modifies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np

from mabsa_tf.backbones.base import (
    EMBEDDING_NAME,
    QuantizationTargets,
    TextBackbone,
    get_block_name,
    register_backbone,
)
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.transformer import EncoderBlock, GatePosition, TokenAndPositionEmbedding

# Each field's key in a model directory's manifest.
_MANIFEST_KEYS = {
    "vocabulary_size": "vocabulary",
    "max_sequence_length": "positions",
    "hidden_dim": "width",
    "intermediate_dim": "inner_width",
    "num_layers": "layers",
    "num_heads": "heads",
    "epsilon": "epsilon",
}
# Other values of these keys change the arithmetic, though the weights would still load. They are also the defaults.
_REQUIRED_VALUES = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
# Each sublayer of a block, with its name in a checkpoint.
_DENSE_LAYERS = {
    "attention/query": "attention.self.query",
    "attention/key": "attention.self.key",
    "attention/value": "attention.self.value",
    "attention/merge": "attention.output.dense",
    "expand": "intermediate.dense",
    "contract": "output.dense",
}
_NORM_LAYERS = {"attention_norm": "attention.output.LayerNorm", "output_norm": "output.LayerNorm"}
_TOKEN_EMBEDDINGS = "embeddings.word_embeddings.weight"


def _normalize_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Remove the prefix of a task model ("roberta."), and rename the "gamma" and "beta" of older checkpoints."""
    prefix = next((name.removesuffix(_TOKEN_EMBEDDINGS) for name in tensors if name.endswith(_TOKEN_EMBEDDINGS)), "")
    return {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in tensors.items()
    }


@register_backbone
@dataclass(frozen=True)
class BertBackbone(TextBackbone):
    """BERT or RoBERTa. `block_heads` and `gate` come from LG-BERT's settings, not from the checkpoint."""

    model_types = ("bert", "roberta")

    vocabulary_size: int
    intermediate_dim: int
    epsilon: float
    block_heads: tuple[int, ...] = ()
    gate: GatePosition | None = None

    @classmethod
    def from_checkpoint_config(cls, checkpoint_config: Mapping[str, Any]) -> Self:
        for key, expected in _REQUIRED_VALUES.items():
            if checkpoint_config.get(key, expected) != expected:
                raise ValueError(f"`{key}` must be {expected!r}. Received: {checkpoint_config[key]!r}")
        # RoBERTa's position ids start after the padding token's id.
        is_roberta = checkpoint_config["model_type"] == "roberta"
        position_offset = checkpoint_config.get("pad_token_id", 1) + 1 if is_roberta else 0
        return cls(
            hidden_dim=checkpoint_config["hidden_size"],
            num_layers=checkpoint_config["num_hidden_layers"],
            num_heads=checkpoint_config["num_attention_heads"],
            max_sequence_length=checkpoint_config["max_position_embeddings"] - position_offset,
            vocabulary_size=checkpoint_config["vocab_size"],
            intermediate_dim=checkpoint_config["intermediate_size"],
            epsilon=checkpoint_config.get("layer_norm_eps", 1e-12),
        )

    def convert_weights(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        tensors = _normalize_names(tensors)
        positions = tensors["embeddings.position_embeddings.weight"][-self.max_sequence_length :]
        weights = {
            f"{EMBEDDING_NAME}/pieces": tensors[_TOKEN_EMBEDDINGS],
            f"{EMBEDDING_NAME}/positions": positions + tensors["embeddings.token_type_embeddings.weight"][0],
        }
        norms = {f"{EMBEDDING_NAME}/norm": "embeddings.LayerNorm"}
        for index in range(self.num_layers):
            block, source_block = get_block_name(index), f"encoder.layer.{index}"
            norms |= {f"{block}/{name}": f"{source_block}.{source}" for name, source in _NORM_LAYERS.items()}
            for name, source in _DENSE_LAYERS.items():
                weights[f"{block}/{name}/kernel"] = tensors[f"{source_block}.{source}.weight"].T
                weights[f"{block}/{name}/bias"] = tensors[f"{source_block}.{source}.bias"]
        for path, source in norms.items():
            weights |= {f"{path}/gamma": tensors[f"{source}.weight"], f"{path}/beta": tensors[f"{source}.bias"]}
        return weights

    def make_embedding(self, **kwargs: Any) -> keras.Layer:
        return TokenAndPositionEmbedding(
            self.vocabulary_size, self.max_sequence_length, self.hidden_dim, self.epsilon, **kwargs
        )

    def make_block(self, index: int, dropout: float, **kwargs: Any) -> keras.Layer:
        heads = self.block_heads or (self.num_heads,)
        num_heads = heads[index * len(heads) // self.num_layers]
        return EncoderBlock(num_heads, self.intermediate_dim, self.gate, dropout, self.epsilon, **kwargs)

    def get_pretrained_variables(self, layer: keras.Layer) -> list[keras.Variable]:
        gate_variables = {id(variable) for variable in layer.channel.weights} if hasattr(layer, "channel") else set()
        return [variable for variable in layer.weights if id(variable) not in gate_variables]

    def with_lg_bert_layers(self, heads: Sequence[int] | None, gate: GatePosition | None) -> Self:
        if heads and any(self.hidden_dim % num_heads for num_heads in heads):
            raise MabsaError(
                f"Each of `heads` must divide the text encoder's hidden size {self.hidden_dim}. "
                f"Received: {list(heads)}."
            )
        return replace(self, block_heads=tuple(heads or ()), gate=gate)

    def get_quantization_targets(self) -> QuantizationTargets:
        return super().get_quantization_targets() | QuantizationTargets(outlier_layers=("contract",))

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, field) for field, key in _MANIFEST_KEYS.items()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**{field: config[key] for field, key in _MANIFEST_KEYS.items()})
