"""Multi-head attention, and the block that both papers build from it."""

from typing import Any

from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, register_serializable, zero_padding


@register_serializable
class Attention(CompositeLayer):
    """Multi-head scaled dot-product attention.

        output = concat_h(softmax(Q_h K_h^T / sqrt(d_h)) V_h) W_o

    Unlike Keras's layer, it stores each projection as one matrix, so that pretrained projections can be split into
    any number of heads. Plain matrix products are also faster on CPUs.

    Args:
        num_heads: The number of heads, which must divide `hidden_dim`.
        dropout: The dropout probability of the attention weights.

    Call arguments:
        queries: (batch, n, hidden_dim).
        keys: (batch, m, key_dim).
        key_mask: (batch, m).

    Returns:
        (batch, n, hidden_dim).
    """

    def __init__(self, num_heads: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.dropout = num_heads, dropout

    def build(self, queries_shape: Shape, keys_shape: Shape) -> None:
        self.hidden_dim = queries_shape[-1]
        if self.hidden_dim % self.num_heads:
            raise ValueError(
                f"`num_heads` must divide the query dimension {self.hidden_dim}. Received: {self.num_heads}."
            )
        self.query = self.make_dense("query", self.hidden_dim, self.hidden_dim)
        # A key bias shifts all of a query's scores equally, so softmax cancels it.
        self.key = self.make_dense("key", keys_shape[-1], self.hidden_dim, use_bias=False)
        self.value = self.make_dense("value", keys_shape[-1], self.hidden_dim)
        self.merge = self.make_dense("merge", self.hidden_dim, self.hidden_dim)
        self.weight_dropout = self.make_dropout("weight_dropout", self.dropout)

    def _split_heads(self, states: Tensor) -> Tensor:
        batch, steps, _ = ops.shape(states)
        return ops.transpose(
            ops.reshape(states, (batch, steps, self.num_heads, self.hidden_dim // self.num_heads)), (0, 2, 1, 3)
        )

    def call(self, queries: Tensor, keys: Tensor, key_mask: Tensor, training: bool = False) -> Tensor:
        mask = ops.cast(key_mask, self.compute_dtype)
        scores = ops.einsum(
            "bhnd,bhmd->bhnm", self._split_heads(self.query(queries)), self._split_heads(self.key(keys))
        )
        scores = scores * (self.hidden_dim // self.num_heads) ** -0.5 + (mask[:, None, None, :] - 1) * 1e9
        weights = self.weight_dropout(ops.softmax(scores), training=training)
        attended = ops.transpose(ops.matmul(weights, self._split_heads(self.value(keys))), (0, 2, 1, 3))
        batch, steps, _ = ops.shape(queries)
        return self.merge(ops.reshape(attended, (batch, steps, self.hidden_dim)))


@register_serializable
class AttentionBlock(CompositeLayer):
    """Attention with residual connections: CHIFN's textual and image attention, and LG-BERT's self-attention.

        Z = LN(Q + Attention(Q, K))     CHIFN eq. 11
        H = LN(FFN(Z) + Z)              CHIFN eq. 12

    CHIFN does not define the "TAI" of its eq. 14; we interpret it as this block. Each position keeps its own row,
    whereas eq. 13 copies row 0 to all positions.

    Args:
        num_heads: The number of heads, which must divide `hidden_dim`.
        dropout: The dropout probability of each residual branch.
        feed_forward: Whether to apply eq. 12. If False, the output is Z.

    Call arguments:
        queries: (batch, n, hidden_dim).
        keys: (batch, m, key_dim).
        key_mask: (batch, m). A row whose keys are all masked (no image) depends only on its queries.

    Returns:
        (batch, n, hidden_dim).
    """

    def __init__(self, num_heads: int, dropout: float = 0.0, feed_forward: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.dropout, self.feed_forward = num_heads, dropout, feed_forward

    def build(self, queries_shape: Shape, keys_shape: Shape) -> None:
        hidden_dim = queries_shape[-1]
        self.attention = Attention(self.num_heads, name="attention", **self.sublayer_kwargs)
        self.attention.build(queries_shape, keys_shape)
        self.attention_norm = self.make_layer_norm("attention_norm", hidden_dim)
        self.branch_dropout = self.make_dropout("branch_dropout", self.dropout)
        if self.feed_forward:
            self.expand = self.make_dense("expand", hidden_dim, 2 * hidden_dim, activation="relu")
            self.contract = self.make_dense("contract", 2 * hidden_dim, hidden_dim)
            self.output_norm = self.make_layer_norm("output_norm", hidden_dim)

    def call(self, queries: Tensor, keys: Tensor, key_mask: Tensor, training: bool = False) -> Tensor:
        attended = zero_padding(self.attention(queries, keys, key_mask), ops.max(key_mask, axis=1, keepdims=True))
        states = self.attention_norm(queries + self.branch_dropout(attended, training=training))
        if not self.feed_forward:
            return states
        return self.output_norm(states + self.branch_dropout(self.contract(self.expand(states)), training=training))

    def compute_output_shape(self, queries_shape: Shape) -> Shape:
        return queries_shape
