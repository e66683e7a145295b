"""Train a study's missing runs, and write its tables. The same command resumes after an interruption."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from experiments.record import RESULTS_DIRECTORY, lock_directory
from experiments.reproduce.results import Results
from experiments.reproduce.runner import Runner
from experiments.reproduce.study import Study, list_studies, read_study
from experiments.reproduce.tables import format_tables, replace_tables, write_report
from experiments.reproduce.variants import UnavailableVariantError
from mabsa_tf import MabsaError

_DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def _parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m experiments.reproduce", description=__doc__)
    add = parser.add_argument
    add("study", choices=list_studies())
    add("--data", type=Path, metavar="PATH", help="labelled data as training reads it, with the media as files")
    add("--media-root", type=Path, metavar="DIRECTORY", help="the directory that media paths are relative to")
    add("--out", type=Path, metavar="DIRECTORY", help="for results, tables and models (default: runs/reproduce-STUDY)")
    add("--only", nargs="+", default=["*"], metavar="RUN", help="names or patterns of runs, such as 'chifn-no-*'")
    add("--seeds", type=int, default=sys.maxsize, metavar="N", help="the maximum number of seeds of each run")
    add("--keep-models", action="store_true", help="by default, a model is deleted once its result is stored")
    add("--publish", action="store_true", help="store results in experiments/results, and update the tables in docs/")
    add("--tables", action="store_true", help="only write the tables, without training")
    arguments = parser.parse_args(argv)
    if not (arguments.data or arguments.tables):
        parser.error("DATA=path (--data) is required; 'make data-twitter' and 'make data-mosi' download the datasets")
    arguments.out = arguments.out or Path("runs", f"reproduce-{arguments.study}")
    return arguments


def _write_tables(results: Results, arguments: argparse.Namespace) -> str:
    """Write the report, and return its text."""
    # Without the lock, a slower process could overwrite newer tables.
    with lock_directory(results.path.parent):
        current_results = results.read_current()
        tables = format_tables(results.study, current_results)
        for page in _DOCS_DIRECTORY.glob("*.md") if arguments.publish else ():
            text = page.read_text(encoding="utf-8")
            if (updated_text := replace_tables(text, tables)) != text:
                page.write_text(updated_text, encoding="utf-8")
        return write_report(results.study, current_results, tables, arguments.out)


def _select_jobs(study: Study, patterns: list[str], max_seeds: int) -> list[tuple[str, int]]:
    """List (run, seed) pairs by increasing seed, so that every table row has a value early."""
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in study.runs):
            raise MabsaError(f"--only must match one of {', '.join(study.runs)}. Received: {pattern!r}.")
    selected = [name for name in study.runs if any(fnmatch(name, pattern) for pattern in patterns)]
    jobs = [(name, seed) for name in selected for seed in range(min(study.runs[name].seeds, max_seeds))]
    return sorted(jobs, key=lambda job: job[1])


def _execute_missing_runs(results: Results, arguments: argparse.Namespace) -> None:
    jobs = _select_jobs(results.study, arguments.only, arguments.seeds)
    runner = Runner(results, arguments.data, arguments.media_root, arguments.out / "work")
    for name, seed in jobs:
        if not results.get(name, seed):
            print(f"Run {name}, seed {seed}.", file=sys.stderr)
            try:
                runner.execute_run(name, seed, arguments.keep_models)
            except UnavailableVariantError as error:
                print(f"Skipping {name}: {error}.", file=sys.stderr)
            else:
                _write_tables(results, arguments)


def main(argv: list[str] | None = None) -> int:
    arguments = _parse_arguments(argv)
    directory = RESULTS_DIRECTORY if arguments.publish else arguments.out / "results"
    results = Results(read_study(arguments.study), directory / f"{arguments.study}.jsonl")
    try:
        if not arguments.tables:
            _execute_missing_runs(results, arguments)
    except MabsaError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(_write_tables(results, arguments))
    return 0


if __name__ == "__main__":
    sys.exit(main())
