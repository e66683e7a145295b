"""Graph convolutions over a dependency tree."""

from typing import Any

from keras import ops
from spektral.layers import GCNConv

from mabsa_tf.layers.base import CompositeLayer, Shape, Tensor, register_serializable, zero_padding


class _Convolution(GCNConv):  # `.keras` files store the weights under this class name
    def call(self, inputs: list[Tensor]) -> Tensor:
        # Spektral 1.3 fails on the list of empty masks that Keras 3 passes.
        return super().call(inputs, mask=None)


@register_serializable
class GraphEncoder(CompositeLayer):
    """A stack of Spektral GCN layers (CHIFN eq. 4-6).

        A' = D^-1/2 (A + I) D^-1/2
        T <- relu(A' T W + b)       once for each entry of `units`

    Eq. 5 is published with +1/2 as the second exponent, which we interpret as a misprint.

    Args:
        units: The output dimension of each convolution.
        skip: Whether to add a residual connection, since two rounds of averaging smooth out word boundaries.
            It requires `units[-1] == hidden_dim`.

    Call arguments:
        states: T, (batch, words, hidden_dim).
        adjacency: A, (batch, words, words), binary and without self-loops.
        word_mask: (batch, words).

    Returns:
        (batch, words, units[-1]), zero at padding.
    """

    def __init__(self, units: tuple[int, ...], skip: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.skip = tuple(units), skip

    def build(self, states_shape: Shape) -> None:
        self.convolutions = []
        for index, (input_dim, units) in enumerate(zip((states_shape[-1], *self.units), self.units, strict=False)):
            convolution = _Convolution(units, activation="relu", name=f"convolution_{index}")
            convolution.dtype_policy = self.dtype_policy
            convolution.build([(None, None, input_dim), (None, None, None)])
            convolution.trainable = self.trainable
            self.convolutions.append(convolution)

    def call(self, states: Tensor, adjacency: Tensor, word_mask: Tensor) -> Tensor:
        words = ops.arange(ops.shape(adjacency)[1])
        with_self_loops = ops.cast(adjacency, states.dtype) + ops.cast(ops.equal(words[:, None], words), states.dtype)
        scale = zero_padding(ops.rsqrt(ops.sum(with_self_loops, axis=-1, keepdims=True)), word_mask)
        normalized = scale * with_self_loops * ops.swapaxes(scale, 1, 2)
        convolved = states
        for convolution in self.convolutions:
            convolved = convolution([convolved, normalized])
        return zero_padding(convolved + states if self.skip else convolved, word_mask)

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return (*states_shape[:2], self.units[-1])
