"""Writes small models of the runner's own steps, laid out as the zoo's: graphs.py FOLDER

A model named NAME.neighbour is NAME without the step in question.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper


class Chain:
    """Nodes in a row, from uint8 codes to uint8 codes, or from floats to floats. All codes of
    activations share one quantization."""

    def __init__(self, *shape: int, floats: bool = False) -> None:
        self.random = np.random.default_rng(1)
        self.x: np.ndarray = self.random.integers(0, 256, shape, np.uint8)
        if floats:
            self.x = self.x.astype(np.float32) / 128 - 1
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.last = "x"
        self.parameters = [self.constant(np.float32(0.05)), self.constant(np.uint8(128))]

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, op: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"value_{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def move(self, op: str, *operands: str, **attributes: Any) -> None:
        """An operator on the codes themselves."""
        self.last = self.node(op, [self.last, *operands], **attributes)

    def compute(self, op: str, *operands: str, **attributes: Any) -> None:
        self.move("DequantizeLinear", *self.parameters)
        self.move(op, *operands, **attributes)
        self.move("QuantizeLinear", *self.parameters)

    def weights(self, real: np.ndarray, per_channel: bool = True) -> str:
        largest = np.abs(real).max((1, 2, 3) if per_channel else None, keepdims=True)
        codes = np.rint(real / largest * 127).astype(np.int8)
        scales = (largest / 127).astype(np.float32).squeeze()
        operands = (codes, scales, np.zeros(scales.shape, np.int8))
        return self.node("DequantizeLinear", list(map(self.constant, operands)), axis=0)

    def pointwise(self, inputs: int, outputs: int) -> None:
        real = self.random.normal(0, 0.6 / np.sqrt(inputs), (outputs, inputs, 1, 1))
        self.compute("Conv", self.weights(real))

    def normal(self, deviation: float, *shape: int) -> str:
        return self.constant(self.random.normal(0, deviation, shape).astype(np.float32))

    def slope(self, channels: int) -> None:
        slopes = self.random.uniform(0.05, 0.4, (channels, 1, 1))
        self.compute("PRelu", self.weights(slopes, per_channel=False))

    def save(self, folder: Path) -> None:
        element = helper.np_dtype_to_tensor_dtype(self.x.dtype)
        x = helper.make_tensor_value_info("x", element, self.x.shape)
        y = helper.make_tensor_value_info(self.last, element, None)
        graph = helper.make_graph(self.nodes, folder.name, [x], [y], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        model = onnx.shape_inference.infer_shapes(model)
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        literal = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        np.save(folder / "input_0.npy", self.x)
        np.save(folder / "output_0.npy", literal.run(None, {"x": self.x})[0])


def overhead() -> Chain:
    """Its time is the cost of a call."""
    chain = Chain(1, 1, 1, 1)
    chain.move("Identity")
    return chain


def pad() -> Chain:
    chain = Chain(1, 64, 56, 56)
    chain.compute("Pad", chain.constant([0, 0, 1, 1, 0, 0, 1, 1]))
    return chain


def resize_linear() -> Chain:
    chain = Chain(1, 21, 40, 40)
    chain.compute("Resize", "", chain.constant(np.array([1, 1, 8, 8], np.float32)), mode="linear")
    return chain


def prelu() -> Chain:
    chain = Chain(1, 64, 56, 56)
    chain.slope(64)
    return chain


def shuffle(chain: Chain, channels: int) -> None:
    side = chain.x.shape[1]
    chain.compute("Reshape", chain.constant([1, 2, channels // 2, side, side]))
    chain.compute("Transpose", perm=[0, 2, 1, 3, 4])
    chain.compute("Reshape", chain.constant([1, channels, side, side]))


def between_layers(side: int, channels: int, step: Callable[[Chain, int], None] | None) -> Chain:
    """In NHWC at both ends, so that the step finds the layout that it would inside a network."""
    chain = Chain(1, side, side, channels)
    chain.move("Transpose", perm=[0, 3, 1, 2])
    chain.pointwise(channels, channels)
    if step:
        step(chain, channels)
    chain.pointwise(channels, channels)
    chain.move("Transpose", perm=[0, 2, 3, 1])
    return chain


def float_conv(side: int, inputs: int, outputs: int, kernel: int, groups: int = 1) -> Chain:
    """In NCHW at both ends, so each runtime also pays for the layout that it prefers."""
    chain = Chain(1, inputs, side, side, floats=True)
    weights = chain.normal(0.1, outputs, inputs // groups, kernel, kernel)
    chain.move("Conv", weights, chain.normal(1, outputs), group=groups, pads=[kernel // 2] * 4)
    return chain


def float_16_columns() -> Chain:
    chain = Chain(4096, 256, floats=True)
    chain.move("MatMul", chain.normal(0.1, 256, 16))
    return chain


BUILDERS: dict[str, Callable[[], Chain]] = {
    "overhead": overhead,
    "pad": pad,
    "resize_linear": resize_linear,
    "prelu": prelu,
    "prelu_between_layers": partial(between_layers, 56, 64, Chain.slope),
    "prelu_between_layers.neighbour": partial(between_layers, 56, 64, None),
    "shuffle_between_layers": partial(between_layers, 28, 116, shuffle),
    "shuffle_between_layers.neighbour": partial(between_layers, 28, 116, None),
    "float_depthwise": partial(float_conv, 56, 144, 144, 3, groups=144),
    "float_conv3x3": partial(float_conv, 28, 64, 64, 3),
    "float_conv1x1": partial(float_conv, 56, 64, 128, 1),
    "float_16_columns": float_16_columns,
}

if __name__ == "__main__":
    for title, build in BUILDERS.items():
        build().save(Path(sys.argv[1]) / title)
