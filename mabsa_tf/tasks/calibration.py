"""Temperature scaling and class weights, fitted on dev rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mabsa_tf.tasks.metrics import compute_accuracy_and_f1

_TEMPERATURES = 2 ** np.linspace(-1, 3, 81)
_BALANCE_EXPONENTS = np.linspace(0, 1, 11)


def _apply_temperature(distributions: np.ndarray, temperature: float) -> np.ndarray:
    weights = (distributions + 1e-30) ** (1 / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Calibration:
    """The defaults change nothing. The field names are the keys of calibration.json.

    Attributes:
        temperature: Flattens an overconfident distribution.
        class_weights: Favour the rare classes when one is selected, and do not affect its confidence.
    """

    temperature: float = 1.0
    class_weights: tuple[float, ...] | None = None

    def get_probabilities(self, distribution: np.ndarray) -> np.ndarray:
        return _apply_temperature(distribution, self.temperature)

    def select_class(self, distribution: np.ndarray) -> int:
        return int(np.argmax(self.get_probabilities(distribution) * (self.class_weights or 1)))

    @classmethod
    def fit(cls, distributions: np.ndarray, labels: np.ndarray, train_counts: np.ndarray) -> Self:
        """Fit the temperature by log loss, then the weights count ** -exponent by accuracy plus macro F1."""
        # As in Platt scaling, no label counts as certain, so that a few correct predictions give no certainty.
        label_smoothing, num_classes = 1 / (len(labels) + 2), len(train_counts)
        targets = np.eye(num_classes)[labels] * (1 - label_smoothing) + label_smoothing / num_classes
        temperature = max(
            _TEMPERATURES, key=lambda one: np.sum(targets * np.log(_apply_temperature(distributions, one)))
        )
        probabilities = _apply_temperature(distributions, temperature)
        # A class that training never saw is not favoured.
        rarity = train_counts.max() / np.where(train_counts > 0, train_counts, train_counts.max())

        def score_exponent(exponent: float) -> float:
            predicted = np.argmax(probabilities * rarity**exponent, axis=1)
            return sum(compute_accuracy_and_f1(labels.tolist(), predicted.tolist()))

        return cls(float(temperature), tuple((rarity ** max(_BALANCE_EXPONENTS, key=score_exponent)).tolist()))
