"""An object detector with the layers and sizes of YOLOv8n, and random weights."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from zoo.export import Built, export_named, quantize_dynamic
from zoo.vision import photographs

SIDE, STRIDES = 640, (8, 16, 32)
CLASSES, BINS = 80, 16  # Each of a box's four distances is a distribution over the bins.


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    """With offsets that keep most units in their linear range, or roundings would grow."""
    norm = nn.BatchNorm2d(outputs, momentum=1.0)
    nn.init.uniform_(norm.weight, 0.5, 1.0)
    nn.init.uniform_(norm.bias, 0.5, 1.5)
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    with torch.no_grad():  # Filters that smooth, as trained ones mostly do.
        layer.weight += 2 * layer.weight[:, :, :1, :1].clone()
    return nn.Sequential(layer, norm, nn.SiLU())


class SplitBlock(nn.Module):
    """C2f: half of the channels go through the bottlenecks, and every stage's result is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        self.width, self.residual = outputs // 2, residual
        self.enter, self.leave = conv(inputs, outputs), conv((2 + depth) * self.width, outputs)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(*(conv(self.width, self.width, 3) for _ in range(2)))
            for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).split(self.width, 1))
        for bottleneck in self.bottlenecks:
            y = bottleneck(parts[-1])
            parts.append(parts[-1] + y if self.residual else y)
        return self.leave(torch.cat(parts, 1))


class PoolingPyramid(nn.Module):
    """SPPF."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter, self.leave = conv(channels, channels // 2), conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def stage(inputs: int, depth: int) -> nn.Sequential:
    outputs = 2 * inputs
    return nn.Sequential(conv(inputs, outputs, 3, 2), SplitBlock(outputs, outputs, depth, True))


def head(inputs: int, outputs: int) -> nn.Sequential:
    last = nn.Conv2d(outputs, outputs, 1), nn.BatchNorm2d(outputs, momentum=1.0)
    return nn.Sequential(conv(inputs, outputs, 3), conv(outputs, outputs, 3), *last)


def decode(distances: Tensor, scores: Tensor) -> Tensor:
    """For each cell of the three grids: its box's centre and size in pixels, and its scores."""
    cells = [(x + 0.5, y + 0.5, s) for s in STRIDES for y, x in np.ndindex(SIDE // s, SIDE // s)]
    grid = torch.from_numpy(np.array(cells, np.float32).T.copy())
    shares = distances.reshape(-1, 4, BINS, len(cells)).transpose(1, 2).softmax(1)
    bins = torch.from_numpy(np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1))
    before, after = nn.functional.conv2d(shares, bins)[:, 0].split(2, 1)
    boxes = torch.cat([grid[:2] + (after - before) / 2, before + after], 1) * grid[2]
    return torch.cat([boxes, scores.sigmoid()], 1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(conv(3, 16, 3, 2), stage(16, 1), stage(32, 2))
        self.to_16 = stage(64, 2)
        self.to_32 = nn.Sequential(stage(128, 1), PoolingPyramid(256))
        self.upsample = nn.Upsample(scale_factor=2)
        self.up_16, self.up_8 = SplitBlock(384, 128), SplitBlock(192, 64)
        self.halve_8, self.down_16 = conv(64, 64, 3, 2), SplitBlock(192, 128)
        self.halve_16, self.down_32 = conv(128, 128, 3, 2), SplitBlock(384, 256)
        self.boxes = nn.ModuleList(head(8 * stride, 4 * BINS) for stride in STRIDES)
        self.classes = nn.ModuleList(head(8 * stride, CLASSES) for stride in STRIDES)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The heads' own values come first, because that output is the one checked, and the
        decoded boxes are mostly their grid, whatever the image."""
        at_8 = self.to_8(image)
        at_16 = self.to_16(at_8)
        at_32 = self.to_32(at_16)
        at_16 = self.up_16(torch.cat([self.upsample(at_32), at_16], 1))
        at_8 = self.up_8(torch.cat([self.upsample(at_16), at_8], 1))
        at_16 = self.down_16(torch.cat([self.halve_8(at_8), at_16], 1))
        at_32 = self.down_32(torch.cat([self.halve_16(at_16), at_32], 1))
        levels = zip((at_8, at_16, at_32), self.boxes, self.classes, strict=True)
        maps = [torch.cat([box(x), score(x)], 1).flatten(2) for x, box, score in levels]
        heads = torch.cat(maps, 2)
        return heads, decode(*heads.split([4 * BINS, CLASSES], 1))


def build_detector() -> Built:
    samples = {}
    for name, pixels in list(photographs().items())[:4]:
        image = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE)), np.float32) / 255
        samples[name] = {"image": image.transpose(2, 0, 1)[None].copy()}
    torch.manual_seed(0)
    net = Detector()
    with torch.no_grad():  # Sets the normalizations from the photographs.
        images = torch.from_numpy(np.concatenate([feeds["image"] for feeds in samples.values()]))
        net.train()(images)
    model = export_named(net, samples["cat"], {}, dynamo=False)
    return Built(quantize_dynamic(model, unsigned=True), "random", samples)
