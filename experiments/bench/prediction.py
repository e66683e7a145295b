"""Time prediction from raw rows to results. Contenders alternate on slices of the same rows, to cancel drift."""

import json
import time
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

import mabsa_tf
from experiments.bench.case import TUNED_STYLES, Case, PopenArguments, make_popen_arguments
from experiments.json_lines import JsonObject, read_json_lines, write_json_lines

_WORKER_MODULE = "experiments.bench.predict_worker"
_ROUND_COUNT, _LATENCY_ROWS_PER_ROUND, _WARMUP_ROWS = 4, 8, 4


class Contender:
    """The client of one worker process, and its measurements."""

    def __init__(self, popen_arguments: PopenArguments, input_path: Path) -> None:
        start_time, self._input_path = time.perf_counter(), input_path
        self._process = Popen(stdin=PIPE, stdout=PIPE, **popen_arguments)
        self._send_request(0, 1)
        self._start_up_seconds = time.perf_counter() - start_time
        self._send_request(0, _WARMUP_ROWS)
        self._batch_responses: list[JsonObject] = []
        self._latencies: list[float] = []

    def _send_request(self, start: int, stop: int, per_row: bool = False) -> JsonObject:
        assert self._process.stdin and self._process.stdout
        request = {"input": str(self._input_path), "start": start, "stop": stop, "per_row": per_row}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (response := self._process.stdout.readline()):
            raise SystemExit(f"{self._process.args!r} exited with code {self._process.wait()}.")
        return json.loads(response)

    def run_round(self, start: int, stop: int) -> None:
        self._batch_responses.append(self._send_request(start, stop))
        self._latencies += self._send_request(start, start + _LATENCY_ROWS_PER_ROUND, per_row=True)["seconds"]

    def collect_metrics(self) -> dict[str, float]:
        """Stop the process, and summarize its rounds."""
        self._process.communicate()
        results = [result for response in self._batch_responses for result in response["results"]]
        predictions_path = write_json_lines(self._input_path.with_name("predictions.jsonl"), results)
        task_metrics = mabsa_tf.score(self._input_path, predictions_path)
        median, p95 = np.percentile(self._latencies, [50, 95]) * 1000
        return {
            "rows_per_second": len(results) / sum(response["seconds"][0] for response in self._batch_responses),
            "median_ms": median,
            "p95_ms": p95,
            "start_up_seconds": self._start_up_seconds,
            "peak_mb": self._batch_responses[-1]["peak_mb"],
            **{name: task_metrics[name] for name in ("joint_f1", "acc2", "mae") if name in task_metrics},
        }


def time_prediction(case: Case, max_rows: int, peak_flops: float) -> JsonObject:
    input_path, weights_path = case.sample_rows("test", max_rows), case.save_weights(case.model.keras_model)
    row_count = len(read_json_lines(input_path))
    workers = {
        style: case.make_torch_popen_arguments(_WORKER_MODULE, style, case.model_directory, weights_path)
        for style in ("research", *TUNED_STYLES, "torch-int8")
    }
    workers["reference"] = make_popen_arguments(_WORKER_MODULE, "reference", case.model_directory, weights_path)
    student_directory = case.model_directory.with_name(f"{case.model_directory.name}-fast")
    for name, directory in (("optimized", case.model_directory), ("fast", student_directory)):
        if (directory / "engine").is_dir():
            workers[name] = make_popen_arguments(_WORKER_MODULE, "optimized", directory, weights_path)

    contenders = {name: Contender(arguments, input_path) for name, arguments in workers.items()}
    for index in range(_ROUND_COUNT):
        for contender in contenders.values():
            contender.run_round(index * row_count // _ROUND_COUNT, (index + 1) * row_count // _ROUND_COUNT)
    metrics = {name: contender.collect_metrics() for name, contender in contenders.items()}
    flops_per_row = case.count_flops(input_path) / row_count
    for name in metrics.keys() - {"fast"}:
        metrics[name]["matmul_utilization"] = metrics[name]["rows_per_second"] * flops_per_row / peak_flops
    return {"rows": row_count, "contenders": metrics}
