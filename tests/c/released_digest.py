"""The calls of tests/released/digest_test.cpp, through the C interface. Names are that file's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from binding import OUT

u8, s8, s32, f32 = np.uint8, np.int8, np.int32, np.float32
ROUNDINGS = "ort", "tflite", "tflite_single", "tvm_upward", "tvm_nearest"
NONE, RELU, RELU6 = ("none",), ("relu",), ("relu6",)
QA, QB = (0.05, 100), (0.03, -7)


def channels(scale: Any, zero_point: Any = 0) -> tuple[np.ndarray, np.ndarray]:
    return np.array(scale, f32, ndmin=1), np.array(zero_point, s32, ndmin=1)


class Run:
    def __init__(self, qk: Any, context: Any) -> None:
        self.qk, self.context = qk, context
        self.state = 1
        self.outputs = bytearray()

    def draw(self, bound: int) -> int:
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) % 2**64
        return (self.state >> 33) % (2 * bound + 1) - bound

    def integers(self, count: int, middle: int, bound: int) -> np.ndarray:
        return np.array([middle + self.draw(bound) for _ in range(count)], s32)

    def array(self, kind: Any, *shape: int) -> np.ndarray:
        values = self.integers(math.prod(shape), 0, {s32: 20000, f32: 512}.get(kind, 30000))
        return (values / 64 if kind is f32 else values).astype(kind).reshape(shape)

    def weights(self, count: int) -> np.ndarray:
        return np.array([self.draw(127 if self.draw(20) == 0 else 30) for _ in range(count)], s8)

    def scales(self, count: int, typical: float) -> np.ndarray:
        return f32(typical) * (self.integers(count, 8, 3) / 8).astype(f32)

    def add(self, y: np.ndarray) -> None:
        self.outputs += y.tobytes()
        y.fill(0)

    def call(self, y: np.ndarray, name: str, *arguments: Any) -> None:
        getattr(self.qk, name)(*arguments, self.context)
        self.add(y)

    def hard_swish(self, x_type: str, y_type: str, params: Any) -> Any:
        function = self.qk.address_of("hard_swish")
        return self.qk.lookup_table_fill(x_type, y_type, params, function, None, OUT)


def fnv1a(data: bytes) -> int:
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return state


def binary(run: Run) -> None:
    a = run.array(u8, 2, 5, 7, 37)
    y = np.zeros_like(a)
    given = (1 << 30, 0), (1288490189, 0), (1789569707, -19)
    small = {"y": (1374389535, -6)}
    for other in (a.shape, (37,), (5, 1, 1), ()):
        b = run.array(s8, *other)
        for rounding in ROUNDINGS:
            run.call(y, "qadd", a, b, y, (QA, QB, (0.06, 121), NONE, rounding))
            run.call(y, "qsub", b, a, y, (QB, QA, (0.1, 30), RELU6, rounding))
            run.call(y, "qmul", a, b, y, (QA, QB, (0.15, 120), NONE, rounding))
        run.call(y, "qadd", a, b, y, (QA, QB, QA, NONE, "tflite", given))
        run.call(y, "qmul", a, b, y, (QA, QB, QA, NONE, "tvm_upward", small))


def conversions(run: Run) -> None:
    shape = 3, 9, 35
    reals, codes, sums = run.array(f32, *shape), run.array(u8, *shape), run.array(s32, *shape)
    y, back = np.zeros(shape, s8), np.zeros(shape, f32)
    strided = y.reshape(9, 35, 3).transpose(2, 0, 1)
    for axis in range(-1, 3):
        count = 1 if axis < 0 else shape[axis]
        scales, tiny = run.scales(count, 0.0625), (run.scales(count, 0.0003),)
        q = scales, run.integers(count, 20, 20)
        run.call(back, "dequantize", codes, back, axis, (q,))
        run.call(back, "dequantize", sums, back, axis, (tiny, RELU))
        for rounding in ROUNDINGS:
            run.call(y, "quantize", reals, y, axis, (q, NONE, rounding))
            run.call(y, "quantize", reals, strided, axis, (q, RELU6, rounding))
            run.call(y, "requantize", codes, y, axis, (q, channels(0.125, -90), NONE, rounding))
            run.call(y, "requantize", sums, y, axis, (tiny, q, RELU, rounding))
        given = run.integers(count, 1600000000, 400000000), np.array([-7], s32)
        run.call(y, "requantize", sums, y, axis, {"rounding": "tflite", "multipliers": given})
    chosen = run.qk.quantize_dynamic(reals, y, OUT, run.context)
    run.add(y)
    params = (channels(chosen.scale, chosen.zero_point + 128),)
    run.call(back, "dequantize", codes, back, -1, params)
    for width in (3, 35, 315):
        scales, zeros = np.zeros(945 // width, f32), np.zeros(945 // width, s32)
        x = reals.reshape(-1, width)
        run.call(y, "quantize_dynamic_rows", x, y.reshape(-1, width), scales, zeros)
        run.add(scales)
        run.add(zeros)


def tables_and_softmax(run: Run) -> None:
    x = run.array(u8, 2, 21, 150)
    y = np.zeros(x.shape, s8)
    for rounding in ROUNDINGS:
        table = run.hard_swish("uint8", "int8", (QA, (0.025, -100), NONE, rounding))
        run.call(y, "qlookup", x, table, y)
    for axis in range(3):
        run.call(y, "qsoftmax", x, y, axis, (QA, (1 / 256, -128)))
        run.call(y, "qsoftmax", x.view(s8), y, axis, ((0.004, 3), (0.0003, -100)))


def pools(run: Run) -> None:
    windows = ((3, 3), (2, 2), (), (1, 1, 1, 1)), ((2, 3), (1, 2), (2, 1), (), "same_upper")
    other = 0.04, 91
    for count in (3, 32, 70):
        x, means = run.array(u8, 2, 8, 11, count), np.zeros((2, 1, 1, count), u8)
        for rounding in ROUNDINGS:
            run.call(means, "global_average_pool", x, means, (QA, other, NONE, rounding))
            for first, window in zip((True, False), windows, strict=True):
                params = [window, QA, QA if first else other, NONE, first, first, rounding]
                size = run.qk.pool_output_size(tuple(params), 8, 11, OUT)
                y = np.zeros((2, size.height, size.width, count), u8)
                run.call(y, "max_pool", x, y, tuple(params))
                if rounding.startswith("tflite"):
                    params[2] = QA
                run.call(y, "average_pool", x, y, tuple(params))


def products(run: Run) -> None:
    a, b = run.array(u8, 2, 19, 67), run.array(s8, 67, 41)
    rows, columns, zeros = run.scales(19, 0.05), run.scales(41, 0.03), run.integers(41, 0, 9)
    y, reals, sums = (np.zeros((2, 19, 41), kind) for kind in (s8, f32, s32))
    for rounding in ROUNDINGS:
        params = channels(*QA), (columns, zeros), (2.0, 3), NONE, rounding
        run.call(y, "qmatmul", a, b, y, 1.0, params)
    by_row = channels(rows, 9), channels(*QB), (), RELU
    run.call(reals, "qmatmul", a, b.reshape(41, 67).T, reals, 0.125, by_row)
    run.call(sums, "qmatmul", a, b, sums, 1.0, (channels(*QA), channels(*QB)))


def each_stage(
    run: Run, layer: str, x: np.ndarray, weights: int, shape: tuple[int, ...], scale: float
) -> None:
    count = run.qk.packed_weights_output_channels(weights)
    bias, reals = run.integers(count, 0, 3000), run.scales(count, 0.3)
    residual = run.array(s8, *shape)
    output = scale, 110

    def add(kind: Any, each: np.ndarray, extras: Any = None, **options: Any) -> None:
        y = np.zeros(shape, kind)
        desc = {"type": y.dtype.name, "input": channels(*QA), "output": output, "bias": each}
        stage = run.qk.output_stage_create(weights, desc | options, OUT)
        run.call(y, layer, x, weights, stage, y, extras)

    table = run.hard_swish("uint8", "uint8", (output, (scale, 20)))
    fused = {"table": table, "residual": ((scale, 3), (float(f32(scale) * f32(1.5)), 90), RELU)}
    for rounding in ROUNDINGS:
        add(u8, bias, rounding=rounding)
    for rounding in ("ort", "tflite"):
        add(u8, bias, {"residual": residual}, activation=RELU, rounding=rounding, **fused)
    given = run.integers(count, 1600000000, 400000000), np.array([-8], s32)
    add(s8, bias, rounding="tflite_single", multipliers=given)
    add(s8, reals, gain=np.array([-1.3], f32), shift=reals, slope=reals)
    add(s32, bias)
    add(f32, reals, {"input": channels(0.031, 7)}, activation=RELU)


def dense_layers(run: Run) -> None:
    for rows in (1, 3, 26):
        quantization = run.scales(70, 0.01), run.integers(70, 0, 5 if rows == 3 else 0)
        x, w = run.array(u8, rows, 133), run.weights(70 * 133)
        desc = 70, 133, quantization, "kn" if rows == 1 else "nk"
        each_stage(run, "qdense", x, run.qk.pack_dense(w, "int8", desc, None, OUT), (rows, 70), 0.2)


def convolutions(run: Run) -> None:
    plain = (3, 3), (), (), (1, 1, 1, 1)
    strided = (3, 4), (2, 2), (), (), "same_lower"
    dilated = (5, 2), (), (1, 2), (2, 0, 1, 1)
    descs: list[Any] = [
        (20, 24, plain, 1, "oihw"),
        (35, 24, ((1, 1),), 1, "ohwi"),
        (17, 3, strided, 1, "hwio"),
        (40, 40, plain, 40, "oihw"),
        (24, 12, dilated, 12, "oihw"),
        (16, 16, plain, 4, "oihw"),
        (10, 12, strided, 2, "iohw"),
    ]
    for outputs, inputs, window, groups, layout in descs:
        name = "conv_transpose" if layout == "iohw" else "conv"
        quantization = channels(run.scales(outputs, 0.01), 2 if groups == 12 else 0)
        x = run.array(u8, 1, 7, 9, inputs)
        w = run.weights(outputs * inputs // groups * math.prod(window[0]))
        desc = outputs, inputs, window, quantization, groups, layout
        weights = getattr(run.qk, f"pack_{name}")(w, "int8", desc, None, OUT)
        size = run.qk.conv_output_size(weights, 7, 9, OUT)
        each_stage(run, f"q{name}", x, weights, (1, size.height, size.width, outputs), 0.1)


FAMILIES: list[Callable[[Run], None]] = [
    binary,
    conversions,
    tables_and_softmax,
    pools,
    products,
    dense_layers,
    convolutions,
]
