"""Stores each convolution of a QDQ model with the input that it really gets: real_layers.py FOLDER

FOLDER is one of the zoo's. This adds FOLDER/layers/, with layers.csv and a file for each layer:
the scale and zero point of x and of y, then x in NHWC, weights in OHWI, the bias and the weights'
scales. bench/problem.cpp reads them.
"""

import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

COLUMNS = "family,name,op,batch,height,width,in_channels,out_channels,kernel,stride,groups"


def literal_values(model: onnx.ModelProto, names: list[str], x: np.ndarray) -> list[np.ndarray]:
    """With no optimization, the layers run in float, where nothing saturates."""
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return list(session.run(names, {session.get_inputs()[0].name: x}))


def extract(source: Path, target: Path) -> None:
    model = onnx.load(source / "model.onnx")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    producer = {node.output[0]: node for node in model.graph.node}
    reader = {node.input[0]: node for node in model.graph.node}
    layers = [node for node in model.graph.node if node.op_type == "Conv"]
    names = [producer[layer.input[0]].input[0] for layer in layers]
    inputs = literal_values(model, names, np.load(source / "input_0.npy"))

    def quantization(node: onnx.NodeProto) -> bytes:
        return struct.pack("fi", *(constants[name].item() for name in node.input[1:]))

    lines = [COLUMNS]
    for index, (layer, x) in enumerate(zip(layers, inputs, strict=True)):
        dequantize_x, dequantize_weights, dequantize_bias = (producer[name] for name in layer.input)
        weights, scales = (constants[name] for name in dequantize_weights.input[:2])
        bias = constants[dequantize_bias.input[0]]
        tensors = (x.transpose(0, 2, 3, 1), weights.transpose(0, 2, 3, 1), bias, scales)
        header = quantization(dequantize_x) + quantization(reader[layer.output[0]])
        (target / f"conv_{index}").write_bytes(header + b"".join(t.tobytes() for t in tensors))

        attributes = {field.name: helper.get_attribute_value(field) for field in layer.attribute}
        batch, channels, height, width = x.shape
        window = (weights.shape[-1], attributes["strides"][0], attributes["group"])
        sizes = (batch, height, width, channels, len(weights), *window)
        lines.append(",".join([source.name, f"conv_{index}", "conv", *map(str, sizes)]))
    (target / "layers.csv").write_text("\n".join(lines) + "\n")


def main() -> None:
    """The folder appears only when it is complete."""
    source = Path(sys.argv[1])
    with tempfile.TemporaryDirectory(dir=source) as staging:
        target = Path(staging) / "layers"
        target.mkdir()
        extract(source, target)
        target.rename(source / "layers")


if __name__ == "__main__":
    main()
