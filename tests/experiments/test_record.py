"""Result files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.record import RESULTS_DIRECTORY, read_results, record_model, write_result

ROOT = Path(__file__).parents[2]
WRITER = """
import sys
from pathlib import Path
from experiments.record import write_result
print(flush=True)
input()
for seed in range(20):
    write_result(sys.argv[1], {"seed": seed}, Path(sys.argv[2]))
"""


def get_keys(path):
    return [(result["run"], result.get("seed", 0)) for result in read_results(path)]


def test_write_result_sorts_replaces_and_rounds(tmp_path):
    path = tmp_path / "results" / "study.jsonl"
    for run, seed, mae in [("b", 10, 1.0), ("b", 2, 1.0), ("a", 0, 1.0), ("b", 2, 1 / 3)]:
        write_result(run, {"seed": seed, "mae": mae}, path)
    assert get_keys(path) == [("a", 0), ("b", 2), ("b", 10)]
    assert [result["mae"] for result in read_results(path)] == [1.0, 0.33333, 1.0]


def test_concurrent_writers_keep_all_results_with_provenance(tmp_path):
    path, pipes = tmp_path / "study.jsonl", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, run, path], cwd=ROOT, **pipes) for run in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:  # both have finished importing, so their writes overlap
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate(timeout=60)
    assert get_keys(path) == [(run, seed) for run in "ab" for seed in range(20)]
    result = read_results(path)[0]
    assert result["command"].startswith("python -c ") and result["command"].endswith(f" a {path}")
    assert result["seconds"] > 0 and result["cores"] >= 1 and result["processor"]


def test_record_model_stores_training_command_and_metrics(tmp_path):
    manifest = {"seed": 3, "device": "CPU", "precision": "float32", "seconds": 90, "versions": {}, "settings": {}}
    (tmp_path / "config.json").write_text(json.dumps(manifest | {"data": {}, "checksums": {}}))
    (tmp_path / "metrics.json").write_text(json.dumps({"test": {"mae": 0.5}}))
    record_model(tmp_path, "tfn-mosi", "make train-mosi", tmp_path / "models.jsonl")
    (result,) = read_results(tmp_path / "models.jsonl")
    assert result.items() >= (manifest | {"command": "make train-mosi", "test": {"mae": 0.5}}).items()
    assert "checksums" not in result


@pytest.mark.parametrize("path", sorted(RESULTS_DIRECTORY.glob("*.jsonl")), ids=lambda path: path.stem)
def test_published_results_are_sorted_and_unique(path):
    assert get_keys(path) == sorted(set(get_keys(path)))
