"""Export to ONNX in float32, and static int8 quantization."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx.constants
import tf2onnx.convert
import tf2onnx.optimizer
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from mabsa_tf.backbones.base import QuantizationTargets
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.base import Tensor
from mabsa_tf.models.bundle import ModelBundle
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tensor_names import HAS_IMAGE
from mabsa_tf.saving.directory import ModelDirectory
from mabsa_tf.saving.saved_model import SIGNATURE_NAME, get_tensor_specs, is_restorable, restore_bundle

_MATMUL_OPS = ["MatMul", "Gemm"]
# Quantizing these too keeps an image in int8 from one convolution to the next.
_IMAGE_OPS = ["Relu", "MaxPool", "Pad", "Add"]


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The quantizer recommends a preprocessing step on the root logger; these graphs need none."""
    previous_level = logging.root.manager.disable
    logging.disable(max(previous_level, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(previous_level)


@contextmanager
def _configure_tf2onnx() -> Iterator[None]:
    """Set two options for which `from_function` has no argument.

    The reshape pass gives wrong shapes when two reshapes later merge, and catching errors copies all weights before
    every pass.
    """
    passes, variable = tf2onnx.optimizer._optimizers, tf2onnx.constants.ENV_TF2ONNX_CATCH_ERRORS
    was_set = variable in os.environ
    tf2onnx.optimizer._optimizers = {name: factory for name, factory in passes.items() if name != "reshape_optimizer"}
    os.environ.setdefault(variable, "FALSE")
    try:
        yield
    finally:
        tf2onnx.optimizer._optimizers = passes
        if not was_set:
            del os.environ[variable]


def _add_constants(graph: onnx.GraphProto, **values: np.ndarray) -> None:
    graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in values.items())


def _restore_fusable_forms(graph: onnx.GraphProto) -> None:
    """Conversion rewrites a square as x * x and GELU's division as a product; ONNX Runtime fuses neither."""
    _add_constants(graph, two=np.array(2, np.float32), sqrt_two=np.array(2**0.5, np.float32))
    erf_inputs = {node.input[0] for node in graph.node if node.op_type == "Erf"}
    mean_inputs = {node.input[0] for node in graph.node if node.op_type in ("ReduceMean", "GlobalAveragePool")}
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def is_inverse_sqrt_two(name: str) -> bool:
        return name in constants and np.allclose(onnx.numpy_helper.to_array(constants[name]), 2**-0.5)

    for node in graph.node:
        if node.op_type == "Mul" and node.output[0] in mean_inputs and node.input[0] == node.input[1]:
            node.op_type, node.input[1] = "Pow", "two"
        elif node.op_type == "Mul" and node.output[0] in erf_inputs and is_inverse_sqrt_two(node.input[1]):
            node.op_type, node.input[1] = "Div", "sqrt_two"
    used_names = {name for node in graph.node for name in node.input}
    for name in [name for name in constants.keys() - used_names if is_inverse_sqrt_two(name)]:
        graph.initializer.remove(constants[name])


def _export_function(
    predict_batch: Callable[[dict[str, Tensor]], Mapping[str, Tensor]], specs: dict[str, tf.TensorSpec], path: Path
) -> None:
    function = tf.function(lambda *inputs: predict_batch(dict(zip(specs, inputs, strict=True))), autograph=False)
    with _configure_tf2onnx():
        model, _ = tf2onnx.convert.from_function(function, list(specs.values()), opset=18)
    _restore_fusable_forms(model.graph)
    onnx.save(model, path)


def export_onnx(bundle: ModelBundle, path: Path) -> QuantizationTargets:
    """Export a model to ONNX.

    Args:
        bundle: A float32 model.
        path: The file to write.

    Returns:
        The `targets` for `quantize`.
    """
    image = bundle.backbones.image
    with image.encoder.trace_without_branch() if image else nullcontext():
        _export_function(lambda batch: bundle.model(batch, training=False), get_tensor_specs(bundle.model.input), path)
    return bundle.backbones.get_quantization_targets()


def export_directory_onnx(directory: ModelDirectory, path: Path) -> QuantizationTargets | None:
    """Export the model of a model directory to ONNX. The graph may lack inputs that the model does not use.

    Args:
        directory: A directory with a registered model, or with a user's own Keras model.
        path: The file to write.

    Returns:
        The `targets` for `quantize`; None for a user's own model, which has no known backbones.
    """
    if is_restorable(directory):
        return export_onnx(restore_bundle(directory), path)
    with directory.reading():
        saved_model = tf.saved_model.load(str(directory.saved_model))
    signature = saved_model.signatures[SIGNATURE_NAME]
    try:
        _export_function(
            lambda batch: signature(**batch), get_tensor_specs(signature.structured_input_signature[1]), path
        )
        # tf2onnx only logs an operation that it cannot convert.
        _create_session(path, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    except OSError:
        raise
    except Exception as error:  # tf2onnx and ONNX Runtime raise unrelated types
        raise MabsaError(
            f"The custom Keras model in {directory.path} cannot be converted to ONNX, so it can run only as a "
            f"SavedModel: {str(error).strip()[:300]}"
        ) from error
    return None


def _create_session(
    model: Path | bytes, level: onnxruntime.GraphOptimizationLevel, optimized_path: Path | None = None
) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 3
    if optimized_path:
        options.optimized_model_filepath = str(optimized_path)
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _is_in_layers(node: onnx.NodeProto, layer_names: Sequence[str]) -> bool:
    """Return whether one of the node's name scopes is in `layer_names`. TensorFlow appends a number to a scope."""
    scopes = node.name.split("/")[:-1]
    return any(scope in layer_names or re.sub(r"_\d+$", "", scope) in layer_names for scope in scopes)


def _is_outlier_node(node: onnx.NodeProto, targets: QuantizationTargets) -> bool:
    return _is_in_layers(node, targets.outlier_layers) and _is_in_layers(node, targets.dense_layers)


def _normalize_outlier_rows(graph: onnx.GraphProto, targets: QuantizationTargets) -> None:
    """Rewrite each product x W of `targets.outlier_layers` as (x / m) W * m, where m is the maximum of x's row.

    All tokens share one int8 range, and a few have activations so large that all others would round to zero.
    """
    _add_constants(graph, last_axis=np.array([-1]), min_row_scale=np.array(1, np.float32))
    make_node = onnx.helper.make_node
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "MatMul" and _is_outlier_node(node, targets):
            rows, product = node.input[0], node.output[0]
            maximum, scale, node.input[0], node.output[0] = (
                f"{node.name}/{suffix}" for suffix in ("maximum", "scale", "rows", "product")
            )
            graph.node.insert(index + 1, make_node("Mul", [node.output[0], scale], [product]))
            graph.node.insert(index, make_node("Div", [rows, scale], [node.input[0]]))
            graph.node.insert(index, make_node("Max", [maximum, "min_row_scale"], [scale]))
            graph.node.insert(index, make_node("ReduceMax", [rows, "last_axis"], [maximum]))


def _select_nodes(
    graph: onnx.GraphProto, targets: QuantizationTargets | None, with_outliers: bool, with_images: bool
) -> list[str]:
    constants = {tensor.name for tensor in graph.initializer}

    def is_selected(node: onnx.NodeProto) -> bool:
        if node.op_type in _MATMUL_OPS:
            is_target = targets is None or (
                _is_in_layers(node, targets.dense_layers) and (with_outliers or not _is_outlier_node(node, targets))
            )
            return is_target and node.input[1] in constants
        if node.op_type == "Conv":  # one that was fused with its batch normalization has lost its name scope
            return with_images and (targets is None or bool(targets.image_layers))
        is_in_encoder = targets is not None and _is_in_layers(node, targets.image_layers)
        return with_images and is_in_encoder and node.op_type in _IMAGE_OPS

    return [node.name for node in graph.node if is_selected(node)]


def quantize(
    source: Path,
    path: Path,
    batches: Sequence[Arrays],
    full_range: bool,
    with_contract: bool,
    targets: QuantizationTargets | None = None,
) -> None:
    """Quantize an ONNX graph to int8 with static ranges. Dynamic ones would make a row's outputs depend on its batch.

    Args:
        source: The float32 graph.
        path: The file to write.
        batches: The calibration inputs. Convolutions are quantized only if these include an image.
        full_range: Whether weights use 8 bits, not 7. On x86 that requires VNNI.
        with_contract: Whether to include `targets.outlier_layers`, such as BERT's feed-forward output "contract".
        targets: The layers to quantize, as the export returned them. None selects every product with a weight matrix.
    """
    model = onnx.load(source)
    if targets and with_contract:
        _normalize_outlier_rows(model.graph, targets)
    # Among other things, this fuses each product with its bias, so that int8 computes both in one pass.
    _create_session(model.SerializeToString(), onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC, path)
    graph = onnx.load(path).graph
    with_images = any(np.any(batch.get(HAS_IMAGE, 0)) for batch in batches)
    if not (node_names := _select_nodes(graph, targets, with_contract, with_images)):
        return  # the quantizer would interpret an empty list as all nodes
    feeds = ({tensor.name: batch[tensor.name] for tensor in graph.input} for batch in batches)
    with _suppress_warnings():
        quantize_static(
            path,
            path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            QuantFormat.QDQ,
            op_types_to_quantize=[*_MATMUL_OPS, "Conv", *_IMAGE_OPS],
            nodes_to_quantize=node_names,
            per_channel=True,
            reduce_range=not full_range,
            activation_type=QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": _MATMUL_OPS},
        )
