"""Markdown tables and plots of a study's results."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, stdev

from matplotlib.figure import Figure

from experiments.json_lines import JsonObject
from experiments.reproduce.metrics import bootstrap_difference
from experiments.reproduce.results import ResultsByRun
from experiments.reproduce.study import Study, Table, TableRow


def _get_split_metrics(result: JsonObject, split: str) -> list[JsonObject]:
    """Test metrics are pooled over the folds, and dev metrics are stored for each fold."""
    return [result["test"]] if split == "test" else [fold[split] for fold in result["folds"]]


def _get_values(results: Iterable[JsonObject], split: str, metric: str, dataset: str | None = None) -> list[float]:
    """Get the value of each result that has `metric`, on `dataset` or else pooled."""
    values = []
    for result in results:
        folds = [one["data_sets"].get(dataset, {}) if dataset else one for one in _get_split_metrics(result, split)]
        if all(metric in fold for fold in folds):
            values.append(mean(fold[metric] for fold in folds))
    return values


def _list_columns(table: Table, results: ResultsByRun) -> list[tuple[str, str | None]]:
    """List each metric column's metric and dataset, which is None if the column is pooled."""
    datasets = {
        dataset
        for row in table.rows
        for result in results[row.run].values()
        for metrics in _get_split_metrics(result, table.split)
        for dataset in metrics.get("data_sets", {})
    }
    return [
        (metric.rstrip("*"), dataset)
        for metric in table.metrics
        for dataset in (sorted(datasets) if metric.endswith("*") and datasets else [None])
    ]


def _format_mean(values: list[float], sign: str = "-") -> str:
    return "" if not values else f"{mean(values):{sign}.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def _format_difference(row: TableRow, split: str, metric: str, results: ResultsByRun) -> str:
    if not row.baseline or not (seeds := sorted(results[row.run].keys() & results[row.baseline].keys())):
        return ""
    runs = [[results[name][seed] for seed in seeds] for name in (row.run, row.baseline)]
    if split == "test":
        candidate, baseline = ([result["sufficient_statistics"] for result in run] for run in runs)
        return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*bootstrap_difference(candidate, baseline, metric))
    # Dev predictions are not stored, so the spread is that of the seeds alone.
    pairs = zip(*(_get_values(run, split, metric) for run in runs), strict=True)
    return _format_mean([value - baseline_value for value, baseline_value in pairs], "+")


def _format_metric_name(table: Table, metric: str) -> str:
    return f"`{metric}`" if table.split == "test" else f"{table.split} `{metric}`"


def format_table(table: Table, results: ResultsByRun) -> str:
    columns = _list_columns(table, results)
    header = ["Model", *filter(None, [table.x_label, table.published]), "Seeds"]
    header += [f"{_format_metric_name(table, metric)} {dataset or ''}".strip() for metric, dataset in columns]
    header += [f"Difference in {_format_metric_name(table, table.difference)}"] if table.difference else []
    body = []
    for row in table.rows:
        by_seed = results[row.run]
        cells = [row.label, *([f"{row.x:g}"] if table.x_label else []), *([row.published] if table.published else [])]
        cells.append(str(len(by_seed) or "not run"))
        cells += [_format_mean(_get_values(by_seed.values(), table.split, *column)) for column in columns]
        cells += [_format_difference(row, table.split, table.difference, results)] if table.difference else []
        body.append(cells)
    lines = ["|" + "".join(f" {cell} |" if cell else " |" for cell in cells) for cells in [header, *body]]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]]) + "\n"


def format_tables(study: Study, results: ResultsByRun) -> dict[str, str]:
    return {name: format_table(table, results) for name, table in study.tables.items()}


def plot_table(table: Table, results: ResultsByRun, path: Path) -> bool:
    """Plot the first metric: a curve for each label if the rows have an x, else a dot for each seed.

    Returns:
        Whether there was a value to plot.
    """
    metric = table.metrics[0].rstrip("*")
    rows = [
        (row.label.replace("`", ""), row.x, values)
        for row in table.rows
        if (values := _get_values(results[row.run].values(), table.split, metric))
    ]
    if not rows:
        return False
    figure, labels = Figure((7, 4), layout="constrained"), [label for label, _, _ in rows]
    axes, axis_label = figure.subplots(), f"{table.split} {metric}"
    if table.x_label:
        for curve_label in dict.fromkeys(labels):
            points = [(x, mean(values)) for label, x, values in rows if label == curve_label]
            axes.plot(*zip(*points, strict=True), marker="o", label=curve_label)
        axes.set(xscale="log", xlabel=table.x_label, ylabel=axis_label)
        axes.legend()
    else:
        for index, (_, _, values) in enumerate(rows):
            axes.plot(values, [index] * len(values), "o", color="C0", alpha=0.6)
        axes.set_yticks(range(len(rows)), labels)
        axes.set(xlabel=axis_label, ylim=(len(rows) - 0.5, -0.5))
    figure.savefig(path)
    return True


def replace_tables(page: str, tables: dict[str, str]) -> str:
    """Replace the text of `page` between <!-- table NAME --> and <!-- end --> by the table of that name."""
    for name, table in tables.items():
        if match := re.search(rf"(?<=<!-- table {name} -->\n).*?(?=<!-- end -->)", page, re.DOTALL):
            page = f"{page[: match.start()]}\n{table}\n{page[match.end() :]}"
    return page


def write_report(study: Study, results: ResultsByRun, tables: dict[str, str], directory: Path) -> str:
    """Write `tables` to tables.md in `directory`, with their plots, and return the text."""
    directory.mkdir(parents=True, exist_ok=True)
    sections = []
    for name, table in study.tables.items():
        has_plot = plot_table(table, results, directory / f"{name}.png")
        sections.append(f"## {name}\n\n{tables[name]}" + f"\n![]({name}.png)\n" * has_plot)
    report = "\n".join(sections)
    (directory / "tables.md").write_text(report, encoding="utf-8")
    return report
