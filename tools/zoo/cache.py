"""The list of models, and a folder for each:

model.onnx, about.json      the model, and what the checks need to know of it
input_N.npy, output_N.npy   the first sample
samples/NAME/               every sample's inputs, and ONNX Runtime's outputs
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from zoo.detector import build_detector
from zoo.digits import build_qat
from zoo.export import Built
from zoo.exports import ARCHITECTURES, build_export
from zoo.minilm import build_minilm
from zoo.oracle import count_quantized_products, literal_session
from zoo.vision import build_classifier
from zoo.whisper import build_whisper_encoder

VIT_TINY = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
BUILDERS: dict[str, Callable[[], Built]] = {
    "resnet18": partial(build_classifier, "resnet18.a1_in1k", name_classes=True),
    "resnet50": partial(build_classifier, "resnet50.a1_in1k"),
    "mobilenetv2": partial(build_classifier, "mobilenetv2_100.ra_in1k", or_random=True),
    "mobilenetv3": partial(build_classifier, "mobilenetv3_large_100.ra_in1k", or_random=True),
    "efficientnet_b0": partial(build_classifier, "efficientnet_b0.ra_in1k", or_random=True),
    "minilm_dynamic": partial(build_minilm, static=False),
    "minilm_dynamic_16": partial(build_minilm, static=False, length=16),
    "minilm_dynamic_384": partial(build_minilm, static=False, length=384),
    "minilm_static": partial(build_minilm, static=True),
    "vit_tiny_static": partial(build_classifier, VIT_TINY, or_random=True),
    "whisper_encoder": build_whisper_encoder,
    "yolo_dynamic": build_detector,
    "pytorch_qat": build_qat,
}
BUILDERS |= {
    f"{name}_{exporter}": partial(build_export, name, dynamo=exporter == "dynamo")
    for name in ARCHITECTURES
    for exporter in ("dynamo", "torchscript")
}


def save(built: Built, folder: Path) -> None:
    session = literal_session(built.model)
    for name, feeds in built.samples.items():
        sample = folder / "samples" / name
        sample.mkdir(parents=True)
        for index, port in enumerate(session.get_inputs()):
            np.save(sample / f"input_{index}.npy", feeds[port.name])
        for index, output in enumerate(session.run(None, feeds)):
            np.save(sample / f"output_{index}.npy", output)
    shutil.copytree(folder / "samples" / next(iter(built.samples)), folder, dirs_exist_ok=True)
    onnx.save(built.model, folder / "model.onnx")
    about = {
        "weights": built.weights,
        "quantized_products": count_quantized_products(built.model),
        "samples": list(built.samples),
        "classes": built.classes,
    }
    (folder / "about.json").write_text(json.dumps(about))


def build_into(cache: Path, name: str) -> None:
    """The folder appears only when it is complete."""
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as staging:
        save(BUILDERS[name](), Path(staging) / name)
        (Path(staging) / name).rename(cache / name)
