"""Times a whole model in a peer, fully optimized on one thread, and prints as qk-run does."""

import argparse
import importlib
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# Runs the model, and gives its first output.
Run = Callable[[], np.ndarray]
# Without the precision, it would compute in bfloat16 what the model leaves in float32.
OPENVINO_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "PERFORMANCE_HINT": "LATENCY",
    "INFERENCE_PRECISION_HINT": "f32",
}


def load_onnxruntime(ort: Any, path: str, inputs: list[np.ndarray]) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feeds)[0]


def load_openvino(ov: Any, path: str, inputs: list[np.ndarray]) -> Run:
    core = ov.Core()
    model = core.read_model(path)
    model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
    compiled = core.compile_model(model, "CPU", OPENVINO_SETTINGS)
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        for step in compiled.get_runtime_model().get_ops():
            kernel = step.get_rt_info()["primitiveType"].astype(str)
            if "avx512" in kernel or "amx" in kernel:
                sys.exit(f"OpenVINO ignored the cap to AVX2: it chose {kernel}")
    request = compiled.create_infer_request()
    for index, array in enumerate(inputs):
        request.get_input_tensor(index).data[...] = array
    return lambda: request.infer(share_outputs=True)[0]


LOADERS = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("model")
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--repeat", type=int, default=20)
    parser.add_argument("--expect", metavar="FILE", help="compare the first output with this")
    arguments = parser.parse_args()

    inputs = [np.load(path) for path in arguments.inputs]
    package = importlib.import_module(arguments.peer)
    print(f"version: {package.__version__.partition('-')[0]}")
    print(f"memory before loading: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss} KiB")

    start = time.perf_counter()
    run = LOADERS[arguments.peer](package, arguments.model, inputs)
    print(f"load: {(time.perf_counter() - start) * 1e3:.1f} ms")

    times = []
    for _ in range(1 + arguments.repeat):
        start = time.perf_counter()
        output = run()
        times.append(time.perf_counter() - start)
    print(f"time: best {min(times) * 1e3:.3f} ms")
    if arguments.expect:
        print(f"cosine {cosine(output, np.load(arguments.expect)):.6f}")


if __name__ == "__main__":
    main()
