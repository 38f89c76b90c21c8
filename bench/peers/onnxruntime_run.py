"""Times a whole model in ONNX Runtime, fully optimized on one thread, and prints as qk-run does."""

import argparse
import resource
import time

import numpy as np
import onnxruntime as ort


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--repeat", type=int, default=20)
    arguments = parser.parse_args()

    arrays = [np.load(path) for path in arguments.inputs]
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    print(f"memory before loading: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss} KiB")

    start = time.perf_counter()
    session = ort.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
    print(f"load: {(time.perf_counter() - start) * 1e3:.1f} ms")

    feeds = {port.name: array for port, array in zip(session.get_inputs(), arrays, strict=True)}
    times = []
    for _ in range(1 + arguments.repeat):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    print(f"time: best {min(times) * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
