"""The current XNNPACK, reached through LiteRT's delegate with models of an operator or two."""

from importlib.metadata import version
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from problem import Contender, Problem, Quantization, flip_sign, in_turn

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
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = table(options, **fields)
        self.operators.append(operator)
        return y

    def contender(self, p: Problem) -> Contender:
        y = self.operators[-1].outputs[0]
        graph = table("SubGraph", tensors=self.tensors, operators=self.operators)
        graph.inputs, graph.outputs = list(self.feeds), [y]
        model = table("Model", version=3, operatorCodes=self.codes, subgraphs=[graph])
        model.buffers = self.buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        stored = bytes(builder.Output())
        copies = [Interpreter(model_content=stored, num_threads=1) for _ in range(p.copies)]
        for interpreter in copies:
            interpreter.allocate_tensors()
            for index, array in self.feeds.items():
                interpreter.set_tensor(index, array)
        recode = np.asarray if p.float_output else flip_sign
        call = in_turn([interpreter.invoke for interpreter in copies])
        return Contender(call, lambda: recode(copies[0].get_tensor(y)))


def with_step(m: Model, p: Problem, y: int) -> Contender:
    shape = m.tensors[y].shape
    if p.step == "residual":
        inputs = [y, m.input(p.operand.reshape(shape), p.operand_q)]
        m.operator("ADD", inputs, m.activation(shape, p.step_q), "AddOptions")
    elif p.step == "table":
        m.operator("LOGISTIC", [y], m.activation(shape, p.step_q), "")
    elif p.step == "slope":
        result = m.activation(shape, p.step_q)
        m.operator("LEAKY_RELU", [y], result, "LeakyReluOptions", alpha=p.slope)
    return m.contender(p)


def padded_input(m: Model, p: Problem) -> tuple[int, dict[str, int]]:
    """The input and the window's options. The padding is in the input, at no charge, where
    LiteRT's SAME would put it elsewhere."""
    options = {"strideH": p.stride[0], "strideW": p.stride[1], "padding": schema.Padding.SAME}
    if set(p.stride) == {1} and all(size % 2 for size in p.kernel):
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
    return with_step(m, p, y)


def fully_connected(p: Problem) -> Contender:
    m = Model()
    x = p.x.reshape(-1, p.x.shape[-1])
    inputs = [m.input(x, p.x_q), m.constant(p.weights[:, 0, 0], p.channel_scales)]
    inputs.append(m.constant(p.bias, p.channel_scales * np.float32(p.x_q.scale)))
    y = m.activation([len(x), len(p.bias)], p.y_q)
    m.operator("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions")
    return with_step(m, p, y)


def weightless(p: Problem) -> Contender:
    m = Model()
    y = m.tensor(p.y_shape, "float32") if p.float_output else m.activation(p.y_shape, p.y_q)

    def transpose(x: int, result: int, order: list[int]) -> int:
        inputs = [x, m.constant(np.array(order, np.int32))]
        return m.operator("TRANSPOSE", inputs, result, "TransposeOptions")

    if p.op in ("add", "mul"):
        inputs = [m.input(p.x, p.x_q), m.input(p.operand, p.operand_q)]
        m.operator(p.op.upper(), inputs, y, f"{p.op.title()}Options")
    elif p.op == "matmul":
        b = m.input(flip_sign(p.weights), Quantization(float(p.channel_scales[0]), 128))
        inputs = [m.input(p.x, p.x_q), b]
        m.operator("BATCH_MATMUL", inputs, y, "BatchMatMulOptions", adjY=p.transposed)
    elif p.op == "quantize":
        codes = m.activation(p.x.shape, p.y_q) if p.nchw else y
        m.operator("QUANTIZE", [m.input(p.x, p.x_q)], codes, "QuantizeOptions")
        if p.nchw:
            transpose(codes, y, [0, 2, 3, 1])
    elif p.op == "dequantize":
        x = m.input(p.x, Quantization(float(p.channel_scales[0]), p.x_q.zero_point))
        m.operator("DEQUANTIZE", [x], y, "DequantizeOptions")
    elif p.op == "softmax":  # It has this along the last axis only.
        x = m.input(p.x, p.x_q)
        if p.nchw:
            x = transpose(x, m.activation(p.y_shape, p.x_q), [0, 2, 3, 1])
        m.operator("SOFTMAX", [x], y, "SoftmaxOptions", beta=1.0)
        if p.nchw:
            transpose(y, m.activation(p.x.shape, p.y_q), [0, 3, 1, 2])
    elif p.op == "global_avg_pool":
        inputs = [m.input(p.x, p.x_q), m.constant(np.array([1, 2], np.int32))]
        m.operator("MEAN", inputs, y, "ReducerOptions", keepDims=True)
    else:
        x, options = padded_input(m, p)
        options |= {"filterHeight": p.kernel[0], "filterWidth": p.kernel[1]}
        op = "MAX_POOL_2D" if p.op == "max_pool" else "AVERAGE_POOL_2D"
        m.operator(op, [x], y, "Pool2DOptions", **options)
    return m.contender(p)


def configurations(p: Problem) -> dict[str, Contender]:
    """Its layers have symmetric weights and 8-bit output, and its transposed one no groups."""
    if p.op in ("dense", "conv"):
        if p.weight_zero_point or p.float_output:
            return {}
        builders = {"convolution": convolution}
        builders |= {"fully connected": fully_connected} if p.is_matrix_product else {}
        return {name: build(p) for name, build in builders.items()}
    lacking = p.op in ("quantize_rows", "conv_transpose") or p.channel_scales.size > 1
    return {} if lacking else {"int8": weightless(p)}
