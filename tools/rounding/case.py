"""One call of one operator, and its line in a file of vectors."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Operand:
    """Images are NHWC, and weights have their output channels first and their inputs last."""

    values: np.ndarray
    scales: np.ndarray  # float32: one, or one for each output channel.
    zero_point: int = 0

    @property
    def scale(self) -> float:
        return float(self.scales[0])


@dataclass
class Case:
    op: str
    x: Operand
    y: Operand  # Its values only give the type and the shape, until a framework replaces them.
    b: Operand | None = None  # The weights, or the second operand.
    bias: np.ndarray | None = None
    kernel: int = 1
    stride: int = 1
    padding: int = 0  # On every side.
    groups: int = 1
    activation: str = "none"  # Or "relu" or "relu6".
    multipliers: list[tuple[int, int]] = field(default_factory=list)  # Each with its shift.

    @property
    def second(self) -> Operand:
        assert self.b is not None
        return self.b

    def line(self, rounding: str) -> str:
        """Words of the form key=value. Elements are little-endian bytes in hexadecimal."""
        words = {"op": self.op, "rounding": rounding, "activation": self.activation}
        words["window"] = listed([self.kernel, self.stride, self.padding, self.groups])
        for key, operand in {"x": self.x, "b": self.b, "y": self.y}.items():
            if operand is not None:
                words |= array_words(key, operand.values)
                words[f"{key}.scales"] = ",".join(f"{scale:.9g}" for scale in operand.scales)
                words[f"{key}.zero"] = str(operand.zero_point)
        if self.bias is not None:
            words |= array_words("bias", self.bias)
        if self.multipliers:
            words["multipliers"] = listed([multiplier for multiplier, _ in self.multipliers])
            words["shifts"] = listed([shift for _, shift in self.multipliers])
        return " ".join(f"{key}={value}" for key, value in words.items())


def listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers))


def array_words(key: str, values: np.ndarray) -> dict[str, str]:
    return {
        f"{key}.type": values.dtype.name,
        f"{key}.shape": listed(list(values.shape)),
        key: values.tobytes().hex(),
    }
