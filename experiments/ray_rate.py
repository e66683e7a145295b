"""Throughput of `predict` with and without Ray: python -m experiments.ray_rate NAME MODEL FILE"""

import sys

from experiments.internals import count_usable_cores
from experiments.record import write_result
from experiments.scaling import measure_prediction, read_texts

# Two sizes separate the start-up time from the time per row.
_SMALL_ROW_COUNT, _LARGE_ROW_COUNT = 1024, 16_384


def main(name: str, model: str, data_path: str) -> None:
    texts, measurements = read_texts(data_path, _LARGE_ROW_COUNT), {}
    for label, arguments in {"one process": [], "ray": ["--workers", str(count_usable_cores())]}.items():
        small_seconds, large_seconds = (
            measure_prediction(model, rows, arguments)["seconds"] for rows in (texts[:_SMALL_ROW_COUNT], texts)
        )
        throughput = (_LARGE_ROW_COUNT - _SMALL_ROW_COUNT) / (large_seconds - small_seconds)
        start_up_seconds = small_seconds - _SMALL_ROW_COUNT / throughput
        measurements[label] = {"rows_per_second": throughput, "start_up_seconds": start_up_seconds}
    write_result(f"ray-{name}", {"rows": _LARGE_ROW_COUNT, **measurements})
    print(measurements)


if __name__ == "__main__":
    main(*sys.argv[1:])
