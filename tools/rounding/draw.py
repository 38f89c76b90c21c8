"""Random cases whose exact results are often ties, or within a float's rounding of one."""

import numpy as np

from .case import Case, Operand

TIE_RATIOS = [1 / 2, 1 / 4, 1 / 4, 1 / 6, 1 / 8, 1 / 10, 1 / 12, 1 / 32, 0.7, 1.5]


class Drawer:
    """Makes cases of about `side` * `side` * `channels` outputs, for an 8-bit `dtype`."""

    def __init__(self, seed: int, dtype: str, side: int, channels: int) -> None:
        self.random = np.random.default_rng(seed)
        self.dtype = dtype
        self.side = side
        self.channels = channels
        self.lowest = int(np.iinfo(dtype).min)

    def scale(self) -> float:
        power, decimal = 2.0 ** self.random.integers(-6, 0), self.random.integers(1, 30) / 100
        return float(np.float32(self.random.choice([power, decimal, self.random.uniform(0.01, 1)])))

    def ratio(self) -> float:
        if self.random.integers(6) == 0:
            return float(2 ** self.random.uniform(-12, 1))
        return float(self.random.choice(TIE_RATIOS))

    def zero_point(self) -> int:
        return self.lowest + int(self.random.integers(90, 166))

    def codes(self, shape: tuple[int, ...], spread: float = 70) -> Operand:
        zero_point = self.zero_point()
        values = np.rint(self.random.normal(zero_point, spread, shape))
        values = values.clip(self.lowest, self.lowest + 255).astype(self.dtype)
        return Operand(values, np.array([self.scale()], np.float32), zero_point)

    def output(self, shape: tuple[int, ...], scale: float) -> Operand:
        return Operand(
            np.zeros(shape, self.dtype), np.array([scale], np.float32), self.zero_point()
        )

    def image(self) -> tuple[int, ...]:
        return (1, self.side, self.side, self.channels)

    def layer(self, op: str) -> Case:
        side, outputs = self.side, self.channels
        inputs = outputs if op == "depthwise" else int(self.random.integers(2, 4 + outputs // 2))
        groups = inputs if op == "depthwise" else 1
        kernel = 1 if op in ("dense", "matmul") else 3
        ratio = self.ratio()
        spread = (50 / ratio / (kernel * (inputs / groups) ** 0.5)) ** 0.5
        rows = (side * side,) if kernel == 1 else (1, side, side)
        x = self.codes((*rows, inputs), spread)
        w = self.codes((outputs, kernel, kernel, inputs // groups), spread)
        y = self.output((*rows, outputs), x.scale * w.scale / ratio)
        if self.dtype == "int8":  # Symmetric, as TFLite wants it.
            w.values = (w.values.astype(int) - w.zero_point).clip(-127, 127).astype(np.int8)
            w.zero_point = 0
            if op != "matmul" and self.random.integers(2):
                w.scales = (w.scale * self.random.choice([0.5, 1, 1.5, 2], outputs)).astype("f4")
        if op == "matmul":
            w.values = np.ascontiguousarray(w.values[:, 0, 0].T)
            return Case(op, x, y, w)
        bias = np.rint(self.random.normal(0, 10 / ratio, outputs)).astype(np.int32)
        return Case(op, x, y, w, bias, kernel, 1, kernel // 2, groups)

    def binary(self, op: str) -> Case:
        ratio = self.ratio()
        spread = (50 / ratio) ** 0.5 if op == "mul" else 60
        a, b = self.codes(self.image(), spread), self.codes(self.image(), spread)
        if op == "mul":
            return Case(op, a, self.output(self.image(), a.scale * b.scale / ratio), b)
        if self.random.integers(4):
            b.scales = (a.scales * self.random.choice([0.5, 1, 1, 2, 3])).astype(np.float32)
        return Case(op, a, self.output(self.image(), a.scale / max(ratio, 0.02)), b)

    def quantize(self) -> Case:
        y = self.output(self.image(), self.scale())
        steps = self.random.integers(-300, 300, self.image()) / 2
        reals = (steps * y.scale).astype(np.float32)
        reals = np.nextafter(
            reals, reals * self.random.choice([0, 1, 1, 2], reals.shape).astype("f4")
        )
        return Case("quantize", Operand(reals, np.ones(1, np.float32)), y)

    def requantize(self) -> Case:
        x = self.codes(self.image())
        return Case("requantize", x, self.output(self.image(), x.scale / self.ratio()))

    def sums(self) -> Case:
        """int32 at and next to ties, for multipliers of every size that the frameworks define."""
        count = self.channels if self.random.integers(2) else 1
        shifts = self.random.integers(-31, 4, count)
        shifts = np.where(self.random.integers(2, size=count), shifts, shifts // 5)
        plain = self.random.choice([2**30, 3 * 2**29, 2**31 - 1], count)
        others = self.random.integers(2**30, 2**31, count)
        multipliers = np.where(self.random.integers(2, size=count), plain, others)
        ratios = multipliers * 2.0 ** (shifts - 31)
        # TVM adds its rounding term to a sum in int32 when the multiplier is a power of two.
        reach = np.minimum(120, ratios * 2**29)
        ties = np.floor(self.random.uniform(-reach, reach, self.image())) + 0.5
        values = (ties / ratios).clip(-(2**30) + 2, 2**30 - 2) + self.random.integers(
            -1, 2, ties.shape
        )
        x = Operand(np.rint(values).astype(np.int32), np.ones(1, np.float32))
        pairs = list(zip(multipliers.tolist(), shifts.tolist(), strict=True))
        return Case("requantize", x, self.output(self.image(), 1), multipliers=pairs)

    def pool(self, op: str) -> Case:
        if op == "mean":
            sides = (int(self.random.integers(1, 4)), int(self.random.integers(2, 5)))
            x = self.codes((self.side**2, *sides, self.channels))
            scale = x.scale / self.random.choice([1, 1, 0.5, 1.5, 2, 3, self.ratio()])
            return Case(op, x, self.output((self.side**2, 1, 1, self.channels), scale))
        kernel = int(self.random.integers(2, 5))
        padding = kernel % 2
        side = self.side + kernel - 1 - 2 * padding
        x = self.codes((1, side, side, self.channels))
        y = self.output(self.image(), x.scale / self.random.choice([1, 1, 0.5, 1.5, 2]))
        return Case(op, x, y, kernel=kernel, padding=padding)

    def case(self, op: str) -> Case:
        if op in ("add", "sub", "mul"):
            return self.binary(op)
        if op in ("average", "mean"):
            return self.pool(op)
        plain = {"quantize": self.quantize, "requantize": self.requantize, "sums": self.sums}
        return plain[op]() if op in plain else self.layer(op)
