"""Time our training and prediction against PyTorch baselines; docs/speed.md gives the method."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from experiments.bench.case import Case, measure_peak_flops
from experiments.bench.prediction import time_prediction
from experiments.bench.training import time_training
from experiments.json_lines import JsonObject
from experiments.record import write_result


class CaseSpec(NamedTuple):
    directory_name: str  # of both the model and its data
    has_media: bool
    relative_cost: int = 1  # of one row, in text-only rows
    times_training: bool = True


CASES = {
    "posts": CaseSpec("twitter", has_media=False),
    "posts-with-photos": CaseSpec("mvsa", has_media=True, relative_cost=8),
    "utterances": CaseSpec("mosi", has_media=False, times_training=False),
    "utterances-with-features": CaseSpec("mosi", has_media=True),
    "utterances-with-recordings": CaseSpec("mosi-audio", has_media=True, times_training=False),
}


def _run_benchmark(name: str, benchmark: Callable[[float], JsonObject]) -> None:
    """Run `benchmark` with this machine's peak FLOPS, then store and print its result."""
    start_time, peak_flops = time.monotonic(), measure_peak_flops()
    result = benchmark(peak_flops)
    seconds = time.monotonic() - start_time
    write_result(f"bench-{name}", {"seconds": seconds, "matmul_gflops": peak_flops / 1e9, **result})
    columns = [column for column in result["contenders"]["research"] if column != "history"]
    print(f"\n{name}, {result['rows']} rows\n{'':<14}", *columns, sep="  ")
    for contender, metrics in result["contenders"].items():
        cells = (
            ("-" if metrics.get(column) is None else f"{metrics[column]:.4g}").rjust(len(column)) for column in columns
        )
        print(f"{contender:<14}", *cells, sep="  ", flush=True)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    add = parser.add_argument
    add("--case", action="append", choices=CASES, help="(default: every case whose model exists)")
    add("--runs", type=Path, default=Path("runs"), help="has the models twitter, mvsa, mosi, mosi-audio, NAME-fast")
    add("--data", type=Path, default=Path("data"), help="has each model's data under the model's name")
    add("--rows", type=int, default=700, help="rows to predict; an eighth as many with images; 0 skips prediction")
    add("--train-rows", type=int, default=10_000, help="a third as many with images; 0 skips training")
    add("--epochs", type=int, choices=range(2, 100), metavar="N", help="(default: the model's setting)")
    add("--torch", type=Path, required=True, help="the directory that PyTorch is installed in")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    names = arguments.case or [name for name, spec in CASES.items() if (arguments.runs / spec.directory_name).is_dir()]
    if not names:
        raise SystemExit(
            f"{arguments.runs} has no model to time. Run make train-twitter or make train-mosi with DATA=."
        )
    for name in names:
        spec = CASES[name]
        model_directory, data_directory = (root / spec.directory_name for root in (arguments.runs, arguments.data))
        with tempfile.TemporaryDirectory() as working_directory:
            case = Case(model_directory, data_directory, spec.has_media, arguments.torch, Path(working_directory))
            if arguments.rows:
                _run_benchmark(f"predict-{name}", partial(time_prediction, case, arguments.rows // spec.relative_cost))
            if arguments.train_rows and spec.times_training:
                max_rows = arguments.train_rows // min(spec.relative_cost, 3)
                _run_benchmark(f"train-{name}", partial(time_training, case, max_rows, arguments.epochs))


if __name__ == "__main__":
    main()
