"""Training each run through the command line, in a subprocess, and storing its result."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from experiments.json_lines import JsonObject, read_json_lines, write_json_lines
from experiments.record import read_model_reports
from experiments.reproduce.metrics import compute_extra_metrics, compute_sufficient_statistics
from experiments.reproduce.results import Results
from experiments.reproduce.study import Run, Study
from experiments.reproduce.variants import Datasets, Rows, drop_images, get_rows, make_folds
from mabsa_tf import MabsaError, ReadOptions, read_splits, score

_MEDIA_FILE_FIELDS = ("image", "audio")
_MODEL, _PREDICTIONS = "model", "predictions.jsonl"


class Fold(NamedTuple):
    """A fold's data, and the directory of its data files, model and test predictions."""

    datasets: Datasets
    directory: Path


def _check_rows(rows: Rows, data_path: Path, study: Study) -> None:
    if any(not isinstance(row.get(field, ""), str) for row in rows for field in _MEDIA_FILE_FIELDS):
        raise MabsaError(f"{data_path} embeds its media. Save them as files, and put their paths in the rows.")
    requires_aspects = any("post_level" not in run.variants for run in study.runs.values())
    if requires_aspects and any("aspects" not in row and "label" not in row for row in rows):
        raise MabsaError(f"This study scores aspects, but {data_path} has rows with only a post-level label.")


def _compute_digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _compute_data_digest(rows: Rows) -> str:
    """Media files count by name, so that the digest does not depend on the data's location."""
    return _compute_digest(
        [row | {field: Path(row[field]).name for field in _MEDIA_FILE_FIELDS if field in row} for row in rows]
    )


def _train_fold(run: Run, seed: int, fold: Fold, source_model: Path | None) -> int:
    """Write the fold's data, train on it, and return the exit code. A finished fold takes a few seconds."""
    arguments: list[object] = ["train", run.preset]
    if run.teacher:
        arguments = ["distill", source_model, "--student", run.preset]
    elif run.base_model:
        arguments = ["train", "--from", source_model]
    for dataset, splits in fold.datasets.items():
        for split, rows in splits.items():
            arguments += ["--data", write_json_lines(fold.directory / dataset / f"{split}.jsonl", rows)] if rows else []
    for key, value in run.overrides.items():
        arguments += ["--set", f"{key}={json.dumps(value)}"]
    arguments += ["--seed", seed, "--out", fold.directory / _MODEL, "--predictions", fold.directory / _PREDICTIONS]
    command = [sys.executable, "-m", "mabsa_tf", *map(str, arguments), "--resume"]
    # Standard output has the test metrics, which must not influence a selection on dev.
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


def _collect_result(folds: list[Fold]) -> JsonObject:
    gold = [row for fold in folds for row in get_rows(fold.datasets, "test")]
    predictions = [row for fold in folds for row in read_json_lines(fold.directory / _PREDICTIONS)]
    manifests, metrics = zip(*(read_model_reports(fold.directory / _MODEL) for fold in folds), strict=True)
    test_metrics = metrics[0]["test"]
    if len(folds) > 1:
        run_directory = folds[0].directory.parent
        gold_path = write_json_lines(run_directory / "gold.jsonl", gold)
        test_metrics = score(gold_path, write_json_lines(run_directory / _PREDICTIONS, predictions))
    return {
        "seconds": sum(manifest["seconds"] for manifest in manifests),
        **{key: manifests[0][key] for key in ("device", "precision", "versions")},
        "folds": [{key: one[key] for key in ("train", "dev", "best_epoch", "history")} for one in metrics],
        "test": test_metrics | compute_extra_metrics(gold, predictions),
        "sufficient_statistics": compute_sufficient_statistics(gold, predictions),
    }


class Runner:
    """Executes a study's runs. `working_directory` holds their data variants, checkpoints and models."""

    def __init__(self, results: Results, data_path: Path, media_root: Path | None, working_directory: Path) -> None:
        self._results, self._runs = results, results.study.runs
        self._data_path, self._working_directory = data_path, working_directory
        self._datasets = read_splits(data_path, ReadOptions(media_root=media_root))
        rows = get_rows(self._datasets)
        _check_rows(rows, data_path, results.study)
        self._full_digest, self._text_digest = _compute_data_digest(rows), _compute_data_digest(drop_images(rows))
        if results.read_data_digests() - {self._full_digest, self._text_digest}:
            raise MabsaError(f"{results.path} has results for other data than {data_path}. Set another OUT= (--out).")

    def get_data_digest(self, name: str) -> str:
        """A text-only run has the same digest whether or not the data has images."""
        return self._full_digest if self._runs[name].variants.get("images", True) else self._text_digest

    def _get_run_directory(self, name: str, seed: int) -> Path:
        """It depends on the recipe, so that a changed preset never resumes from an earlier checkpoint."""
        digest = _compute_digest([self._results.make_recipe(name, seed), self.get_data_digest(name)])
        return self._working_directory / f"{name}-seed{seed}-{digest[:8]}"

    def _train_folds(self, name: str, seed: int) -> list[Fold]:
        run, directory = self._runs[name], self._get_run_directory(name, seed)
        fold_datasets = make_folds(self._datasets, run.variants, self._data_path)
        folds = [Fold(datasets, directory / f"fold{index}") for index, datasets in enumerate(fold_datasets)]
        source_run = run.teacher or run.base_model
        source_model = self._train_folds(source_run, seed)[0].directory / _MODEL if source_run else None
        for fold in folds:
            if exit_code := _train_fold(run, seed, fold, source_model):
                raise MabsaError(f"Run {name}, seed {seed}, exited with code {exit_code}. The same command resumes it.")
        return folds

    def execute_run(self, name: str, seed: int, keep_model: bool) -> None:
        """Train a run and store its result. Another run's base model or teacher is always kept."""
        result = _collect_result(self._train_folds(name, seed))
        self._results.put(name, seed, {"data": self.get_data_digest(name), **result})
        if not keep_model and all(name not in (run.base_model, run.teacher) for run in self._runs.values()):
            shutil.rmtree(self._get_run_directory(name, seed))
