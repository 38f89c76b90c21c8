"""The two intrinsics to which TVM's Relay QNN lowered UPWARD rounding. They outlived Relay."""

import numpy as np
import tvm
from tvm import te, topi

from . import integer_steps
from .case import Case

NAME = f"TVM {tvm.__version__}"
ROUNDING = "tvm_upward"
CHECKS = [(op, "int8") for op in ("sums", "dense", "add", "mul")]


def multiply(values: np.ndarray, by: list[tuple[int, int]]) -> np.ndarray:
    arrays = [np.ascontiguousarray(values, np.int32)]
    if by in ([(2**30, 1)], [(2**30, -31)]):  # The per-tensor intrinsic does not compile for these.
        by = by * values.shape[-1]
    if len(by) > 1:
        multipliers, shifts = np.array(by, np.int32).T
        arrays += [multipliers.copy(), np.maximum(shifts, 0), np.maximum(-shifts, 0)]
    inputs = [te.placeholder(a.shape, "int32", f"input{i}") for i, a in enumerate(arrays)]
    if len(by) > 1:
        y = topi.fixed_point_multiply_per_axis(*inputs, True, True, [values.ndim - 1])
    else:
        y = topi.fixed_point_multiply(inputs[0], *by[0])
    tensors = [tvm.runtime.tensor(array) for array in [*arrays, np.zeros_like(arrays[0])]]
    tvm.compile(te.create_prim_func([*inputs, y]), target="llvm")(*tensors)
    return tensors[-1].numpy()


def run(case: Case, _random: np.random.Generator) -> None:
    integer_steps.run(case, multiply, finer_bits=0)
