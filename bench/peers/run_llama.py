"""Times llama.cpp on a GGUF file, and prints its best tokens a second as JSON."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import llama_cpp
import numpy as np


def load(path: str, tokens: int, flash: bool, all_logits: bool = False) -> llama_cpp.Llama:
    return llama_cpp.Llama(
        path,
        n_ctx=tokens,
        n_threads=1,
        n_threads_batch=1,
        flash_attn=flash,
        logits_all=all_logits,
        verbose=False,
    )


def rates(model: llama_cpp.Llama, ids: list[int], generated: int) -> Iterator[float]:
    """Of the prompt, or of generating after it."""
    model.eval(ids)
    for _ in range(3):
        model.n_tokens = len(ids) if generated else 0
        start = time.perf_counter()
        for batch in [[token] for token in ids[:generated]] or [ids]:
            model.eval(batch)
        yield (generated or len(ids)) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--ids", required=True)
    parser.add_argument("--generate", type=int, default=0)
    parser.add_argument("--logits", type=Path, help="write these instead")
    arguments = parser.parse_args()
    ids = list(map(int, arguments.ids.split(",")))
    if arguments.logits:
        model = load(arguments.model, len(ids), flash=False, all_logits=True)
        model.eval(ids)
        return np.save(arguments.logits, model.scores[: len(ids)])
    models = (
        load(arguments.model, len(ids) + arguments.generate, flash) for flash in (False, True)
    )
    print(
        json.dumps(max(rate for model in models for rate in rates(model, ids, arguments.generate)))
    )


if __name__ == "__main__":
    main()
