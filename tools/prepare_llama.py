"""Makes what the benchmark's language models need, and prints where it is.

NAME.gguf, as llama.cpp quantizes SmolLM2; text.json, the tokens of qk's licence; and NAME.npy, the
logits of the first 512 of those in float64.
"""

import json
import sys
from pathlib import Path

import llama_cpp
import numpy as np
from llama import smollm
from llama.float_run import float_logits


def quantize(name: str, path: Path) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name.upper()}")
    source, draft = smollm.model_file("bf16"), path.with_suffix(".partial")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(draft), settings):
        sys.exit(f"llama.cpp cannot quantize {source} to {name}")
    draft.rename(path)


def main() -> None:
    llama_cpp._logger.set_verbose(False)
    folder = smollm.CACHE / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    words = (Path(__file__).parents[1] / "LICENSE").read_text().split()
    ids = smollm.tokenizer().encode(" ".join(words)).ids
    (folder / "text.json").write_text(json.dumps(ids))
    for name in sys.argv[1:]:
        path = folder / f"{name}.gguf"
        if not path.with_suffix(".npy").exists():
            quantize(name, path)
            np.save(path.with_suffix(".npy"), float_logits(path, ids[:512]).astype(np.float32))
    print(folder)


if __name__ == "__main__":
    main()
