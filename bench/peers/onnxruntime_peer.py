"""ONNX Runtime's channels-last operators, one or two to a model, with inputs and outputs bound."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper
from problem import Contender, Problem, Quantization, flip_sign, in_turn

VERSION = ort.__version__
CONTRIB = "com.microsoft"


def aligned(array: np.ndarray) -> np.ndarray:
    storage = np.empty(array.nbytes + 64, np.uint8)
    start = -storage.ctypes.data % 64
    copy = storage[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Model:
    """A chain of nodes whose 8-bit activations are all int8 or all uint8."""

    def __init__(self, signed: bool, opset: int = 17) -> None:
        self.opset = opset
        self.type = np.dtype(np.int8 if signed else np.uint8)
        self.feeds: dict[str, np.ndarray] = {}
        self.constants: list[Any] = []
        self.nodes: list[Any] = []

    def input(self, array: np.ndarray) -> str:
        name = f"input_{len(self.feeds)}"
        recode = array.dtype == np.uint8 and self.type == np.int8
        self.feeds[name] = aligned(flip_sign(array) if recode else array)
        return name

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def parameters(self, q: Quantization) -> list[str]:
        zero_point = self.type.type(q.zero_point + np.iinfo(self.type).min)
        return [self.constant(np.float32(q.scale)), self.constant(zero_point)]

    def node(self, op: str, inputs: list[str], **attributes: Any) -> str:
        name = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def contender(self, p: Problem, y_shape: Sequence[int]) -> Contender:
        def declare(name: str, array: np.ndarray) -> Any:
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, element, array.shape)

        y_name = self.nodes[-1].output[0]
        y = aligned(np.zeros(y_shape, np.float32 if p.float_output else self.type))
        inputs = [declare(*feed) for feed in self.feeds.items()]
        graph = helper.make_graph(self.nodes, "layer", inputs, [declare(y_name, y)], self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        stored = model.SerializeToString()
        calls: list[Any] = []
        for _ in range(p.copies):
            session = ort.InferenceSession(stored, options, ["CPUExecutionProvider"])
            binding = session.io_binding()
            for name, array in self.feeds.items():
                binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
            binding.bind_output(y_name, "cpu", 0, y.dtype.type, y.shape, y.ctypes.data)
            calls.append(partial(session.run_with_iobinding, binding))
        # The binding does not own the inputs. The lambda's reference to self keeps them alive.
        return Contender(
            in_turn(calls),
            lambda: flip_sign(y) if self.type == np.int8 and not p.float_output else y,
        )


def window(p: Problem) -> dict[str, Any]:
    return {"kernel_shape": p.kernel, "strides": p.stride, "pads": [*p.padding, *p.padding]}


def weight_inputs(m: Model, p: Problem, weights: np.ndarray) -> list[str]:
    zero_point = p.weight_zero_point + (128 if weights.dtype == np.uint8 else 0)
    zero_points = np.full(len(p.bias), zero_point, weights.dtype)
    return [m.constant(weights), m.constant(p.channel_scales), m.constant(zero_points)]


def with_step(m: Model, p: Problem, y: str, y_shape: Sequence[int]) -> Contender:
    """It fuses none of the steps into a quantized layer."""
    if p.step != "none":
        inputs = [y, *m.parameters(p.y_q)]
        if p.step == "residual":
            inputs += [m.input(p.operand.reshape(y_shape)), *m.parameters(p.operand_q)]
        op = {"residual": "Add", "table": "Sigmoid", "slope": "LeakyRelu"}[p.step]
        attributes = {"alpha": p.slope} if p.step == "slope" else {}
        m.node(f"QLinear{op}", inputs + m.parameters(p.step_q), domain=CONTRIB, **attributes)
    return m.contender(p, y_shape)


def convolution(m: Model, p: Problem, weights: np.ndarray) -> Contender:
    x, y_shape = p.x, p.y_shape
    if p.op == "dense":  # The rows become the pixels of one image.
        x, y_shape = x.reshape(1, 1, len(x), -1), [1, 1, len(x), y_shape[-1]]
    inputs = [m.input(x), *m.parameters(p.x_q), *weight_inputs(m, p, weights.transpose(0, 3, 1, 2))]
    inputs += [*m.parameters(p.y_q), m.constant(p.bias)]
    attributes = {"channels_last": 1, "group": p.groups, "dilations": p.dilation, **window(p)}
    return with_step(m, p, m.node("QLinearConv", inputs, domain=CONTRIB, **attributes), y_shape)


def gemm(m: Model, p: Problem, weights: np.ndarray) -> Contender:
    x = p.x.reshape(-1, p.x.shape[-1])
    inputs = [m.input(x), *m.parameters(p.x_q), *weight_inputs(m, p, weights[:, 0, 0].T)]
    inputs += [m.constant(p.bias), *([] if p.float_output else m.parameters(p.y_q))]
    return with_step(m, p, m.node("QGemm", inputs, domain=CONTRIB), [len(x), len(weights)])


def weighted(p: Problem) -> Iterator[tuple[str, Contender]]:
    builders = {} if p.float_output else {"QLinearConv": convolution}
    builders |= {"QGemm": gemm} if p.is_matrix_product else {}
    for name, build in builders.items():
        yield f"{name} u8 x s8", build(Model(signed=False), p, p.weights)
        yield f"{name} u8 x u8", build(Model(signed=False), p, flip_sign(p.weights))
    if p.groups > 1:  # Elsewhere int8 activations take a path many times slower.
        yield "QLinearConv s8 x s8", convolution(Model(signed=True), p, p.weights)


def transposed_convolution(p: Problem) -> Contender:
    """It has this only in float and NCHW, which it gets at no charge."""
    m = Model(signed=False)
    x = m.node("DequantizeLinear", [m.input(p.x.transpose(0, 3, 1, 2)), *m.parameters(p.x_q)])
    real = p.weights * p.channel_scales[:, None, None, None]
    grouped = real.reshape(p.groups, -1, *real.shape[1:]).transpose(0, 4, 1, 2, 3)
    weights = m.constant(grouped.reshape(p.x.shape[-1], -1, *p.kernel))
    bias = m.constant((p.bias * p.channel_scales * p.x_q.scale).astype(np.float32))
    y = m.node("ConvTranspose", [x, weights, bias], group=p.groups, **window(p))
    m.node("QuantizeLinear", [y, *m.parameters(p.y_q)])
    call, output = m.contender(p, [p.y_shape[axis] for axis in (0, 3, 1, 2)])
    return Contender(call, lambda: output().transpose(0, 2, 3, 1))


def matmul(p: Problem, b: np.ndarray) -> Contender:
    m = Model(signed=False)
    a, operand = m.input(p.x), m.input(b)
    if p.transposed:
        operand = m.node("Transpose", [operand], perm=[0, 1, 3, 2])
    zero_point = b.dtype.type(128 if b.dtype == np.uint8 else 0)
    inputs = [a, *m.parameters(p.x_q), operand, *map(m.constant, (p.channel_scales[0], zero_point))]
    m.node("QLinearMatMul", inputs + m.parameters(p.y_q))
    return m.contender(p, p.y_shape)


def weightless(m: Model, p: Problem) -> Contender:
    x = m.input(p.x)
    unary = [x, *m.parameters(p.x_q), *m.parameters(p.y_q)]
    if p.op in ("add", "mul"):
        inputs = [*unary[:3], m.input(p.operand), *m.parameters(p.operand_q), *unary[3:]]
        m.node(f"QLinear{p.op.title()}", inputs, domain=CONTRIB)
    elif p.op == "global_avg_pool":
        m.node("QLinearGlobalAveragePool", unary, domain=CONTRIB, channels_last=1)
    elif p.op == "avg_pool":
        m.node("QLinearAveragePool", unary, domain=CONTRIB, channels_last=1, **window(p))
    elif p.op == "max_pool":
        m.node("NhwcMaxPool", [x], domain=CONTRIB, **window(p))
    elif p.op == "softmax":
        m.node("QLinearSoftmax", unary, domain=CONTRIB, axis=1 if p.nchw else 3, opset=13)
        return m.contender(p, p.x.shape)
    elif p.op == "dequantize":
        scales = p.channel_scales.squeeze()
        zero_points = np.full(scales.shape, p.x_q.zero_point + np.iinfo(m.type).min, m.type)
        m.node("DequantizeLinear", [x, m.constant(scales), m.constant(zero_points)], axis=0)
    else:
        if p.op == "requantize":
            x = m.node("DequantizeLinear", [x, m.constant(p.channel_scales)], axis=3)
        y = m.node("QuantizeLinear", [x, *unary[3:]])
        if p.nchw:
            m.node("Transpose", [y], perm=[0, 2, 3, 1])
    return m.contender(p, p.y_shape)


def float_step(m: Model, p: Problem, x: str) -> None:
    if p.step in ("gelu", "gelu_tanh"):
        m.node("Gelu", [x], approximate="none" if p.step == "gelu" else "tanh")
    elif p.step in ("silu", "swiglu"):
        x = m.node("QuickGelu", [x], domain=CONTRIB, alpha=1.0)
    elif p.step != "float_add":
        m.node(p.step.title(), [x])
    if p.step in ("swiglu", "float_add"):
        m.node("Mul" if p.step == "swiglu" else "Add", [x, m.input(p.operand)])


def float_rows(p: Problem) -> Contender:
    """The operands are those that float_rows.cpp takes."""
    m = Model(signed=False, opset=23)
    x, numbers = m.input(p.x), p.operand.ravel()
    tokens, channels = p.y_shape[2:]
    if p.op_word == "float_step":
        float_step(m, p, x)
    elif p.op_word == "masked_softmax":
        m.node("Softmax", [m.node("Add", [x, m.input(numbers[:channels])]) if p.masked else x])
    elif p.op_word == "rotary":
        tables = numbers[: tokens * channels].reshape(2, tokens, -1)
        positions = np.tile(np.arange(tokens), (len(p.x), 1))
        constants = map(m.constant, (*tables, positions))
        m.node("RotaryEmbedding", [x, *constants], interleaved=int(p.interleaved))
    else:
        x = m.node("Add", [x, m.input(p.operand)]) if p.skip else x
        gain = m.constant(p.channel_scales)
        if p.op_word == "rms_norm":
            m.node("RMSNormalization", [x, gain])
        elif p.op_word == "layer_norm":
            m.node("LayerNormalization", [x, gain, m.constant(numbers[:channels])])
        elif p.groups == channels:
            m.node("InstanceNormalization", [x, gain, m.constant(numbers[:channels])])
        else:
            inputs = [x, gain, m.constant(numbers[:channels])]
            m.node("GroupNormalization", inputs, num_groups=p.groups)
    return m.contender(p, p.x.shape)


def configurations(p: Problem) -> dict[str, Contender]:
    if p.op == "floats":
        has_it = p.plain_floats and (p.nchw or p.op_word != "group_norm")
        return {"float": float_rows(p)} if has_it else {}
    if p.op == "quantize_rows":
        return {}
    if p.op == "conv_transpose":
        return {"float ConvTranspose": transposed_convolution(p)}
    if p.op == "matmul":
        return {"u8 x s8": matmul(p, p.weights), "u8 x u8": matmul(p, flip_sign(p.weights))}
    if p.weights.size:
        return dict(weighted(p))
    return {"uint8": weightless(Model(signed=False), p), "int8": weightless(Model(signed=True), p)}
