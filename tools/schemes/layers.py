"""The layers of layers.cpp, as modules of PyTorch."""

import ctypes
import weakref
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import gguf
import torch


class Activations(IntEnum):
    """What shares a scale."""

    FIXED = 0
    PER_TENSOR = 1
    PER_ROW = 2
    PER_BLOCK = 3


@dataclass(frozen=True)
class Scheme:
    name: str
    activations: Activations
    rotation: int = 0
    blocks: gguf.GGMLQuantizationType | None = None


def load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path.resolve()))
    library.layer_new.argtypes = [c_size_t, c_size_t, c_void_p]
    library.layer_delete.argtypes = [c_void_p]
    library.layer_pack_channels.argtypes = [c_void_p, c_void_p, c_int, c_size_t, c_void_p]
    library.layer_pack_gguf.argtypes = [c_void_p, c_uint32, c_void_p, c_size_t]
    library.layer_run.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p]
    library.layer_new.restype = c_void_p
    library.layer_delete.restype = None
    for function in (library.layer_pack_channels, library.layer_pack_gguf, library.layer_run):
        function.restype = c_char_p
    return library


def check(message: bytes) -> None:
    if message:
        raise RuntimeError(message.decode())


class FloatLayer(torch.nn.Module):
    """Also finds the range of its inputs, which calibrates a static scale."""

    def __init__(self, weights: torch.Tensor, bias: torch.Tensor) -> None:
        super().__init__()
        self.weights, self.bias = weights.detach().contiguous(), bias.detach()
        self.range = (0.0, 0.0)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.range = min(self.range[0], x.min().item()), max(self.range[1], x.max().item())
        return torch.nn.functional.linear(x, self.weights, self.bias)


class QuantizedLayer(torch.nn.Module):
    def __init__(self, library: ctypes.CDLL, source: FloatLayer, scheme: Scheme) -> None:
        super().__init__()
        self.library, self.bias = library, source.bias
        self.handle = library.layer_new(*source.weights.shape, self.bias.data_ptr())
        weakref.finalize(self, library.layer_delete, self.handle)
        if scheme.blocks is None:
            ends = (ctypes.c_float * 2)(*source.range)
            details = scheme.activations, scheme.rotation, ends
            check(library.layer_pack_channels(self.handle, source.weights.data_ptr(), *details))
        else:
            data = gguf.quantize(source.weights.numpy(), scheme.blocks).tobytes()
            check(library.layer_pack_gguf(self.handle, scheme.blocks, data, len(data)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.contiguous()
        y = torch.empty(*x.shape[:-1], len(self.bias))
        check(self.library.layer_run(self.handle, x.data_ptr(), x.shape[:-1].numel(), y.data_ptr()))
        return y
