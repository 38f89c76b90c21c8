"""timm's image classifiers, calibrated and checked on the photographs that scikit-image ships."""

import sys
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from skimage import data
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config
from torch import nn

from zoo.export import Built, export, quantize_static
from zoo.smoothing import quantize_products


def photographs() -> dict[str, np.ndarray]:
    return {
        "cat": data.chelsea(),
        "coffee": data.coffee(),
        "astronaut": data.astronaut(),
        "rocket": data.rocket(),
        "motorcycle": data.stereo_motorcycle()[0],
        "cameraman": data.camera(),
        "coins": data.coins(),
        "clock": data.clock(),
    }


def preprocessed(net: nn.Module) -> dict[str, np.ndarray]:
    transform = create_transform(**resolve_model_data_config(net))
    return {
        name: transform(Image.fromarray(pixels).convert("RGB"))[None].numpy()
        for name, pixels in photographs().items()
    }


def random_net(name: str) -> nn.Module:
    """Freshly initialized networks lose their signal, and normalized ones amplify any rounding.
    So this one is normalized on the photographs, with offsets that keep most units in their
    linear range, depthwise filters that smooth, and residual branches that add little."""
    torch.manual_seed(0)
    net: Any = timm.create_model(name, pretrained=False)
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.uniform_(module.weight, 0.5, 1.0)
            nn.init.uniform_(module.bias, 0.5, 1.5)
        elif isinstance(module, nn.Conv2d) and module.groups > 1:
            nn.init.normal_(module.weight, mean=0.1, std=0.1)
        elif isinstance(module, timm.layers.Attention):  # Or every head would attend evenly.
            nn.init.normal_(module.qkv.weight, std=module.qkv.in_features**-0.5)
    with torch.no_grad():
        for module in net.modules():
            if getattr(module, "has_skip", False):
                norms = [part for part in module.children() if isinstance(part, nn.BatchNorm2d)]
                norms[-1].weight.mul_(0.25)
        images = torch.from_numpy(np.concatenate(list(preprocessed(net).values())))
        net.train()(images)
        # Without this the logits are nearly the same for every image, and any cosine is high.
        net.get_classifier().bias -= net.eval()(images).mean(0)
    return net


def build_classifier(name: str, or_random: bool = False, name_classes: bool = False) -> Built:
    try:
        net, weights = timm.create_model(name, pretrained=True), f"`timm/{name}`"
    except OSError as error:
        if not or_random:
            raise
        print(f"Cannot download timm/{name}, so its weights are random: {error}", file=sys.stderr)
        net, weights = random_net(name), "random"
    samples = {title: {"image": image} for title, image in preprocessed(net).items()}
    model = export(net, samples["cat"]["image"])
    if any(isinstance(module, timm.layers.Attention) for module in net.modules()):
        model = quantize_products(model, samples)
    else:
        model = quantize_static(model, samples.values())
    info = ImageNetInfo()
    classes = [info.index_to_description(i).split(",")[0] for i in range(info.num_classes())]
    return Built(model, weights, samples, classes if name_classes else None)
