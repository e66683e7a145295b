"""What a result keeps of a run's test predictions, and the paired bootstrap on it."""

import re
from collections import defaultdict
from collections.abc import Hashable
from statistics import mean
from typing import NamedTuple

import numpy as np

from experiments.json_lines import JsonObject
from experiments.reproduce.variants import Rows

# For each metric, a string of numerators and one of denominators, with one number for each post or speaker.
type SufficientStatistics = dict[str, list[str]]

_RESAMPLE_COUNT = 10_000


class TokenTag(NamedTuple):
    boundary: str = "O"
    polarity: str = ""


class Difference(NamedTuple):
    """A mean difference and its 95% confidence interval."""

    mean: float
    low: float
    high: float


def _get_aspects(row: JsonObject) -> set[tuple[int, int, str]]:
    return {(aspect["start"], aspect["end"], aspect["polarity"]) for aspect in row.get("aspects", [])}


def _compute_ratios(gold: JsonObject, prediction: JsonObject) -> dict[str, tuple[float, float]]:
    """Compute one row's contribution to each metric's numerator and denominator."""
    if "label" in gold:
        label, score = gold["label"], prediction["score"]
        return {"acc2": ((label > 0) == (score > 0), 1), "mae": (abs(label - score), 1)}
    if "aspects" not in gold:
        return {"post_accuracy": (gold["polarity"] == prediction["polarity"], 1)}
    expected, predicted = _get_aspects(gold), _get_aspects(prediction)
    return {"joint_f1": (2 * len(expected & predicted), len(expected) + len(predicted))}


def compute_sufficient_statistics(gold: Rows, predictions: Rows) -> SufficientStatistics:
    """The rows of a group are not independent, so they are summed into one resampling unit."""
    sums: dict[str, dict[Hashable, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for index, (row, prediction) in enumerate(zip(gold, predictions, strict=True)):
        for metric, ratio in _compute_ratios(row, prediction).items():
            sums[metric][row.get("group", (index,))] += ratio
    return {
        metric: [" ".join(f"{number:.5g}" for number in numbers) for numbers in zip(*units.values(), strict=True)]
        for metric, units in sums.items()
    }


def _get_token_tags(text: str, row: JsonObject) -> list[TokenTag]:
    """Get the tag of each whitespace-separated token."""
    tokens = [token.span() for token in re.finditer(r"\S+", text)]
    tags = [TokenTag()] * len(tokens)
    for start, end, polarity in sorted(_get_aspects(row)):
        indices = [index for index, token in enumerate(tokens) if token[0] < end and start < token[1]]
        boundaries = "S" if len(indices) == 1 else "B" + "I" * (len(indices) - 2) + "E"
        for index, boundary in zip(indices, boundaries, strict=True):
            tags[index] = TokenTag(boundary, polarity)
    return tags


def compute_extra_metrics(gold: Rows, predictions: Rows) -> dict[str, float]:
    """For aspects: token-level accuracies, and the mean confidence and polarity accuracy on exactly matched spans."""
    if any("aspects" not in row for row in gold):
        return {}
    tag_pairs: list[tuple[TokenTag, TokenTag]] = []
    matches = []
    for row, prediction in zip(gold, predictions, strict=True):
        tag_pairs += zip(_get_token_tags(row["text"], row), _get_token_tags(row["text"], prediction), strict=True)
        polarities = {(start, end): polarity for start, end, polarity in _get_aspects(row)}
        for aspect in prediction["aspects"]:
            if polarity := polarities.get((aspect["start"], aspect["end"])):
                matches.append((aspect["confidence"], aspect["polarity"] == polarity))
    metrics = {
        "token_boundaries": mean(expected.boundary == predicted.boundary for expected, predicted in tag_pairs),
        "token_tags": mean(expected == predicted for expected, predicted in tag_pairs),
        "token_all_o": mean(expected.boundary == "O" for expected, _ in tag_pairs),
    }
    if matches:
        metrics["confidence"], metrics["matched_accuracy"] = np.mean(matches, axis=0)
    return metrics


def bootstrap_difference(
    candidate: list[SufficientStatistics], baseline: list[SufficientStatistics], metric: str
) -> Difference:
    """Compare two runs, given by seed. Each resample draws the same seeds and units for both."""
    # (run, seed, numerator or denominator, unit)
    counts = np.array([[list(map(str.split, seed[metric])) for seed in run] for run in (candidate, baseline)], float)
    seed_count, unit_count, random = counts.shape[1], counts.shape[3], np.random.default_rng(0)

    def compute_differences(unit_weights: np.ndarray) -> np.ndarray:
        sums = counts @ unit_weights.T
        scores = sums[:, :, 0] / np.maximum(sums[:, :, 1], 1)
        return scores[0] - scores[1]

    samples = compute_differences(random.multinomial(unit_count, np.full(unit_count, 1 / unit_count), _RESAMPLE_COUNT))
    means = np.take_along_axis(samples, random.integers(seed_count, size=samples.shape), axis=0).mean(axis=0)
    return Difference(float(compute_differences(np.ones((1, unit_count))).mean()), *np.quantile(means, [0.025, 0.975]))
