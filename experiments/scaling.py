"""Time and peak memory of `predict` by input size: python -m experiments.scaling NAME MODEL FILE [ARGS]"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import mabsa_tf
from experiments.json_lines import write_json_lines
from experiments.record import write_result

_ROW_COUNTS = (1, 100, 2000, 20_000)
_CHARACTER_COUNTS = (50_000, 200_000)


def read_texts(path: str, count: int) -> list[str]:
    """Read `count` texts from `path`, repeating the file if it has fewer."""
    return list(islice(cycle(row.values["text"] for row in mabsa_tf.read_rows(path)), count))


def measure_prediction(model: str, texts: list[str], arguments: list[str]) -> dict[str, float]:
    """Measure one `mabsa-tf predict` process, from start-up to exit."""
    with tempfile.TemporaryDirectory() as directory:
        input_path = write_json_lines(Path(directory, "input.jsonl"), ({"text": text} for text in texts))
        command = [sys.executable, "-m", "mabsa_tf", "predict", model, "--input", str(input_path)]
        command += ["--output", str(input_path.with_name("output.csv")), *arguments]
        with tempfile.TemporaryFile("w+") as stderr:
            start_time = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stderr=stderr).pid, 0)
            seconds = time.perf_counter() - start_time
            if status:
                stderr.seek(0)
                raise SystemExit(f"{shlex.join(command)} failed:\n{stderr.read()}")
    return {"seconds": seconds, "peak_mb": usage.ru_maxrss // 1024}


def main(name: str, model: str, data_path: str, *arguments: str) -> None:
    # Each row has a new word, so that an unbounded per-word cache would show in the memory.
    texts = [f"{text} @user{index}" for index, text in enumerate(read_texts(data_path, max(_ROW_COUNTS)))]
    inputs = {f"{count} rows": texts[:count] for count in _ROW_COUNTS}
    inputs |= {f"{count} characters": [" ".join(texts)[:count]] for count in _CHARACTER_COUNTS}
    measurements = {label: measure_prediction(model, rows, list(arguments)) for label, rows in inputs.items()}
    write_result(f"scaling-{name}", {"arguments": arguments, **measurements})
    print(json.dumps(measurements, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
