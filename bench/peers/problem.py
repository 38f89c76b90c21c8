"""The Python side of problem.hpp and contender.hpp."""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Quantization(NamedTuple):
    scale: float
    zero_point: int


UNIT = Quantization(1.0, 0)
FLAT_OPERANDS = ("float_matmul", "float_conv", "attention", "block_dense")


def nothing() -> np.ndarray:
    return np.empty(0)


@dataclass
class Problem:
    op: str
    x: np.ndarray  # NHWC, unless `nchw`.
    y_shape: Sequence[int]
    operand: np.ndarray
    weights: np.ndarray = field(default_factory=nothing)  # OHWI, or matmul's b as it is stored.
    bias: np.ndarray = field(default_factory=nothing)
    channel_scales: np.ndarray = field(default_factory=nothing)
    groups: int = 1
    kernel: Sequence[int] = (1, 1)
    stride: Sequence[int] = (1, 1)
    dilation: Sequence[int] = (1, 1)
    padding: Sequence[int] = (0, 0)  # Above and below, left and right.
    x_q: Quantization = UNIT
    operand_q: Quantization = UNIT
    y_q: Quantization = UNIT
    step_q: Quantization = UNIT
    step: str = "none"
    slope: float = 1.0
    float_output: bool = False
    transposed: bool = False
    nchw: bool = False
    weight_zero_point: int = 0
    copies: int = 1
    format: str = ""  # Of block_dense's weights, which stay bytes.
    keep_floats: bool = False
    op_word: str = ""  # From here on, for the op "floats".
    skip: bool = False
    masked: bool = False
    interleaved: bool = False
    causal: bool = False
    plain_floats: bool = False  # Floats in and out, and no cache.

    @property
    def is_matrix_product(self) -> bool:
        return self.op in ("dense", "conv") and {self.groups, *self.kernel, *self.stride} == {1}


class Contender(NamedTuple):
    call: Callable[[], object]
    output: Callable[[], np.ndarray]  # uint8 codes, or floats


def in_turn(calls: list[Callable[[], object]]) -> Callable[[], object]:
    """Each call runs the next copy of a model. The first runs first."""
    turns = itertools.cycle(calls)
    return calls[0] if len(calls) == 1 else lambda: next(turns)()


def parse_problem(description: str, tensors: list[bytes]) -> Problem:
    fields = json.loads(description)
    for key in ("x_q", "operand_q", "y_q", "step_q"):
        fields[key] = Quantization(*fields[key])
    x_types = {"requantize": "int32", "quantize": "float32", "quantize_rows": "float32"}
    types = (x_types.get(fields["op"], "uint8"), "uint8", "int8", "int32", "float32")
    if fields["op"] in ("floats", "block_dense"):
        types = ("float32", "float32", *types[2:])
    x, operand, weights, bias, scales = map(np.frombuffer, tensors, types)
    batch, height, width, channels = fields.pop("x_shape")
    p = Problem(**fields, x=x, operand=operand, weights=weights, bias=bias, channel_scales=scales)
    if p.op == "floats" and not p.plain_floats:
        return p
    p.x = x.reshape((batch, channels, height, width) if p.nchw else (batch, height, width, -1))
    if p.op_word in FLAT_OPERANDS:
        return p
    p.operand = operand.reshape(p.y_shape if operand.size > channels else (1, 1, 1, operand.size))
    if p.op == "matmul":
        p.weights = weights.reshape(batch, 1, *((-1, channels) if p.transposed else (channels, -1)))
    elif weights.size:
        p.weights = weights.reshape(bias.size, *p.kernel, -1)
    return p


def smallest_problem() -> Problem:
    """An addition of one element: its time is the cost of a call."""
    one = np.ones((1, 1, 1, 1), np.uint8)
    return Problem("add", one, one.shape, one)


def flip_sign(codes: np.ndarray) -> np.ndarray:
    """Turns uint8 codes into the int8 codes 128 lower, and back."""
    return (codes.view(np.uint8) ^ 0x80).view(np.int8 if codes.dtype == np.uint8 else np.uint8)
