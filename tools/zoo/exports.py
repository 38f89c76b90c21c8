"""Tiny transformers with random weights, as each of PyTorch's two exporters writes them."""

from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import nn

from zoo.export import Built, Feeds, export_named, quantize_dynamic

VOCABULARY, WIDTH, HIDDEN, HEADS = 200, 64, 128, 4
# The batch and the length. The first is the export's example, so the others try its dynamic axes.
SAMPLE_SIZES = [(2, 12), (1, 7), (3, 33)]

TEXT = {"vocab_size": VOCABULARY, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
BLOCKS = TEXT | {
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_hidden_layers": 2,
    "initializer_range": 0.1,  # The default leaves the attention of so narrow a model uniform.
}
T5 = TEXT | {"d_model": WIDTH, "d_ff": HIDDEN, "d_kv": 16, "num_heads": HEADS, "num_layers": 2}
EAGER = {"attn_implementation": "eager"}  # For models on whose default the dynamo exporter fails.
SWIN = {"image_size": 32, "patch_size": 2, "window_size": 4, "embed_dim": 32}
SWIN_STAGES = {"depths": [2, 2], "num_heads": [2, 4], "initializer_range": 0.1}
WAVE = {"conv_dim": [32, 32], "conv_kernel": [10, 3], "conv_stride": [5, 2]}
WAVE_POSITIONS = {"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
TOKENS = ("input_ids", "attention_mask")
ENCODED = ("encoder_hidden_states", "encoder_attention_mask")


class Architecture(NamedTuple):
    model_type: str
    config: dict[str, Any]
    inputs: tuple[str, ...] = TOKENS
    part: str = ""  # The submodule to export.


ARCHITECTURES = {
    "bert": Architecture("bert", BLOCKS, (*TOKENS, "token_type_ids")),
    "roberta": Architecture("roberta", BLOCKS),
    "gpt2": Architecture("gpt2", BLOCKS),
    "llama": Architecture("llama", BLOCKS | {"num_key_value_heads": 2}),
    "t5_encoder": Architecture("t5", T5 | EAGER, part="encoder"),
    "t5_decoder": Architecture("t5", T5 | EAGER, ("input_ids", *ENCODED), part="decoder"),
    "swin": Architecture("swin", SWIN | SWIN_STAGES | EAGER, ("pixel_values",)),
    "wav2vec2": Architecture("wav2vec2", BLOCKS | WAVE | WAVE_POSITIONS, ("input_values",)),
}


class HiddenStates(nn.Module):
    """Takes a transformers model's named inputs in order, and gives its last hidden state."""

    def __init__(self, model: nn.Module, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs = model, inputs

    def forward(self, *values: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.inputs, values, strict=True))).last_hidden_state


def padding_mask(batch: int, length: int) -> np.ndarray:
    return (np.arange(length) < length - 2 * np.arange(batch)[:, None]).astype(np.int64)


def random_feeds(names: tuple[str, ...], batch: int, length: int) -> Feeds:
    rng = np.random.default_rng(length)
    feeds = {
        "input_ids": rng.integers(3, VOCABULARY, (batch, length)),
        "attention_mask": padding_mask(batch, length),
        "token_type_ids": rng.integers(0, 2, (batch, length)),
        "encoder_hidden_states": rng.standard_normal((batch, length + 3, WIDTH), np.float32),
        "encoder_attention_mask": padding_mask(batch, length + 3),
        "pixel_values": rng.standard_normal((batch, 3, 32, 32), np.float32),
        "input_values": rng.standard_normal((batch, 40 * length), np.float32),
    }
    return {name: feeds[name] for name in names}


def dynamic_axes(name: str) -> dict[int, str]:
    if name == "pixel_values":
        return {0: "batch"}
    return {0: "batch", 1: "encoder_length" if name in ENCODED else "length"}


def build_export(name: str, dynamo: bool) -> Built:
    model_type, settings, inputs, part = ARCHITECTURES[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, use_cache=False, **settings)
    net = transformers.AutoModel.from_config(config)
    with torch.no_grad():  # An exporter drops or merges the zeros and ones that these start as.
        for vector in (values for values in net.parameters() if values.ndim == 1):
            vector += 0.1 * torch.randn_like(vector)
    samples = {f"{b}x{n}": random_feeds(inputs, b, n) for b, n in SAMPLE_SIZES}
    model = export_named(
        HiddenStates(net.get_submodule(part), inputs),
        next(iter(samples.values())),
        {port: dynamic_axes(port) for port in inputs},
        dynamo,
    )
    return Built(quantize_dynamic(model), "random", samples)
