"""LSTMs that run on any device."""

from typing import Any

import keras
from keras import ops

from mabsa_tf.layers.base import (
    CompositeLayer,
    Shape,
    Tensor,
    gather_steps,
    get_last_indices,
    register_serializable,
    zero_padding,
)


class _ProjectedInputCell(keras.layers.LSTMCell):
    """In training, its inputs are already multiplied by the kernel, with the bias added."""

    def call(self, inputs: Tensor, states: list[Tensor], training: bool = False) -> tuple[Tensor, list[Tensor]]:
        if not training:
            return super().call(inputs, states)
        hidden, cell_state = states
        input_gate, forget_gate, candidate, output_gate = ops.split(
            inputs + ops.matmul(hidden, self.recurrent_kernel), 4, axis=1
        )
        cell_state = ops.sigmoid(forget_gate) * cell_state + ops.sigmoid(input_gate) * ops.tanh(candidate)
        hidden = ops.sigmoid(output_gate) * ops.tanh(cell_state)
        return hidden, [hidden, cell_state]


@register_serializable
class LSTM(CompositeLayer):
    """An LSTM without cuDNN, whose kernel would restrict an exported model to GPUs and rejects fully masked rows.

        [i; f; g; o] = x_t W + h_t-1 U + b
        c_t = sigmoid(f) * c_t-1 + sigmoid(i) * tanh(g)
        h_t = sigmoid(o) * tanh(c_t)

    Training computes x W + b for all steps in one product, which is faster. Inference uses Keras's cell, which
    converts to a single ONNX operation.

    Args:
        units: The dimension of h.

    Call arguments:
        states: x, (batch, steps, input_dim).

    Returns:
        h, (batch, steps, units).
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape: Shape) -> None:
        cell = self.make_sublayer(_ProjectedInputCell, "lstm_cell", input_shape[-1], self.units)
        self.steps = self.make_sublayer(keras.layers.RNN, "steps", input_shape[-1], cell, return_sequences=True)

    def call(self, states: Tensor, training: bool = False) -> Tensor:
        cell = self.steps.cell
        return self.steps(ops.matmul(states, cell.kernel) + cell.bias if training else states, training=training)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.units)


@register_serializable
class BiLSTM(CompositeLayer):
    """A bidirectional LSTM (CHIFN eq. 2-3 and 9-10).

        output[t] = [LSTM(x_1..x_t); LSTM(x_n..x_t)]

    Args:
        units: The state dimension of each direction.

    Call arguments:
        states: x, (batch, steps, input_dim), padded on the right.
        step_mask: (batch, steps), or None if there is no padding.

    Returns:
        (batch, steps, 2 * units), zero at padding.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, states_shape: Shape) -> None:
        input_dim = states_shape[-1]
        self.forwards = self.make_sublayer(LSTM, "forwards", input_dim, self.units)
        self.backwards = self.make_sublayer(LSTM, "backwards", input_dim, self.units)

    def call(self, states: Tensor, step_mask: Tensor | None = None) -> Tensor:
        step_mask = ops.ones_like(states[..., 0]) if step_mask is None else step_mask
        # Reversing only the unmasked steps keeps the padding last, so that neither LSTM needs a mask.
        reversed_indices = get_last_indices(step_mask) - ops.arange(ops.shape(states)[1], dtype="int32")
        backwards = gather_steps(self.backwards(gather_steps(states, reversed_indices)), reversed_indices)
        return ops.concatenate([zero_padding(self.forwards(states), step_mask), backwards], axis=-1)

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return (*states_shape[:2], 2 * self.units)
