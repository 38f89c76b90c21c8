"""What a quantized model means, according to ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

INTEGER_PRODUCTS = {"MatMulInteger", "ConvInteger"}
FLOAT_PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
DATA_MOVEMENT = {"Identity", "Flatten", "Reshape", "Transpose"}


def with_uint8_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same model with the integer products' weights and zero points 128 higher. Without
    VNNI, ONNX Runtime's uint8 x int8 sums saturate, while its uint8 x uint8 ones are exact."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    products = [node for node in copy.graph.node if node.op_type in INTEGER_PRODUCTS]
    names = {name for node in products for name in (node.input[1], node.input[3])}
    for tensor in copy.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            codes = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(codes.astype(np.uint8), tensor.name))
    del copy.graph.value_info[:]
    return copy


def literal_session(model: onnx.ModelProto) -> ort.InferenceSession:
    """Runs every node as written."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    exact = with_uint8_weights(model).SerializeToString()
    return ort.InferenceSession(exact, options, ["CPUExecutionProvider"])


def fused_session(model: onnx.ModelProto) -> ort.InferenceSession:
    """Runs on ONNX Runtime's integer kernels, with sums that do not saturate."""
    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    exact = with_uint8_weights(model).SerializeToString()
    return ort.InferenceSession(exact, options, ["CPUExecutionProvider"])


def count_quantized_products(model: onnx.ModelProto) -> int:
    """Convolutions and matrix products whose two operands are both quantized."""
    quantized: set[str] = set()
    count = 0
    for node in model.graph.node:
        moves_codes = node.op_type in DATA_MOVEMENT and node.input[0] in quantized
        if node.op_type == "DequantizeLinear" or moves_codes:
            quantized.add(node.output[0])
        takes_codes = node.op_type in FLOAT_PRODUCTS and quantized.issuperset(node.input[:2])
        count += takes_codes or node.op_type in INTEGER_PRODUCTS
    return count
