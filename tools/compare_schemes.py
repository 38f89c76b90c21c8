"""Prints GPT-2's perplexity with its linear layers run through qk, in each quantization scheme."""

import argparse
import copy
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from gguf import GGMLQuantizationType
from schemes import texts
from schemes.layers import Activations, FloatLayer, QuantizedLayer, Scheme, load

WINDOW = 512
SCHEMES = [
    Scheme("static, per tensor", Activations.FIXED),
    Scheme("dynamic, per tensor", Activations.PER_TENSOR),
    Scheme("dynamic, per row", Activations.PER_ROW),
    Scheme("per row, rotation 64", Activations.PER_ROW, rotation=64),
    Scheme("per row, rotation 256", Activations.PER_ROW, rotation=256),
    Scheme("8-bit blocks, Q8_0", Activations.PER_BLOCK, blocks=GGMLQuantizationType.Q8_0),
    Scheme("5-bit blocks, Q5_0", Activations.PER_BLOCK, blocks=GGMLQuantizationType.Q5_0),
    Scheme("4-bit blocks, Q4_0", Activations.PER_BLOCK, blocks=GGMLQuantizationType.Q4_0),
]


@dataclass
class Predictions:
    """For each token but the first of its window."""

    losses: torch.Tensor
    likeliest: torch.Tensor


def last_states(body: torch.nn.Module, ids: torch.Tensor) -> list[torch.Tensor]:
    return [body(window[None], use_cache=False).last_hidden_state[0] for window in ids]


def predict(head: torch.nn.Module, states: list[torch.Tensor], ids: torch.Tensor) -> Predictions:
    losses, likeliest = [], []
    for state, window in zip(states, ids, strict=True):
        logits = head(state)[:-1]
        losses.append(torch.nn.functional.cross_entropy(logits, window[1:], reduction="none"))
        likeliest.append(logits.argmax(-1))
    return Predictions(torch.cat(losses).double(), torch.cat(likeliest))


def comparison(own: Predictions, exact: Predictions) -> str:
    excess = own.losses - exact.losses
    ratio = excess.mean().exp().item()
    error = ratio * excess.std().item() / math.sqrt(len(excess))
    same = (own.likeliest == exact.likeliest).double().mean().item()
    return f"{ratio - 1:+.1%} ± {error:.1%} | {same:.0%}"


def whole_windows(ids: list[int]) -> torch.Tensor:
    if len(ids) < WINDOW:
        sys.exit(f"the text has {len(ids)} tokens, and needs at least {WINDOW}")
    return torch.tensor(ids[: len(ids) // WINDOW * WINDOW]).view(-1, WINDOW)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev schemes", description=__doc__, allow_abbrev=False)
    parser.add_argument("--layers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="openai-community/gpt2", help="of GPT-2's architecture")
    parser.add_argument("--text", type=Path, metavar="FILE", help="to measure on")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        library = load(arguments.layers)
        text = arguments.text.read_text() if arguments.text else texts.prose()
        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model).float().eval()
    except OSError as error:
        sys.exit(str(error))
    ids = whole_windows(tokenizer.encode(text))
    body = model.base_model
    layers = {
        name: FloatLayer(module.weight.T, module.bias)
        for name, module in body.named_modules()
        if isinstance(module, transformers.Conv1D)
    }
    if not layers:
        sys.exit(f"{arguments.model} does not have GPT-2's architecture")
    head = FloatLayer(model.lm_head.weight, torch.zeros(len(model.lm_head.weight)))

    for name, layer in layers.items():
        body.set_submodule(name, layer)
    exact = predict(head, last_states(body, ids), ids)
    # Static scales come from another text than the one measured.
    for layer in (*layers.values(), head):
        layer.range = (0.0, 0.0)
    for state in last_states(body, whole_windows(tokenizer.encode(texts.licence()))[:2]):
        head(state)
    calibrated_head = copy.copy(head)

    print(f"Perplexity in float32: {exact.losses.mean().exp():.2f}, over {ids.numel()} tokens.\n")
    print("| scheme | perplexity | same token | with the output layer | same token |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for scheme in SCHEMES:
        for name, layer in layers.items():
            body.set_submodule(name, QuantizedLayer(library, layer, scheme))
        states = last_states(body, ids)
        heads = head, QuantizedLayer(library, calibrated_head, scheme)
        cells = (comparison(predict(each, states, ids), exact) for each in heads)
        print(f"| {scheme.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
