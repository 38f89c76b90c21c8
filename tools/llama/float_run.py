"""A Llama GGUF file in float64, on the weights as the gguf package decodes them."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np


def softmax(x: np.ndarray) -> np.ndarray:
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def float_logits(path: Path, ids: list[int]) -> np.ndarray:
    reader = gguf.GGUFReader(path)
    tensors = {tensor.name: tensor for tensor in reader.tensors}

    def key(name: str, fallback: float = 1) -> Any:
        field = reader.get_field(f"llama.{name}")
        return field.contents() if field else fallback

    def values(name: str) -> np.ndarray:
        return gguf.dequantize(tensors[name].data, tensors[name].tensor_type).astype(np.float64)

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        bias = values(f"{name}.bias") if f"{name}.bias" in tensors else 0
        return x @ values(f"{name}.weight").T + bias

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        squares = np.mean(x * x, -1, keepdims=True) + key("attention.layer_norm_rms_epsilon")
        return x / np.sqrt(squares) * values(f"{name}.weight")

    heads, kv_heads = key("attention.head_count"), key("attention.head_count_kv")
    size = key("embedding_length") // heads
    frequencies = key("rope.freq_base") ** (-np.arange(0, size, 2) / size) / key(
        "rope.scaling.factor"
    )
    if "rope_freqs.weight" in tensors:
        frequencies /= values("rope_freqs.weight")
    turns = np.exp(1j * np.outer(np.arange(len(ids)), frequencies))[:, None]

    def split(x: np.ndarray, count: int, turned: bool) -> np.ndarray:
        x = x.reshape(len(ids), count, size)
        x = (x.view(np.complex128) * turns).view(np.float64) if turned else x
        return np.repeat(x.transpose(1, 0, 2), heads // count, axis=0)

    hidden_keys = np.triu(np.full((len(ids), len(ids)), -np.inf), 1)
    x = values("token_embd.weight")[ids]
    for layer in (f"blk.{index}" for index in range(key("block_count"))):
        normed = norm(x, f"{layer}.attn_norm")
        q = split(linear(normed, f"{layer}.attn_q"), heads, turned=True)
        k = split(linear(normed, f"{layer}.attn_k"), kv_heads, turned=True)
        v = split(linear(normed, f"{layer}.attn_v"), kv_heads, turned=False)
        mixed = softmax(q @ k.transpose(0, 2, 1) / np.sqrt(size) + hidden_keys) @ v
        x = x + linear(mixed.transpose(1, 0, 2).reshape(len(ids), -1), f"{layer}.attn_output")
        normed = norm(x, f"{layer}.ffn_norm")
        gate = linear(normed, f"{layer}.ffn_gate")
        gated = gate / (1 + np.exp(-gate)) * linear(normed, f"{layer}.ffn_up")
        x = x + linear(gated, f"{layer}.ffn_down")
    return linear(norm(x, "output_norm"), "output" if "output.weight" in tensors else "token_embd")
