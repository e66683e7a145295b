from collections import Counter

import numpy as np
import onnx
import onnxruntime

import mabsa_tf
from mabsa_tf.backbones import QuantizationTargets
from mabsa_tf.models import get_bundle
from mabsa_tf.saving.onnx_export import export_onnx, quantize

TARGETS = QuantizationTargets(("block_0",), ("contract",), ("photo_encoder",))


def quantize_single_node(directory, graph, node_name, kernel, batch):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + graph)
    model.graph.node[0].name = node_name
    model.graph.initializer.append(onnx.numpy_helper.from_array(kernel, "kernel"))
    onnx.save(model, directory / "float32.onnx")
    quantize(directory / "float32.onnx", directory / "int8.onnx", [batch], False, True, TARGETS)
    return directory / "int8.onnx"


def count_int8_kernels(path, rank):
    tensors = onnx.load(path).graph.initializer
    return sum(tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == rank for tensor in tensors)


def test_outlier_token_does_not_reduce_precision_of_others(tmp_path):
    random = np.random.default_rng(0)
    kernel, rows = random.normal(size=(64, 8)).astype(np.float32), random.uniform(0, 3, (4, 64)).astype(np.float32)
    rows[0, 0] = 5000
    graph = "g (float[4, 64] x) => (float[4, 8] y) { y = MatMul(x, kernel) }"
    path = quantize_single_node(tmp_path, graph, "block_0_1/contract_1/MatMul", kernel, {"x": rows})
    (product,) = onnxruntime.InferenceSession(path).run(None, {"x": rows})
    assert 1e-3 < np.abs(product - rows @ kernel)[1:].max() < 0.6  # of values near 14


def test_layer_that_no_backbone_lists_is_not_quantized(tmp_path):
    graph, rows = "g (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, kernel) }", np.eye(2, dtype=np.float32)
    assert count_int8_kernels(quantize_single_node(tmp_path, graph, "my_block_0/MatMul", rows, {"x": rows}), 2) == 0


def test_convolution_without_name_scope_is_quantized(tmp_path):
    graph = "g (float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y) { y = Conv(x, kernel) }"
    batch = {"x": np.linspace(0, 1, 18, dtype=np.float32).reshape(1, 2, 3, 3), "has_photo": np.ones(1, np.int32)}
    path = quantize_single_node(tmp_path, graph, "Conv__2350", np.ones((2, 2, 1, 1), np.float32), batch)
    assert count_int8_kernels(path, 4) == 1


def test_bert_is_fused_and_only_its_blocks_are_quantized(make_tiny_config, tmp_path):
    config = make_tiny_config("bert-text", trained_layers=1, text_attention=True)
    bundle = get_bundle(mabsa_tf.build_model(config))
    for weight in bundle.model.weights:  # ONNX Runtime folds a scale of one and a bias of zero away
        weight.assign_add(np.random.default_rng(0).normal(0, 0.01, weight.shape))
    targets = export_onnx(bundle, tmp_path / "float32.onnx")

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "float32.onnx", options)
    op_counts = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    assert op_counts["LayerNormalization"] + op_counts["SkipLayerNormalization"] == 1 + 2 * 2 + 1
    assert op_counts["Erf"] == 0

    batch = {"piece_ids": np.array([[2, 5, 6, 3]], np.int32), "piece_mask": np.ones((1, 4), np.int32)}
    for with_contract, kernels_per_block in ((True, 6), (False, 5)):
        quantize(tmp_path / "float32.onnx", tmp_path / "int8.onnx", [batch], False, with_contract, targets)
        assert count_int8_kernels(tmp_path / "int8.onnx", 2) == 2 * kernels_per_block
