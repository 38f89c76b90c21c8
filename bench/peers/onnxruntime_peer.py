"""ONNX Runtime's channels-last operators, one or two to a model."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime as ort
from nbits import nbits_model
from onnxruntime_floats import float_configurations
from onnxruntime_model import CONTRIB, Model, window
from problem import Contender, Problem, flip_sign

VERSION = ort.__version__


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


def configurations(p: Problem) -> dict[str, Contender]:
    if p.op == "floats":
        return float_configurations(p)
    if p.op == "block_dense":
        m = nbits_model(p)
        return {"MatMulNBits": m.contender(p, [1, len(p.x), p.y_shape[-1]])} if m else {}
    if p.op == "quantize_rows":
        return {}
    if p.op == "conv_transpose":
        return {"float ConvTranspose": transposed_convolution(p)}
    if p.op == "matmul":
        return {"u8 x s8": matmul(p, p.weights), "u8 x u8": matmul(p, flip_sign(p.weights))}
    if p.weights.size:
        return dict(weighted(p))
    return {"uint8": weightless(Model(signed=False), p), "int8": weightless(Model(signed=True), p)}
