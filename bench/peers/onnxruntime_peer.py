"""ONNX Runtime's channels-last operators, one to a model, with inputs and outputs bound."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper
from problem import Contender, Problem, Quantization, flip_sign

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

    def __init__(self, signed: bool) -> None:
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

    def contender(self, y_shape: list[int]) -> Contender:
        def declare(name: str, array: np.ndarray) -> Any:
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, element, array.shape)

        y_name, y = self.nodes[-1].output[0], aligned(np.zeros(y_shape, self.type))
        inputs = [declare(*feed) for feed in self.feeds.items()]
        graph = helper.make_graph(self.nodes, "layer", inputs, [declare(y_name, y)], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, array in self.feeds.items():
            binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
        binding.bind_output(y_name, "cpu", 0, y.dtype.type, y.shape, y.ctypes.data)
        # The binding does not own the inputs. The lambda's reference to self keeps them alive.
        return Contender(
            partial(session.run_with_iobinding, binding),
            lambda: flip_sign(y) if self.type == np.int8 else y,
        )


def window(p: Problem) -> dict[str, Any]:
    return {"kernel_shape": p.kernel, "strides": p.stride, "pads": p.padding * 2}


def weight_inputs(m: Model, p: Problem, weights: np.ndarray) -> list[str]:
    zero_points = np.full(len(p.bias), 128 if weights.dtype == np.uint8 else 0, weights.dtype)
    return [m.constant(weights), m.constant(p.channel_scales), m.constant(zero_points)]


def convolution(m: Model, p: Problem, weights: np.ndarray) -> Contender:
    x, y_shape = p.x, p.y_shape
    if p.op == "dense":  # The rows become the pixels of one image.
        x, y_shape = x.reshape(1, 1, len(x), -1), [1, 1, len(x), y_shape[-1]]
    inputs = [m.input(x), *m.parameters(p.x_q), *weight_inputs(m, p, weights.transpose(0, 3, 1, 2))]
    inputs += [*m.parameters(p.y_q), m.constant(p.bias)]
    attributes = {"channels_last": 1, "group": p.groups, "dilations": p.dilation, **window(p)}
    m.node("QLinearConv", inputs, domain=CONTRIB, **attributes)
    return m.contender(y_shape)


def gemm(m: Model, p: Problem, weights: np.ndarray) -> Contender:
    x = p.x.reshape(-1, p.x.shape[-1])
    inputs = [m.input(x), *m.parameters(p.x_q), *weight_inputs(m, p, weights[:, 0, 0].T)]
    m.node("QGemm", [*inputs, m.constant(p.bias), *m.parameters(p.y_q)], domain=CONTRIB)
    return m.contender([len(x), len(weights)])


def weighted(p: Problem) -> Iterator[tuple[str, Contender]]:
    builders = {"QLinearConv": convolution} | ({"QGemm": gemm} if p.is_matrix_product else {})
    for name, build in builders.items():
        yield f"{name} u8 x s8", build(Model(signed=False), p, p.weights)
        yield f"{name} u8 x u8", build(Model(signed=False), p, flip_sign(p.weights))
    if p.groups > 1:  # Elsewhere int8 activations take a path many times slower.
        yield "QLinearConv s8 x s8", convolution(Model(signed=True), p, p.weights)


def weightless(m: Model, p: Problem) -> Contender:
    x = m.input(p.x)
    if p.op in ("add", "mul"):
        inputs = [x, *m.parameters(p.x_q), m.input(p.operand), *m.parameters(p.operand_q)]
        m.node(f"QLinear{p.op.title()}", inputs + m.parameters(p.y_q), domain=CONTRIB)
    elif p.op == "global_avg_pool":
        inputs = [x, *m.parameters(p.x_q), *m.parameters(p.y_q)]
        m.node("QLinearGlobalAveragePool", inputs, domain=CONTRIB, channels_last=1)
    elif p.op == "max_pool":
        m.node("NhwcMaxPool", [x], domain=CONTRIB, **window(p))
    else:
        if p.op == "requantize":
            x = m.node("DequantizeLinear", [x, m.constant(p.channel_scales)], axis=3)
        m.node("QuantizeLinear", [x, *m.parameters(p.y_q)])
    return m.contender(p.y_shape)


def configurations(p: Problem) -> dict[str, Contender]:
    if p.weights.size:
        return dict(weighted(p))
    return {"uint8": weightless(Model(signed=False), p), "int8": weightless(Model(signed=True), p)}
