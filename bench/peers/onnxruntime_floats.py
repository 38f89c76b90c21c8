"""ONNX Runtime's float operators, on the operands of float_rows.cpp and float_products.cpp."""

import numpy as np
from onnxruntime_model import CONTRIB, Model, window
from problem import Contender, Problem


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


def float_matmul(p: Problem) -> Contender:
    m = Model(signed=False)
    batch, depth = len(p.x), p.x.shape[-1]
    b = p.operand.reshape(batch, 1, *((-1, depth) if p.transposed else (depth, -1)))
    m.node("FusedMatMul", [m.input(p.x), m.input(b)], domain=CONTRIB, transB=int(p.transposed))
    return m.contender(p, p.y_shape)


def float_conv(p: Problem) -> Contender:
    """It gets NCHW at no charge."""
    m = Model(signed=False)
    weights = p.operand.reshape(*p.kernel, -1, p.y_shape[-1]).transpose(3, 2, 0, 1)
    inputs = [m.input(p.x.transpose(0, 3, 1, 2)), m.constant(weights)]
    m.node("Conv", inputs, group=p.groups, **window(p))
    call, output = m.contender(p, [p.y_shape[axis] for axis in (0, 3, 1, 2)])
    return Contender(call, lambda: output().transpose(0, 2, 3, 1))


def attention(p: Problem, fused: bool) -> Contender:
    m = Model(signed=False, opset=23)
    batch, _, queries, size = p.x.shape
    k, v = map(m.input, p.operand.reshape(2, batch, p.groups, -1, size))
    if fused:
        m.node("Attention", [m.input(p.x), k, v], is_causal=int(p.causal))
        return m.contender(p, p.y_shape)
    # The heads that share keys become one head with more queries.
    q = p.x.reshape(batch, p.groups, -1, size)
    scores = m.node("FusedMatMul", [m.input(q), k], domain=CONTRIB, transB=1, alpha=size**-0.5)
    if p.causal:
        hidden = np.triu(np.full((queries, queries), -np.inf, np.float32), 1)
        scores = m.node("Add", [scores, m.constant(np.tile(hidden, (q.shape[2] // queries, 1)))])
    m.node("MatMul", [m.node("Softmax", [scores]), v])
    return m.contender(p, q.shape)


def float_configurations(p: Problem) -> dict[str, Contender]:
    if not p.plain_floats or p.op_word == "rotate_rows":
        return {}
    if p.op_word == "attention":
        return {"Attention": attention(p, fused=True), "separate": attention(p, fused=False)}
    if p.causal or (p.op_word == "group_norm" and not p.nchw):
        return {}
    build = {"float_matmul": float_matmul, "float_conv": float_conv}.get(p.op_word, float_rows)
    return {"float": build(p)}
