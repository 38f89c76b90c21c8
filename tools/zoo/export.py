"""From PyTorch to ONNX, and from float to 8 bits."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization, set_default_logger_severity

Feeds = dict[str, np.ndarray]


@dataclass
class Built:
    model: onnx.ModelProto
    weights: str  # Where they come from, for the table.
    samples: dict[str, Feeds]
    classes: list[str] | None = None  # Given, both runtimes must name the same one.


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feeds]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feeds | None:
        return next(self.feeds, None)


def export(net: torch.nn.Module, example: np.ndarray, any_batch: bool = False) -> onnx.ModelProto:
    """The model's input is "image" and its output "logits"."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # Only the older exporter, which warns of its age, takes PyTorch's quantized modules.
        warnings.simplefilter("ignore")
        path = Path(folder) / "model.onnx"
        torch.onnx.export(
            net.eval(),
            (torch.from_numpy(example),),
            path,
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}} if any_batch else None,
        )
        return onnx.load(path)


def export_named(
    net: torch.nn.Module, example: Feeds, axes: dict[str, dict[int, str]], dynamo: bool
) -> onnx.ModelProto:
    """In the exporter's default operator set. With dynamo, `net` takes its inputs as *args."""
    dynamic: dict[str, Any] = {"dynamic_axes": axes}
    if dynamo:
        dynamic = {"dynamic_shapes": (tuple(axes[name] for name in example),)}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder) / "model.onnx"
        torch.onnx.export(
            net.eval(),
            tuple(map(torch.from_numpy, example.values())),
            path,
            dynamo=dynamo,
            verbose=False,
            input_names=list(example),
            **dynamic,
        )
        return onnx.load(path)


def quantize(quantizer: Any, model: onnx.ModelProto, **options: Any) -> onnx.ModelProto:
    """By one of ONNX Runtime's quantizers. Weights are per-channel int8 by default."""
    # They log advice on every call, and a warning for each constant that they leave unused.
    logging.getLogger().setLevel(logging.ERROR)
    set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder) / "float.onnx", Path(folder) / "quantized.onnx"
        onnx.save(model, source)
        weights = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}
        quantizer(source, result, **weights | options)
        return onnx.load(result)


def quantize_dynamic(model: onnx.ModelProto, unsigned: bool = False) -> onnx.ModelProto:
    options = {"per_channel": False, "weight_type": quantization.QuantType.QUInt8}
    # The quantizer fails on a convolution whose weights are computed, as by weight normalization.
    stored = {tensor.name for tensor in model.graph.initializer}
    left = [n.name for n in model.graph.node if n.op_type == "Conv" and n.input[1] not in stored]
    return quantize(
        quantization.quantize_dynamic, model, nodes_to_exclude=left, **(options if unsigned else {})
    )


def quantize_static(
    model: onnx.ModelProto, feeds: Iterable[Feeds], **options: Any
) -> onnx.ModelProto:
    """QDQ with uint8 activations, which is what ONNX Runtime runs fastest on x86."""
    return quantize(
        quantization.quantize_static,
        model,
        calibration_data_reader=Calibration(feeds),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        **options,
    )
