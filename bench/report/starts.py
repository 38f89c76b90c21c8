"""Starting from stored weights: opening against packing, and the time to a first token."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from install import BenchError, build_real_layers
from language import FORMATS, PEERS, LanguageModel, language_models, output_of
from networks import Command, pin
from results import Row

OPENING_ROWS = ["resnet50/opening"]
FIRST_TOKEN_ROWS = [f"{name}/first_token" for name in FORMATS]
PROMPT_TOKENS = 16
TURNS = 5


def opening_rows(program: Path, models: Path, names: list[str]) -> Iterator[Row]:
    for family, name in (name.split("/") for name in names):
        layers = build_real_layers(models, [family])[0]
        with tempfile.TemporaryDirectory() as folder:
            times = json.loads(output_of([program, layers, Path(folder, "stored")]))
        yield {"family": family, "name": name, **times}


def first_token(command: Command) -> Row:
    """From before the process exists until its first byte of output."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=lambda: pin(1)
    ) as child:
        assert child.stdout and child.stderr
        child.stdout.read(1)
        milliseconds = 1e3 * (time.perf_counter() - start)
        errors = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status or "note:" in errors:
        raise BenchError(f"qk-llama: {errors.strip()}")
    return {"ms": milliseconds, "peak_mib": usage.ru_maxrss / 1024}


def first_token_row(model: LanguageModel, cache: Path) -> Row:
    prompt = model.arguments(PROMPT_TOKENS)
    plain: Command = [model.program, *prompt, "--generate", "1"]
    first_token([*plain, "--cache", cache])
    runs: dict[str, list[Row]] = {"qk": [], "no_cache": [], "ggml": []}
    for _ in range(TURNS):
        runs["qk"].append(first_token([*plain, "--cache", cache]))
        runs["no_cache"].append(first_token(plain))
        for repack, flash in itertools.product("01", repeat=2):
            peer: Command = [model.python, PEERS / "start_llama.py", *prompt]
            report = output_of([*peer, "--repack", repack, "--flash", flash]).splitlines()[0]
            runs["ggml"].append(json.loads(report) | {"setup": f"repack={repack} flash={flash}"})
    best = {name: min(results, key=lambda run: run["ms"]) for name, results in runs.items()}
    return best["qk"] | {
        "no_cache": best["no_cache"],
        "peers": {"ggml": best["ggml"]},
        "file_mib": model.file.stat().st_size / 2**20,
    }


def first_token_rows(program: Path, names: list[str]) -> Iterator[Row]:
    for family, name, model in language_models(program, names):
        with tempfile.TemporaryDirectory() as folder:
            yield {"family": family, "name": name, **first_token_row(model, Path(folder, "cache"))}
