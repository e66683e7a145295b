"""What runs a model directory's network: its SavedModel, or the faster engine that `optimize` added."""

from importlib.util import find_spec
from pathlib import Path

from mabsa_tf.errors import MabsaError
from mabsa_tf.preprocessing.batching import Arrays, Engine
from mabsa_tf.saving.directory import (
    ENGINE_DIRECTORY,
    ENGINE_GRAPH,
    ENGINE_RECORD,
    ModelDirectory,
    compute_file_signature,
)
from mabsa_tf.utils.files import read_json
from mabsa_tf.utils.hardware import check_device_name, count_usable_cores, has_full_range_int8, has_nvidia_driver
from mabsa_tf.utils.optional import format_pip_command
from mabsa_tf.utils.tensorflow_startup import start_tensorflow

SAVED_MODEL_ENGINE = "reference"
# Its weights are packed once, so small batches cost nothing extra, and they hold less padding.
_ONNX_BATCH_TOKENS = 256


def load_saved_model_engine(directory: ModelDirectory, device: str = "auto") -> Engine:
    start_tensorflow()
    import tensorflow as tf

    if device == "gpu" or has_nvidia_driver():  # otherwise the import of Keras's layers is wasted
        from mabsa_tf.models.device import select_device

        select_device(device)
    with directory.reading():
        module = tf.saved_model.load(str(directory.saved_model))
    return Engine(SAVED_MODEL_ENGINE, lambda batch: module.signatures["serving_default"](**batch))


def load_onnx_engine(name: str, graph: Path) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = count_usable_cores()
    # Spinning threads would take a core from the encoding and decoding between two batches.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    inputs, outputs = ([one.name for one in tensors] for tensors in (session.get_inputs(), session.get_outputs()))

    def forward(batch: Arrays) -> Arrays:
        return dict(zip(outputs, session.run(outputs, {key: batch[key] for key in inputs}), strict=True))

    return Engine(name, forward, _ONNX_BATCH_TOKENS)


def _has_usable_gpu() -> bool:
    """A driver is not enough: TensorFlow also needs its CUDA libraries."""
    if not has_nvidia_driver():
        return False
    start_tensorflow()
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def _get_unavailable_reason(directory: ModelDirectory, device: str) -> str | None:
    if not (directory.path / ENGINE_DIRECTORY).is_dir():
        return "it has none; add one with `optimize`"
    if device == "gpu":
        return "it runs only on the CPU"
    if not find_spec("onnxruntime"):
        return f"ONNX Runtime is not installed; install it with: {format_pip_command('optimize')}"
    with directory.reading():
        if read_json(directory.path / ENGINE_DIRECTORY / ENGINE_RECORD)["full_range"] and not has_full_range_int8():
            return "it was made for a processor with VNNI; run `optimize` on this one"
    return None


def select_engine(directory: ModelDirectory, requested: str, device: str) -> str:
    """Get the name of the engine to use. "auto" is the optimized one where it can run, unless TensorFlow has a GPU."""
    if requested not in ("auto", SAVED_MODEL_ENGINE, "optimized"):
        raise MabsaError(f"`engine` must be auto, reference or optimized. Received: {requested!r}.")
    check_device_name(device)
    if requested == SAVED_MODEL_ENGINE:
        return SAVED_MODEL_ENGINE
    reason = _get_unavailable_reason(directory, device)
    if requested == "auto" and (reason or (device == "auto" and _has_usable_gpu())):
        return SAVED_MODEL_ENGINE
    if reason:
        raise MabsaError(f"The optimized engine of {directory.path} cannot run: {reason}")
    with directory.reading():
        return read_json(directory.path / ENGINE_DIRECTORY / ENGINE_RECORD)["name"]


def load_engine(directory: ModelDirectory, name: str, device: str) -> Engine:
    """Load the engine that `select_engine` named."""
    if name == SAVED_MODEL_ENGINE:
        return load_saved_model_engine(directory, device)
    graph = directory.path / ENGINE_DIRECTORY / ENGINE_GRAPH
    with directory.reading():
        record = read_json(graph.with_name(ENGINE_RECORD))
        if (record["run"], record["signature"]) != (directory.manifest["run"], compute_file_signature(graph)):
            raise ValueError(f"{ENGINE_DIRECTORY}/ has changed; deleting it leaves a working model")
        return load_onnx_engine(name, graph)
