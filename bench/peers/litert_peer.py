"""The current XNNPACK, reached through LiteRT's delegate with models of one int8 operator."""

from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from problem import Contender, Problem, Quantization, flip_sign

VERSION = version("ai-edge-litert")
TYPES = {
    "int8": schema.TensorType.INT8,
    "int32": schema.TensorType.INT32,
    "float32": schema.TensorType.FLOAT32,
}


def table(kind: str, **fields: Any) -> Any:
    result = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        getattr(result, name)  # A misspelt field would otherwise be ignored.
        setattr(result, name, value)
    return result


class Model:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.buffers = [table("Buffer")]
        self.operators: list[Any] = []
        self.codes: list[Any] = []
        self.feeds: dict[int, np.ndarray] = {}

    def tensor(self, shape: Any, dtype: str, **fields: Any) -> int:
        self.tensors.append(table("Tensor", shape=list(shape), type=TYPES[dtype], **fields))
        return len(self.tensors) - 1

    def activation(self, shape: Any, q: Quantization) -> int:
        codes = table("QuantizationParameters", scale=[q.scale], zeroPoint=[q.zero_point - 128])
        return self.tensor(shape, "int8", quantization=codes)

    def input(self, array: np.ndarray, q: Quantization) -> int:
        is_float = array.dtype == np.float32
        index = self.tensor(array.shape, "float32") if is_float else self.activation(array.shape, q)
        self.feeds[index] = array if is_float else flip_sign(array)
        return index

    def constant(self, array: np.ndarray, scales: np.ndarray | None = None, axis: int = 0) -> int:
        self.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        fields = {"buffer": len(self.buffers) - 1}
        if scales is not None:
            zeros = [0] * len(scales)
            fields["quantization"] = table(
                "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        return self.tensor(array.shape, array.dtype.name, **fields)

    def operator(self, op: str, inputs: list[int], y: int, options: str, **fields: Any) -> int:
        code = getattr(schema.BuiltinOperator, op)
        self.codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))
        operator = table("Operator", opcodeIndex=len(self.operators), inputs=inputs, outputs=[y])
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        operator.builtinOptions = table(options, **fields)
        self.operators.append(operator)
        return y

    def contender(self) -> Contender:
        y = self.operators[-1].outputs[0]
        graph = table("SubGraph", tensors=self.tensors, operators=self.operators)
        graph.inputs, graph.outputs = list(self.feeds), [y]
        model = table("Model", version=3, operatorCodes=self.codes, subgraphs=[graph])
        model.buffers = self.buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=1)
        interpreter.allocate_tensors()
        for index, array in self.feeds.items():
            interpreter.set_tensor(index, array)
        return Contender(interpreter.invoke, lambda: flip_sign(interpreter.get_tensor(y)))


def padded_input(m: Model, p: Problem) -> tuple[int, dict[str, int]]:
    """The input and the window's options. The padding is in the input, at no charge, where
    LiteRT's SAME would put it elsewhere."""
    options = {"strideH": p.stride[0], "strideW": p.stride[1], "padding": schema.Padding.SAME}
    if p.stride == [1, 1] and all(size % 2 for size in p.kernel):
        return m.input(p.x, p.x_q), options
    pads = [(0, 0), *((pad, pad) for pad in p.padding), (0, 0)]
    x = np.pad(p.x, pads, constant_values=0 if p.op == "max_pool" else p.x_q.zero_point)
    return m.input(x, p.x_q), options | {"padding": schema.Padding.VALID}


def convolution(p: Problem) -> Contender:
    m = Model()
    x, options = padded_input(m, p)
    options |= {"dilationHFactor": p.dilation[0], "dilationWFactor": p.dilation[1]}
    bias = m.constant(p.bias, p.channel_scales * np.float32(p.x_q.scale))
    y = m.activation(p.y_shape, p.y_q)
    if p.groups > 1 and p.groups == p.x.shape[-1]:
        weights = m.constant(p.weights.transpose(3, 1, 2, 0), p.channel_scales, axis=3)
        options["depthMultiplier"] = len(p.bias) // p.groups
        m.operator("DEPTHWISE_CONV_2D", [x, weights, bias], y, "DepthwiseConv2DOptions", **options)
    else:
        weights = m.constant(p.weights, p.channel_scales)
        m.operator("CONV_2D", [x, weights, bias], y, "Conv2DOptions", **options)
    return m.contender()


def fully_connected(p: Problem) -> Contender:
    m = Model()
    x = p.x.reshape(-1, p.x.shape[-1])
    inputs = [m.input(x, p.x_q), m.constant(p.weights[:, 0, 0], p.channel_scales)]
    inputs.append(m.constant(p.bias, p.channel_scales * np.float32(p.x_q.scale)))
    y = m.activation([len(x), len(p.bias)], p.y_q)
    m.operator("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions")
    return m.contender()


def weightless(p: Problem) -> Contender:
    m = Model()
    y = m.activation(p.y_shape, p.y_q)
    if p.op in ("add", "mul"):
        inputs = [m.input(p.x, p.x_q), m.input(p.operand, p.operand_q)]
        m.operator(p.op.upper(), inputs, y, f"{p.op.title()}Options")
    elif p.op == "quantize":
        m.operator("QUANTIZE", [m.input(p.x, p.x_q)], y, "QuantizeOptions")
    elif p.op == "global_avg_pool":
        inputs = [m.input(p.x, p.x_q), m.constant(np.array([1, 2], np.int32))]
        m.operator("MEAN", inputs, y, "ReducerOptions", keepDims=True)
    else:
        x, options = padded_input(m, p)
        options |= {"filterHeight": p.kernel[0], "filterWidth": p.kernel[1]}
        m.operator("MAX_POOL_2D", [x], y, "Pool2DOptions", **options)
    return m.contender()


def configurations(p: Problem) -> dict[str, Contender]:
    if p.is_matrix_product:
        return {"convolution": convolution(p), "fully connected": fully_connected(p)}
    if p.weights.size:
        return {"convolution": convolution(p)}
    return {} if p.op == "requantize" else {"int8": weightless(p)}
