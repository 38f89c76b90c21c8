"""LiteRT's reference kernels, on models of one operator."""

from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import Case, Operand

NAME = f"LiteRT {version('ai-edge-litert')}"
ROUNDING = "tflite"
OPERATORS = {
    "conv": ("CONV_2D", "Conv2DOptions"),
    "depthwise": ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"),
    "transposed": ("TRANSPOSE_CONV", "TransposeConvOptions"),
    "dense": ("FULLY_CONNECTED", "FullyConnectedOptions"),
    "matmul": ("BATCH_MATMUL", "BatchMatMulOptions"),
    "add": ("ADD", "AddOptions"),
    "sub": ("SUB", "SubOptions"),
    "mul": ("MUL", "MulOptions"),
    "quantize": ("QUANTIZE", "QuantizeOptions"),
    "requantize": ("QUANTIZE", "QuantizeOptions"),
    "average": ("AVERAGE_POOL_2D", "Pool2DOptions"),
    "mean": ("MEAN", "ReducerOptions"),
}
CHECKS = [(op, t) for op in OPERATORS for t in ("int8", "uint8") if (op, t) != ("matmul", "uint8")]


def table(kind: str, **fields: Any) -> Any:
    return getattr(schema, f"{kind}T")(**fields)


class Tensors:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.buffers = [table("Buffer")]

    def add(self, operand: Operand, constant: bool = False, axis: int = 0) -> int:
        values, scales = operand.values, operand.scales
        tensor = table("Tensor", shape=list(values.shape))
        tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
        if values.dtype != np.float32:
            zeros = [operand.zero_point] * len(scales)
            tensor.quantization = table(
                "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        if constant:
            tensor.buffer = len(self.buffers)
            self.buffers.append(table("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def integers(self, values: Any) -> int:
        return self.add(Operand(np.array(values, np.int32), np.ones(1, np.float32)), True)


def add_inputs(case: Case, tensors: Tensors) -> list[int]:
    x = tensors.add(case.x)
    if case.op == "mean":
        return [x, tensors.integers([1, 2])]
    if case.b is None:
        return [x]
    if case.bias is None:
        return [x, tensors.add(case.b, True)]
    values = case.b.values[:, 0, 0] if case.op == "dense" else case.b.values
    axis = 3 if case.op == "depthwise" else 0
    weights = tensors.add(
        Operand(values.swapaxes(0, axis), case.b.scales, case.b.zero_point), True, axis
    )
    bias = tensors.add(Operand(case.bias, case.b.scales * case.x.scales), True)
    if case.op == "transposed":
        return [tensors.integers(case.y.values.shape), weights, x, bias]
    return [x, weights, bias]


def run(case: Case, random: np.random.Generator) -> None:
    code_name, options_name = OPERATORS[case.op]
    options = table(options_name)
    if case.op == "average":
        case.y.scales, case.y.zero_point = case.x.scales, case.x.zero_point
    if hasattr(options, "fusedActivationFunction"):
        case.activation = str(random.choice(["none"] * 4 + ["relu", "relu6"]))
    settings = {
        "fusedActivationFunction": getattr(schema.ActivationFunctionType, case.activation.upper()),
        "padding": schema.Padding.SAME if case.padding else schema.Padding.VALID,
        "depthMultiplier": 1,
        "keepDims": True,
    }
    settings |= dict.fromkeys(["strideH", "strideW"], case.stride)
    settings |= dict.fromkeys(["filterHeight", "filterWidth"], case.kernel)
    vars(options).update({key: value for key, value in settings.items() if hasattr(options, key)})

    tensors = Tensors()
    inputs, y = add_inputs(case, tensors), tensors.add(case.y)
    operator = table("Operator", inputs=inputs, outputs=[y], builtinOptions=options)
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
    graph = table(
        "SubGraph", tensors=tensors.tensors, operators=[operator], inputs=[0], outputs=[y]
    )
    code = getattr(schema.BuiltinOperator, code_name)
    codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)]
    model = table(
        "Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=tensors.buffers
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, case.x.values)
    interpreter.invoke()
    case.y.values = interpreter.get_tensor(y)
