"""OpenVINO on a MatMulNBits model, whose weights it keeps compressed."""

from functools import partial
from typing import Any

import numpy as np
import openvino as ov
from nbits import nbits_model
from onnxruntime_model import Model
from problem import Contender, Problem, in_turn
from run_model import OPENVINO_SETTINGS

VERSION = ov.__version__.partition("-")[0]


def contender(m: Model, y: np.ndarray, copies: int, settings: dict[str, Any]) -> Contender:
    requests = []
    for _ in range(copies):
        core = ov.Core()  # One core would share the weights between copies.
        model = core.read_model(m.serialized(y))
        request = core.compile_model(
            model, "CPU", OPENVINO_SETTINGS | settings
        ).create_infer_request()
        request.get_input_tensor(0).data[...] = m.feeds["input_0"]
        requests.append(request)
    calls = [partial(request.infer, share_outputs=True) for request in requests]
    return Contender(in_turn(list(calls)), lambda: requests[0].get_output_tensor(0).data)


def configurations(p: Problem) -> dict[str, Contender]:
    if p.op != "block_dense":
        empty = Model(signed=False)
        empty.node("Relu", [empty.input(np.ones(1, np.float32))])
        return {"empty": contender(empty, np.ones(1, np.float32), 1, {})}
    m = nbits_model(p)
    y = np.empty((1, len(p.x), p.y_shape[-1]), np.float32)
    settings = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0} if p.keep_floats else {}
    return {"MatMulNBits": contender(m, y, p.copies, settings)} if m else {}
