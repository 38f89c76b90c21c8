"""ggml's matrix product, with the weights as the file has them, and as llama.cpp repacks them."""

import ctypes
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from problem import Contender, Problem, in_turn

VERSION = f"of llama-cpp-python {llama_cpp.__version__}"
LIBRARY = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib/libggml-cpu.so"))
# All that the calls made for the last problem, each with the function that frees it.
owned: list[tuple[str, int]] = []


class Settings(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


def call(name: str, *arguments: Any, result: Any = ctypes.c_size_t) -> Any:
    """Every pointer and integer goes as a machine word."""
    function = LIBRARY[f"ggml_{name}"]
    function.restype = result
    return function(*(ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments))


BACKEND = call("backend_cpu_init")
DEVICE = call("backend_get_device", BACKEND)
PLAIN = call("backend_cpu_buffer_type")
call("backend_cpu_set_n_threads", BACKEND, 1)


def repacking_buffer_types() -> Iterator[int]:
    lister = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_size_t), ctypes.c_size_t)
    address = call(
        "backend_reg_get_proc_address", call("backend_cpu_reg"), b"ggml_backend_dev_get_extra_bufts"
    )
    listed = lister(address)(DEVICE)
    return itertools.takewhile(bool, (listed[i] for i in itertools.count()))


def new_context() -> int:
    owned.append(("free", call("init", Settings(1 << 20, None, True))))
    return owned[-1][1]


def allocate(context: int, buffer_type: int) -> None:
    owned.append(
        ("backend_buffer_free", call("backend_alloc_ctx_tensors_from_buft", context, buffer_type))
    )


def product(
    kind: int, weights: np.ndarray, x: np.ndarray, channels: int, buffer_type: int
) -> Contender | None:
    stored, context = new_context(), new_context()
    w = call("new_tensor_2d", stored, kind, x.shape[-1], channels)
    inputs = call("new_tensor_2d", context, 0, x.shape[-1], len(x))
    outputs = call("mul_mat", context, w, inputs)
    graph = call("new_graph", context)
    call("build_forward_expand", graph, outputs)
    allocate(stored, buffer_type)
    allocate(context, PLAIN)
    if not call("backend_dev_supports_op", DEVICE, outputs, result=ctypes.c_bool):
        return None
    for tensor, array in ((w, weights), (inputs, x)):
        call("backend_tensor_set", tensor, array.ctypes.data, 0, array.nbytes)

    def output() -> np.ndarray:
        y = np.empty((len(x), channels), np.float32)
        call("backend_tensor_get", outputs, y.ctypes.data, 0, y.nbytes)
        return y

    compute = LIBRARY.ggml_backend_graph_compute
    return Contender(partial(compute, ctypes.c_size_t(BACKEND), ctypes.c_size_t(graph)), output)


def configurations(p: Problem) -> dict[str, Contender]:
    while owned:
        call(*owned.pop())
    if p.op != "block_dense":
        one = np.ones((1, 1), np.float32)
        empty = product(0, one, one, 1, PLAIN)
        owned.clear()  # It serves all later problems.
        assert empty
        return {"empty": empty}
    if p.format.startswith("nbits"):
        return {}
    kind = int(gguf.GGMLQuantizationType[p.format.upper()])
    found = {}
    for buffer_type in (PLAIN, *repacking_buffer_types()):
        made = (product(kind, p.weights, p.x, p.y_shape[-1], buffer_type) for _ in range(p.copies))
        if copies := [copy for copy in made if copy]:
            name = call("backend_buft_name", buffer_type, result=ctypes.c_char_p).decode()
            found[name] = Contender(in_turn([copy.call for copy in copies]), copies[0].output)
    return found
