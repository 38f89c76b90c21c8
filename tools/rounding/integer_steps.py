"""Whole operators around a framework's fixed-point multiplication. The rest of them is exact."""

import math
from collections.abc import Callable

import numpy as np

from .case import Case, Operand

# Takes int32 values, and a multiplier and a shift for all of them or for each of the last axis.
Multiply = Callable[[np.ndarray, list[tuple[int, int]]], np.ndarray]


def fixed_point(ratio: float) -> tuple[int, int]:
    fraction, shift = math.frexp(ratio)
    return min(round(fraction * 2**31), 2**31 - 1), shift


def steps_of(operand: Operand) -> np.ndarray:
    return operand.values.astype(np.int32) - np.int32(operand.zero_point)


def add(case: Case, multiply: Multiply, finer_bits: int) -> np.ndarray:
    scales = case.x.scale, case.second.scale
    common = 2 * max(scales) if finer_bits else case.y.scale
    ratios = scales[0] / common, scales[1] / common, common / 2**finer_bits / case.y.scale
    case.multipliers = [fixed_point(ratio) for ratio in ratios]
    total = multiply(steps_of(case.x) << finer_bits, case.multipliers[:1])
    total += multiply(steps_of(case.second) << finer_bits, case.multipliers[1:2])
    return multiply(total, case.multipliers[2:]) if finer_bits else total


def run(case: Case, multiply: Multiply, finer_bits: int) -> None:
    """`finer_bits` is the left shift of an add that rescales its sum, and else 0."""
    if case.op == "add":
        steps = add(case, multiply, finer_bits)
    elif case.op == "dense":
        ratios = case.second.scales.astype(float) * case.x.scale / case.y.scale
        case.multipliers = [fixed_point(ratio) for ratio in ratios]
        sums = steps_of(case.x) @ steps_of(case.second)[:, 0, 0].T + case.bias
        steps = multiply(sums, case.multipliers)
    elif case.op == "mul":
        case.multipliers = [fixed_point(case.x.scale * case.second.scale / case.y.scale)] * 3
        steps = multiply(steps_of(case.x) * steps_of(case.second), case.multipliers[2:])
    else:
        steps = multiply(case.x.values, case.multipliers)
    limits = np.iinfo(case.y.values.dtype)
    case.y.values = (steps + case.y.zero_point).clip(limits.min, limits.max).astype(limits.dtype)
