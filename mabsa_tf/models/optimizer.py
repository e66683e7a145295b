"""Adam for fine-tuning, and its learning rate schedule."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from mabsa_tf.configs import Config
from mabsa_tf.layers.base import Tensor, register_serializable

_PRETRAINED_ATTRIBUTE = "_mabsa_tf_is_pretrained"
# `.keras` files of format 1 do not list the pretrained weights. They all have a BERT backbone.
_FORMAT_1_PRETRAINED_PATHS = re.compile(r"embedding/|block_\d+/(?!channel/)")


def mark_pretrained(variables: Iterable[keras.Variable]) -> None:
    """Record that a backbone lists `variables` as pretrained."""
    for variable in variables:
        setattr(variable, _PRETRAINED_ATTRIBUTE, True)


def is_pretrained(variable: keras.Variable) -> bool:
    """Return whether `variable` was initialized from a backbone's checkpoint. LG-BERT's gates were not."""
    return getattr(variable, _PRETRAINED_ATTRIBUTE, False)


def _is_kernel(variable: keras.Variable) -> bool:
    return variable.path.endswith("kernel")


@register_serializable
class FineTuningAdam(keras.optimizers.Adam):
    """Adam or AdamW, with a separate learning rate for pretrained weights.

    Args:
        encoder_factor: The factor of the learning rate for pretrained weights.
        decay: AdamW's decoupled weight decay, of all kernels.
        l2: The L2 penalty that the kernels that are not pretrained add to the loss.
        pretrained_paths: The paths of the pretrained weights. They are in the config, like `l2`, because a `.keras`
            file keeps no attribute of a variable.
        **kwargs: The arguments of `keras.optimizers.Adam`.
    """

    def __init__(
        self,
        encoder_factor: float = 1.0,
        decay: float = 0.0,
        l2: float = 0.0,
        pretrained_paths: Sequence[str] | None = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.encoder_factor, self.kernel_decay, self.l2 = encoder_factor, decay, l2
        self.pretrained_paths = None if pretrained_paths is None else frozenset(pretrained_paths)

    def _is_pretrained(self, variable: keras.Variable) -> bool:
        if self.pretrained_paths is None:
            return bool(_FORMAT_1_PRETRAINED_PATHS.match(variable.path))
        return variable.path in self.pretrained_paths

    def attach_regularizers(self, variables: Iterable[keras.Variable]) -> None:
        """Attach the `l2` penalty to those of `variables` that it applies to and that have no regularizer."""
        for variable in variables:
            if self.l2 and _is_kernel(variable) and not self._is_pretrained(variable) and not variable.regularizer:
                variable.regularizer = keras.regularizers.L2(self.l2)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        self.attach_regularizers(variables)  # `load_model` calls this
        if self.built:
            return
        super().build(variables)
        # `update_step` receives backend variables, which have no path.
        self._learning_rate_factors = [self.encoder_factor if self._is_pretrained(one) else 1.0 for one in variables]
        self._decays = [self.kernel_decay if _is_kernel(one) else 0.0 for one in variables]

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        learning_rate = tf.cast(learning_rate, variable.dtype) * self._learning_rate_factors[index]
        if decay := self._decays[index]:  # Keras's own `weight_decay` would ignore the factor
            self.assign_sub(variable, variable * (learning_rate * decay))
        # Keras would square the slices of an embedding's gradient before summing those of a repeated token.
        super().update_step(tf.convert_to_tensor(gradient), variable, learning_rate)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "encoder_factor": self.encoder_factor,
            "decay": self.kernel_decay,
            "l2": self.l2,
            "pretrained_paths": None if self.pretrained_paths is None else sorted(self.pretrained_paths),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, object] | None = None) -> Self:
        return super().from_config({"pretrained_paths": None} | config, custom_objects)


@register_serializable
class WarmupDecay(keras.optimizers.schedules.LearningRateSchedule):
    """A learning rate with linear warmup, then linear decay to zero.

    Args:
        peak: The learning rate at the end of the warmup.
        steps: The total number of steps.
        warmup: The fraction of `steps` that the warmup takes.
    """

    def __init__(self, peak: float, steps: int, warmup: float) -> None:
        self.peak, self.steps, self.warmup = peak, steps, warmup

    def __call__(self, step: Tensor) -> Tensor:
        step, warmup_steps = tf.cast(step, tf.float32), max(self.warmup * self.steps, 1)
        fraction = tf.minimum((step + 1) / warmup_steps, (self.steps - step) / max(self.steps - warmup_steps, 1))
        return self.peak * tf.clip_by_value(fraction, 0, 1)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": self.steps, "warmup": self.warmup}


def make_optimizer(config: Config, steps: int | None, variables: Sequence[keras.Variable] = ()) -> FineTuningAdam:
    """Make the config's optimizer. With Adam, this attaches the `l2` penalty to the new kernels among `variables`.

    Args:
        config: The training settings.
        steps: The length of the learning rate schedule, or None for a constant learning rate.
        variables: The trainable variables.

    Returns:
        The optimizer.
    """
    optimizer = FineTuningAdam(
        learning_rate=WarmupDecay(config.learning_rate, steps, config.warmup) if steps else config.learning_rate,
        encoder_factor=config.encoder_learning_rate / config.learning_rate,
        decay=config.l2 if config.optimizer == "adamw" else 0.0,
        l2=config.l2 if config.optimizer == "adam" else 0.0,
        pretrained_paths=[variable.path for variable in variables if is_pretrained(variable)],
        beta_2=config.adam_beta2,
    )
    optimizer.attach_regularizers(variables)
    return optimizer
