"""Result files, and a command that records a trained model: python -m experiments.record MODEL NAME COMMAND

A result file is JSON Lines, with one line for each run and seed, sorted by both.
"""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from experiments.internals import count_usable_cores, get_processor_name
from experiments.json_lines import JsonObject, read_json_lines, write_json_lines

RESULTS_DIRECTORY = Path(__file__).with_name("results")

_START_TIME = time.monotonic()
_INSTRUCTION_SETS = {"avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16"}
_MANIFEST_KEYS = ("seed", "device", "precision", "seconds", "versions", "settings", "data")


def describe_hardware() -> JsonObject:
    cpu_info = Path("/proc/cpuinfo")
    flags = cpu_info.read_text().split() if cpu_info.exists() else []
    return {
        "processor": get_processor_name(),
        "cores": count_usable_cores(),
        "instructions": sorted(_INSTRUCTION_SETS.intersection(flags)),
    }


def lock_directory(directory: Path) -> FileLock:
    """Get the blocking lock that serializes the writers of the result files in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    return FileLock(directory / ".lock")


def read_results(path: Path) -> list[JsonObject]:
    """Read a result file, which may not exist yet. It is replaced atomically, so reading needs no lock."""
    return read_json_lines(path) if path.exists() else []


def merge_results(path: Path, results: list[JsonObject]) -> None:
    """Add `results` to a result file. Each replaces the line with the same run and seed."""
    with lock_directory(path.parent):
        by_key = {(result["run"], result.get("seed", 0)): result for result in read_results(path) + results}
        write_json_lines(path, (by_key[key] for key in sorted(by_key)))


def write_result(run: str, result: Mapping[str, object], path: Path = RESULTS_DIRECTORY / "benchmarks.jsonl") -> None:
    """Store `result`, rounded to five significant digits, with the hardware.

    Unless `result` has its own, `command` and `seconds` are this process's command line and elapsed time.
    """
    line = {
        "run": run,
        **({"seed": result["seed"]} if "seed" in result else {}),
        "command": shlex.join(["python", *sys.orig_argv[1:]]),
        "seconds": time.monotonic() - _START_TIME,
        **describe_hardware(),
        **result,
    }
    merge_results(path, [json.loads(json.dumps(line), parse_float=lambda number: float(f"{float(number):.5g}"))])


def read_model_reports(model_directory: Path) -> tuple[JsonObject, JsonObject]:
    """Read a trained model's manifest and metrics."""
    manifest, metrics = (json.loads((model_directory / name).read_bytes()) for name in ("config.json", "metrics.json"))
    return manifest, metrics


def record_model(model_directory: Path, run: str, command: str, path: Path) -> None:
    """Store a model's training command, settings and metrics, but none of its data or weights."""
    manifest, metrics = read_model_reports(model_directory)
    result = {"command": command, **{key: manifest[key] for key in _MANIFEST_KEYS}, **metrics}
    if (engine_path := model_directory / "engine" / "engine.json").exists():
        trials = json.loads(engine_path.read_bytes())["trials"]
        result["dev_by_engine"] = {trial["name"]: trial["dev"] for trial in trials}
    write_result(run, result, path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.record", description=record_model.__doc__)
    parser.add_argument("model", type=Path, help="the model directory")
    parser.add_argument("name", help="the run's name in results/models.jsonl")
    parser.add_argument("command", help="the command that trained the model")
    arguments = parser.parse_args()
    record_model(arguments.model, arguments.name, arguments.command, RESULTS_DIRECTORY / "models.jsonl")


if __name__ == "__main__":
    main()
