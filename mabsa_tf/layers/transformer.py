"""The layers of a BERT-style encoder, with LG-BERT's modifications as options."""

from typing import Any, Literal

from keras import ops

from mabsa_tf.layers.attention import Attention
from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, gelu, register_format_1_name, register_serializable
from mabsa_tf.layers.gate_channel import GateChannel

type GatePosition = Literal["grafted", "literal"]


@register_format_1_name("PieceEmbedding")
@register_serializable
class TokenAndPositionEmbedding(CompositeLayer):
    """BERT's input embedding. The first token-type vector is folded into the position embeddings.

        output[t] = LN(token_embeddings[token_ids[t]] + position_embeddings[t])

    Args:
        vocabulary_size: The number of token embeddings.
        max_sequence_length: The number of position embeddings.
        hidden_dim: The embedding dimension.
        epsilon: The epsilon of the layer normalization.

    Call arguments:
        token_ids: (batch, tokens).

    Returns:
        (batch, tokens, hidden_dim).
    """

    def __init__(
        self, vocabulary_size: int, max_sequence_length: int, hidden_dim: int, epsilon: float = 1e-12, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.max_sequence_length = vocabulary_size, max_sequence_length
        self.hidden_dim, self.epsilon = hidden_dim, epsilon

    def build(self, input_shape: Shape) -> None:
        # Without autocast, only the rows that are looked up get cast in mixed precision.
        self.token_embeddings = self.add_weight((self.vocabulary_size, self.hidden_dim), name="pieces", autocast=False)
        self.position_embeddings = self.add_weight(
            (self.max_sequence_length, self.hidden_dim), name="positions", autocast=False
        )
        self.norm = self.make_layer_norm("norm", self.hidden_dim, self.epsilon)

    def call(self, token_ids: Tensor) -> Tensor:
        positions = ops.take(self.position_embeddings, ops.arange(ops.shape(token_ids)[1]), axis=0)
        return self.norm(ops.take(self.token_embeddings, token_ids, axis=0) + positions)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.hidden_dim)


@register_serializable
class EncoderBlock(CompositeLayer):
    """One BERT layer, with any number of heads and optionally LG-BERT's Gate Channel.

        X = LN(states + SelfAttention(states))
        output = LN(X + FFN(X))          gate=None: BERT
        output = LN(Gate(X) + FFN(X))    gate="grafted": on the residual path, keeping the pretrained FFN
        output = LN(X + Gate(X))         gate="literal": replacing the FFN, as published

    Args:
        num_heads: The number of attention heads, which must divide `hidden_dim`.
        intermediate_dim: The inner dimension of the FFN.
        gate: The position of the Gate Channel.
        dropout: The dropout probability of the attention weights and of each residual branch.
        epsilon: The epsilon of the layer normalizations.

    Call arguments:
        states: (batch, tokens, hidden_dim).
        padding_mask: (batch, tokens).

    Returns:
        (batch, tokens, hidden_dim).
    """

    def __init__(
        self,
        num_heads: int,
        intermediate_dim: int,
        gate: GatePosition | None = None,
        dropout: float = 0.1,
        epsilon: float = 1e-12,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.intermediate_dim, self.gate = num_heads, intermediate_dim, gate
        self.dropout, self.epsilon = dropout, epsilon

    def build(self, states_shape: Shape) -> None:
        hidden_dim = states_shape[-1]
        self.attention = Attention(self.num_heads, self.dropout, name="attention", **self.sublayer_kwargs)
        self.attention.build(states_shape, states_shape)
        self.attention_norm = self.make_layer_norm("attention_norm", hidden_dim, self.epsilon)
        if self.gate != "literal":
            self.expand = self.make_dense("expand", hidden_dim, self.intermediate_dim, activation=gelu)
            self.contract = self.make_dense("contract", self.intermediate_dim, hidden_dim)
        if self.gate:
            self.channel = self.make_sublayer(
                GateChannel, "channel", hidden_dim, -4.0 if self.gate == "grafted" else 0.0
            )
        self.output_norm = self.make_layer_norm("output_norm", hidden_dim, self.epsilon)
        self.branch_dropout = self.make_dropout("branch_dropout", self.dropout)

    def call(self, states: Tensor, padding_mask: Tensor, training: bool = False) -> Tensor:
        attended = self.attention(states, states, padding_mask, training=training)
        states = self.attention_norm(states + self.branch_dropout(attended, training=training))
        branch = self.channel(states) if self.gate == "literal" else self.contract(self.expand(states))
        skip = self.channel(states) if self.gate == "grafted" else states
        return self.output_norm(skip + self.branch_dropout(branch, training=training))

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape
