"""Builds the small models that ONNX Runtime races with, with inputs and outputs bound."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper
from problem import Contender, Problem, Quantization, flip_sign, in_turn

CONTRIB = "com.microsoft"


def aligned(array: np.ndarray) -> np.ndarray:
    storage = np.empty(array.nbytes + 64, np.uint8)
    start = -storage.ctypes.data % 64
    copy = storage[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Model:
    """A chain of nodes whose 8-bit activations are all int8 or all uint8."""

    def __init__(self, signed: bool, opset: int = 17) -> None:
        self.opset = opset
        self.type = np.dtype(np.int8 if signed else np.uint8)
        self.feeds: dict[str, np.ndarray] = {}
        self.constants: list[Any] = []
        self.nodes: list[Any] = []

    def input(self, array: np.ndarray) -> str:
        name = f"input_{len(self.feeds)}"
        recode = array.dtype == np.uint8 and self.type == np.int8
        self.feeds[name] = aligned(flip_sign(array) if recode else array)
        return name

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def parameters(self, q: Quantization) -> list[str]:
        zero_point = self.type.type(q.zero_point + np.iinfo(self.type).min)
        return [self.constant(np.float32(q.scale)), self.constant(zero_point)]

    def node(self, op: str, inputs: list[str], **attributes: Any) -> str:
        name = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def serialized(self, y: np.ndarray) -> bytes:
        def declare(name: str, array: np.ndarray) -> Any:
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, element, array.shape)

        inputs = [declare(*feed) for feed in self.feeds.items()]
        outputs = [declare(self.nodes[-1].output[0], y)]
        graph = helper.make_graph(self.nodes, "layer", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def contender(self, p: Problem, y_shape: Sequence[int]) -> Contender:
        y_name = self.nodes[-1].output[0]
        y = aligned(np.zeros(y_shape, np.float32 if p.float_output else self.type))
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        stored = self.serialized(y)
        calls: list[Any] = []
        for _ in range(p.copies):
            session = ort.InferenceSession(stored, options, ["CPUExecutionProvider"])
            binding = session.io_binding()
            for name, array in self.feeds.items():
                binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
            binding.bind_output(y_name, "cpu", 0, y.dtype.type, y.shape, y.ctypes.data)
            calls.append(partial(session.run_with_iobinding, binding))
        # The binding does not own the inputs. The lambda's reference to self keeps them alive.
        return Contender(
            in_turn(calls),
            lambda: flip_sign(y) if self.type == np.int8 and not p.float_output else y,
        )


def window(p: Problem) -> dict[str, Any]:
    return {"kernel_shape": p.kernel, "strides": p.stride, "pads": [*p.padding, *p.padding]}
