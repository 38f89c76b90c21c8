"""gemmlowp's fixed-point headers, from which TFLite takes its two roundings."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from . import integer_steps
from .case import Case

NAME = "gemmlowp"
ROUNDING = "tflite"
CHECKS = [(op, "int8") for op in ("sums", "dense", "add", "mul")]


@functools.cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder) / "gemmlowp.so"
        source = Path(__file__).with_suffix(".cpp")
        subprocess.run(["c++", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
        return ctypes.CDLL(str(built))


def multiply(values: np.ndarray, by: list[tuple[int, int]]) -> np.ndarray:
    result, pairs = np.array(values, np.int32, order="C"), np.array(by, np.int32)
    library().multiply(result.ctypes, result.size, pairs.ctypes, len(by))
    return result


def run(case: Case, _random: np.random.Generator) -> None:
    integer_steps.run(case, multiply, finer_bits=20)
