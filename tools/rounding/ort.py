"""ONNX Runtime, on models of one operator.

Inputs and weights have the same type. It is uint8 times int8 that saturates without VNNI.
"""

from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from .case import Case, Operand

NAME = f"ONNX Runtime {onnxruntime.__version__}"
ROUNDING = "ort"
OPERATORS = {
    "conv": "QLinearConv",
    "depthwise": "QLinearConv",
    "dense": "com.microsoft.QGemm",
    "matmul": "QLinearMatMul",
    "add": "com.microsoft.QLinearAdd",
    "mul": "com.microsoft.QLinearMul",
    "quantize": "QuantizeLinear",
    "average": "com.microsoft.QLinearAveragePool",
    "mean": "com.microsoft.QLinearGlobalAveragePool",
}
CHECKS = [(op, dtype) for op in OPERATORS for dtype in ("int8", "uint8")]


def parameters(operand: Operand) -> list[np.ndarray]:
    scales = operand.scales.squeeze()
    return [scales, np.full(scales.shape, operand.zero_point, operand.values.dtype)]


def channels_first(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(values, 3, 1)) if values.ndim == 4 else values


def constants_of(case: Case) -> list[np.ndarray]:
    x, y = parameters(case.x), parameters(case.y)
    if case.b is None:
        return y if case.op == "quantize" else x + y
    bias = [] if case.bias is None else [case.bias]
    if case.op == "dense":
        return [*x, case.b.values[:, 0, 0].T, *parameters(case.b), *bias, *y]
    return [*x, channels_first(case.b.values), *parameters(case.b), *y, *bias]


def run(case: Case, _random: np.random.Generator) -> None:
    attributes: dict[str, Any] = {}
    if case.kernel > 1:
        attributes = {"kernel_shape": [case.kernel] * 2, "pads": [case.padding] * 4}
    if case.groups > 1:
        attributes["group"] = case.groups
    constants = [numpy_helper.from_array(c, f"c{i}") for i, c in enumerate(constants_of(case))]
    domain, _, op = OPERATORS[case.op].rpartition(".")
    node = helper.make_node(
        op, ["x", *(c.name for c in constants)], ["y"], domain=domain, **attributes
    )
    x, y = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(end.values.dtype), None)
        for name, end in (("x", case.x), ("y", case.y))
    )
    model = helper.make_model(
        helper.make_graph([node], "case", [x], [y], constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    result = session.run(None, {"x": channels_first(case.x.values)})[0]
    case.y.values = np.moveaxis(result, 1, 3) if result.ndim == 4 else result
