"""Moves a transformer's activation outliers into its weights, where per-channel scales cope with
them. The idea is SmoothQuant's: x W = (x / s) (s W), with one s for each input channel."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from zoo.export import Feeds, quantize_static
from zoo.oracle import literal_session

PRODUCTS = ["Conv", "Gemm", "MatMul"]


def channel_peaks(
    model: onnx.ModelProto, names: list[str], samples: Iterable[Feeds]
) -> dict[str, np.ndarray]:
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = literal_session(probed)
    runs = [session.run(names, feeds) for feeds in samples]
    return {
        name: np.abs(np.concatenate([x.reshape(-1, x.shape[-1]) for x in values])).max(axis=0)
        for name, *values in zip(names, *runs, strict=True)
    }


def smooth(model: onnx.ModelProto, samples: Iterable[Feeds]) -> None:
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    readers = defaultdict(list)
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in constants:
            readers[node.input[0]].append(node)

    for name, peaks in channel_peaks(model, list(readers), samples).items():
        tensors = [constants[node.input[1]] for node in readers[name]]
        weights = [numpy_helper.to_array(tensor) for tensor in tensors]
        weight_peaks = np.abs(np.hstack(weights)).max(axis=1)
        factors = np.sqrt(np.maximum(peaks, 1e-3) / np.maximum(weight_peaks, 1e-3))
        for tensor, matrix in zip(tensors, weights, strict=True):
            tensor.CopyFrom(numpy_helper.from_array(matrix * factors[:, None], tensor.name))
        graph.initializer.append(numpy_helper.from_array(1 / factors, f"{name}/factors"))
        scaling = helper.make_node("Mul", [name, f"{name}/factors"], [f"{name}/smoothed"])
        first_reader = list(graph.node).index(readers[name][0])
        for node in readers[name]:
            node.input[0] = scaling.output[0]
        graph.node.insert(first_reader, scaling)


def quantize_products(model: onnx.ModelProto, samples: dict[str, Feeds]) -> onnx.ModelProto:
    """Smooths, and then quantizes the products' operands and nothing else. Otherwise a few
    outliers take up the 8-bit range, and one rounding that goes the other way changes the whole
    result: ONNX Runtime's own optimized and literal runs then disagree."""
    if max(opset.version for opset in model.opset_import) < 13:  # The first with per-channel QDQ.
        model = onnx.version_converter.convert_version(model, 13)
    smooth(model, samples.values())
    return quantize_static(
        model,
        samples.values(),
        op_types_to_quantize=PRODUCTS,
        extra_options={"OpTypesToExcludeOutputQuantization": PRODUCTS},
    )
