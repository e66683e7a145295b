"""Time complete training runs, each in a new process with an empty cache, from the same weights and rows."""

import os
import re
import time
from subprocess import PIPE, Popen
from typing import TypedDict

import mabsa_tf
from experiments.bench.case import TUNED_STYLES, Case, PopenArguments, make_popen_arguments
from experiments.json_lines import JsonObject, read_json_lines

_EPOCH_END = re.compile(r"Epoch \d+/\d+: .*dev (\w+) ([\d.]+)$")
_BASELINE_STYLES = ("research", *TUNED_STYLES)


class Epoch(TypedDict):
    seconds: float  # since the process started
    metric: str
    dev: float


def _time_epochs(popen_arguments: PopenArguments, epochs: int) -> list[Epoch]:
    start_time, stderr_lines = time.perf_counter(), []
    history: list[Epoch] = []
    with Popen(stderr=PIPE, **popen_arguments) as process:
        for line in process.stderr or ():
            stderr_lines.append(line)
            if match := _EPOCH_END.search(line):
                history.append(Epoch(seconds=time.perf_counter() - start_time, metric=match[1], dev=float(match[2])))
            if len(history) == epochs:
                process.kill()  # saving the model is not timed
                return history
    raise SystemExit(f"{popen_arguments['args']} failed:\n{''.join(stderr_lines[-20:])}")


def _get_signed_score(epoch: Epoch) -> float:
    """Get the dev metric, signed so that more is better."""
    return -epoch["dev"] if epoch["metric"] == "mae" else epoch["dev"]


def time_training(case: Case, max_rows: int, epochs: int | None, peak_flops: float) -> JsonObject:
    config = case.model.config
    epochs = epochs or config.epochs
    data_directory, config_path = case.working_directory / "data", case.working_directory / "settings.json"
    data_directory.mkdir()
    train_path = case.sample_rows("train", max_rows).move_into(data_directory)
    dev_path = case.sample_rows("dev", max_rows // 3).move_into(data_directory)
    config_path.write_text(config.replace(epochs=epochs, patience=epochs, min_epoch_steps=0).model_dump_json())
    weights_path = case.save_weights(mabsa_tf.build_model(config))

    workers = {
        style: case.make_torch_popen_arguments(
            "experiments.bench.train_worker", style, case.model_directory, weights_path, data_directory, epochs
        )
        for style in _BASELINE_STYLES
    }
    # "ours-half" trains half as many layers, so its time is comparable only if it reaches the baselines' score.
    for name, layer_count in (("ours", config.trained_layers), ("ours-half", config.trained_layers // 2)):
        arguments = (
            "--set",
            f"trained_layers={layer_count}",
            "--data",
            data_directory,
            "--out",
            case.working_directory / name,
        )
        workers[name] = make_popen_arguments("mabsa_tf", "train", config_path, *arguments)
        workers[name]["env"] = os.environ | {"MABSA_TF_CACHE": str(case.working_directory / f"{name}-cache")}
    histories = {name: _time_epochs(arguments, epochs) for name, arguments in workers.items()}

    # The backward pass costs twice as much as the forward pass.
    epoch_flops = 3 * case.count_flops(train_path, trainable_only=True) + case.count_flops(
        dev_path, trainable_only=True
    )
    baseline_score = min(max(map(_get_signed_score, histories[style])) for style in _BASELINE_STYLES)
    metrics = {}
    for name, history in histories.items():
        later_epoch_seconds = (history[-1]["seconds"] - history[0]["seconds"]) / (epochs - 1)
        times_at_baseline = (epoch["seconds"] for epoch in history if _get_signed_score(epoch) >= baseline_score)
        metrics[name] = {
            "seconds": history[-1]["seconds"],
            "seconds_to_baseline_score": next(times_at_baseline, None),
            "later_epoch_seconds": later_epoch_seconds,
            "matmul_utilization": None if name == "ours-half" else epoch_flops / later_epoch_seconds / peak_flops,
            f"dev_{history[0]['metric']}": max(history, key=_get_signed_score)["dev"],
            "history": history,
        }
    return {"rows": len(read_json_lines(train_path)), "epochs": epochs, "contenders": metrics}
