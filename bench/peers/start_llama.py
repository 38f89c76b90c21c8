"""Times llama.cpp from opening a GGUF file to its first token, and prints that and its memory.

It calls the C interface, since the Python class adds work of its own.
"""

import argparse
import json
import re
import time
from pathlib import Path

import llama_cpp
import numpy as np


def resident_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--ids", required=True)
    parser.add_argument("--repack", type=int, required=True)
    parser.add_argument("--flash", type=int, required=True)
    arguments = parser.parse_args()
    ids = list(map(int, arguments.ids.split(",")))
    # With no callback of Python's, and no terminal, the log costs next to nothing.
    llama_cpp.llama_log_set(llama_cpp.llama_log_callback(), None)
    llama_cpp.llama_backend_init()
    loading = llama_cpp.llama_model_default_params()
    loading.use_extra_bufts = bool(arguments.repack)
    running = llama_cpp.llama_context_default_params()
    running.n_ctx = running.n_batch = running.n_ubatch = len(ids)
    running.n_threads = running.n_threads_batch = 1
    running.flash_attn_type = arguments.flash
    tokens = (llama_cpp.llama_token * len(ids))(*ids)

    before, start = resident_mib("VmRSS"), time.perf_counter()
    model = llama_cpp.llama_model_load_from_file(arguments.model.encode(), loading)
    context = llama_cpp.llama_init_from_model(model, running)
    if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, len(ids))):
        raise RuntimeError("llama_decode failed")
    vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
    np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (vocabulary,)).argmax()
    milliseconds = 1e3 * (time.perf_counter() - start)
    print(json.dumps({"ms": milliseconds, "peak_mib": resident_mib("VmHWM") - before}))


if __name__ == "__main__":
    main()
