"""LG-BERT's gated information channel."""

from typing import Any

import keras
from keras import ops

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, register_serializable


@register_serializable
class GateChannel(CompositeLayer):
    """LG-BERT's Gate Channel (eq. 1-4), with X M and X U as matrix products and the other products element-wise.

        G_M = sigmoid(X M)
        G_U = sigmoid(X U + b)
        X_M = tanh(X * G_M + X M)
        output = X_M * G_U + X * (1 - G_U)

    Args:
        update_bias: The initial value of b, which is not in the paper. At -4 the layer starts close to the
            identity, which preserves a pretrained encoder's outputs.

    Call arguments:
        states: X, (..., hidden_dim).

    Returns:
        (..., hidden_dim). Positions are independent, so no mask is needed.
    """

    def __init__(self, update_bias: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.update_bias = update_bias

    def build(self, input_shape: Shape) -> None:
        hidden_dim = input_shape[-1]
        normal = keras.initializers.RandomNormal
        self.memory = self.make_dense(
            "memory", hidden_dim, hidden_dim, use_bias=False, kernel_initializer=normal(stddev=0.02)
        )
        self.update = self.make_dense(
            "update",
            hidden_dim,
            hidden_dim,
            kernel_initializer=normal(stddev=0.02),
            bias_initializer=keras.initializers.Constant(self.update_bias),
        )

    def call(self, states: Tensor) -> Tensor:
        projected = self.memory(states)
        candidate = ops.tanh(states * ops.sigmoid(projected) + projected)
        return states + ops.sigmoid(self.update(states)) * (candidate - states)
