"""The Python side of problem.hpp and contender.hpp."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Quantization(NamedTuple):
    scale: float
    zero_point: int


@dataclass
class Problem:
    op: str
    groups: int
    y_shape: list[int]
    kernel: list[int]
    stride: list[int]
    dilation: list[int]
    padding: list[int]  # Above and below, left and right.
    x_q: Quantization
    operand_q: Quantization
    y_q: Quantization
    x: np.ndarray  # NHWC
    operand: np.ndarray
    weights: np.ndarray  # OHWI
    bias: np.ndarray
    channel_scales: np.ndarray

    @property
    def is_matrix_product(self) -> bool:
        return self.weights.size > 0 and self.groups == 1 and self.kernel == self.stride == [1, 1]


class Contender(NamedTuple):
    call: Callable[[], object]
    output: Callable[[], np.ndarray]  # uint8 codes


def parse_problem(description: str, tensors: list[bytes]) -> Problem:
    fields = json.loads(description)
    for key in ("x_q", "operand_q", "y_q"):
        fields[key] = Quantization(*fields[key])
    x_type = {"requantize": "int32", "quantize": "float32"}.get(fields["op"], "uint8")
    types = (x_type, "uint8", "int8", "int32", "float32")
    x, operand, weights, bias, scales = map(np.frombuffer, tensors, types)
    x = x.reshape(fields.pop("x_shape"))
    operand = operand.reshape(x.shape if operand.size == x.size else (1, 1, 1, operand.size))
    if weights.size:
        weights = weights.reshape(bias.size, *fields["kernel"], -1)
    return Problem(
        **fields, x=x, operand=operand, weights=weights, bias=bias, channel_scales=scales
    )


def smallest_problem() -> Problem:
    """An addition of one element: its time is the cost of a call."""
    one, q, none = np.ones((1, 1, 1, 1), np.uint8), Quantization(1.0, 0), np.empty(0)
    unit = [1, 1]
    return Problem("add", 1, [1] * 4, unit, unit, unit, [0, 0], q, q, q, one, one, none, none, none)


def flip_sign(codes: np.ndarray) -> np.ndarray:
    """Turns uint8 codes into the int8 codes 128 lower, and back."""
    return (codes.view(np.uint8) ^ 0x80).view(np.int8 if codes.dtype == np.uint8 else np.uint8)
