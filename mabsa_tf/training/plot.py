"""The plot of a run's history."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def plot_history(history: list[dict[str, Any]], metric: str, best_epoch: int, path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    curves = {
        "training loss": [entry["loss"] for entry in history],
        f"dev {metric}": [entry["dev"][metric] for entry in history],
    }
    for axes, (title, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot(range(1, len(values) + 1), values, marker="o")
        axes.axvline(best_epoch, color="gray", linestyle=":", label="best epoch")
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    figure.savefig(path, dpi=110)
