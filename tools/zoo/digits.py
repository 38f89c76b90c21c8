"""A small residual network for scikit-learn's 8x8 digits, with or without quantization-aware
training."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.ao import quantization
from torch.ao.nn.quantized import FloatFunctional

from zoo.export import Built, export

BRIGHTEST = 16


class Digits(NamedTuple):
    images: np.ndarray  # float32 [count, 1, 8, 8], from 0 to 1
    labels: np.ndarray


def split_digits() -> tuple[Digits, Digits]:
    """Four fifths to train on, and the rest held out."""
    data = load_digits()
    images = (data.images[:, None] / BRIGHTEST).astype(np.float32)
    parts = train_test_split(
        images, data.target.astype(np.int64), test_size=0.2, random_state=0, stratify=data.target
    )
    return Digits(parts[0], parts[2]), Digits(parts[1], parts[3])


def block(inputs: int, outputs: int, relu: bool = True) -> nn.Sequential:
    layers = [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, *([nn.ReLU()] if relu else []))


class DigitsNet(nn.Module):
    """The stubs and FloatFunctional do nothing until the network is prepared for quantization."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.quantize, self.dequantize = quantization.QuantStub(), quantization.DeQuantStub()
        self.stem = block(1, width)
        self.pool = nn.MaxPool2d(2)
        self.branch = nn.Sequential(block(width, width), block(width, width, relu=False))
        self.residual = FloatFunctional()
        self.classifier = nn.Linear(width * 4 * 4, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.pool(self.stem(self.quantize(x)))
        x = self.residual.add_relu(x, self.branch(x))
        return self.dequantize(self.classifier(x.flatten(1)))


def train(net: nn.Module, digits: Digits, epochs: int, rate: float) -> None:
    images, labels = torch.from_numpy(digits.images), torch.from_numpy(digits.labels)
    optimizer = torch.optim.AdamW(net.train().parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(32):
            optimizer.zero_grad()
            logits = net(images[batch])
            nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.1).backward()
            optimizer.step()
        schedule.step()


def trained_net(digits: Digits, epochs: int) -> DigitsNet:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # Sums in a fixed order give the same weights each time.
    net = DigitsNet()
    train(net, digits, epochs, rate=3e-3)
    return net


def build_qat() -> Built:
    training, held_out = split_digits()
    net = trained_net(training, epochs=5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of this interface's planned move to another package.
        for layers in (net.stem, *net.branch):
            names = [name for name, _ in layers.named_children()]
            quantization.fuse_modules_qat(layers, names, inplace=True)
        net.qconfig = quantization.get_default_qat_qconfig("x86")
        quantization.prepare_qat(net, inplace=True)
        train(net, training, epochs=3, rate=5e-4)
        quantized = quantization.convert(net.eval())
    batches = np.array_split(held_out.images, 4)
    samples = {f"digits_{index}": {"image": batch} for index, batch in enumerate(batches)}
    return Built(export(quantized, batches[0]), "trained on digits", samples)
