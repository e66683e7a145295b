"""One contender's process. It reads one JSON request per line, and writes one JSON response per line.

All contenders share mabsa_tf's reading, encoding and decoding; only the engine differs.
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path

import mabsa_tf
from experiments.internals import Arrays, Engine, Row

type PredictFunction = Callable[[list[Row]], list[mabsa_tf.Result]]


def load_torch_predictor(style: str, model_directory: Path, weights_path: Path) -> PredictFunction:
    import torch

    from experiments.bench.torch_models import MAX_BATCH_TOKENS, load_model, to_arrays, to_tensors

    codec, model = mabsa_tf.load_codec(model_directory), load_model(model_directory, weights_path).eval()
    if style == "torch-int8":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear, torch.nn.LSTM}, inplace=True)
    elif style == "torch-bf16":
        model = model.bfloat16()

    @torch.inference_mode()
    def forward(batch: Arrays) -> Arrays:
        return to_arrays(model(to_tensors(batch, padded=style == "research")))

    def predict_by_length(rows: list[Row]) -> list[mabsa_tf.Result]:
        examples = codec.encode_rows(rows, mabsa_tf.ReadOptions())
        return list(
            map(codec.decode_prediction, codec.predict_examples(examples, Engine(style, forward, MAX_BATCH_TOKENS)))
        )

    def predict_in_order(rows: list[Row]) -> list[mabsa_tf.Result]:
        batches = map(codec.encode, batched(rows, codec.config.batch_size, strict=False))
        return [result for batch in batches for result in codec.decode(batch, forward(batch))]

    return predict_in_order if style == "research" else predict_by_length


def read_peak_megabytes() -> int:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024


def serve_requests(style: str, model_directory: Path, weights_path: Path) -> None:
    predict: PredictFunction
    if style in ("reference", "optimized"):
        predict = mabsa_tf.load(model_directory, style).predict
    else:
        predict = load_torch_predictor(style, model_directory, weights_path)
    for request in map(json.loads, sys.stdin):
        rows = list(mabsa_tf.read_rows(request["input"]))[request["start"] : request["stop"]]
        seconds, results = [], []
        for call_rows in ([row] for row in rows) if request["per_row"] else [rows]:
            start_time = time.perf_counter()
            results += [result.to_dict() for result in predict(call_rows)]
            seconds.append(time.perf_counter() - start_time)
        print(json.dumps({"seconds": seconds, "results": results, "peak_mb": read_peak_megabytes()}), flush=True)


if __name__ == "__main__":
    serve_requests(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
