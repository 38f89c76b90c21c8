"""A sentence encoder, quantized dynamically or statically."""

from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from zoo.export import Built, Feeds, quantize_dynamic
from zoo.smoothing import quantize_products

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TEXTS = {
    "paragraph": "The ferry left the harbour an hour before dawn, and by the time the sun was up "
    "the coast had sunk out of sight. Most of the passengers slept on the benches, while a few "
    "stood at the rail and watched the gulls that followed the wake. At noon the wind turned, the "
    "sea grew rough, and the captain announced that they would reach the island two hours late. "
    "Nobody seemed to mind, for the cook had just opened the galley and the smell of fish soup "
    "filled the lower deck. When the lighthouse came into view at last, the children ran to the "
    "bow and began to wave at the people on the pier.",
    "question": "How many integers fit in one vector register?",
    "recipe": "Whisk 3 eggs with 200 g of sugar, fold in the flour, and bake for 25 minutes.",
    "word": "Hello",
}


def tokenized() -> dict[str, Feeds]:
    tokenizer: Any = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    samples = {}
    for name, text in TEXTS.items():
        tokens = tokenizer.encode(text)
        fields = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        # The tokenizer pads to 128. Keep a little of that, so that the mask has work to do.
        length = sum(tokens.attention_mask) + 2
        samples[name] = {key: np.array([row[:length]], np.int64) for key, row in fields.items()}
    return samples


def of_length(length: int) -> dict[str, Feeds]:
    """The texts' words, repeated or cut to this many tokens, from two starting points."""
    rows = [feeds["input_ids"][feeds["attention_mask"] == 1] for feeds in tokenized().values()]
    first, last = rows[0][[0, -1]]
    words = np.concatenate([row[1:-1] for row in rows])
    samples = {}
    for start in (0, 60):
        ids = np.array([[first, *np.resize(np.roll(words, -start), length - 2), last]])
        samples[f"from_{start}"] = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
    return samples


def build_minilm(static: bool, length: int | None = None) -> Built:
    model = onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    samples = of_length(length) if length else tokenized()
    quantized = quantize_products(model, samples) if static else quantize_dynamic(model)
    return Built(quantized, f"`{REPOSITORY}`", samples)
