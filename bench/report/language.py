"""SmolLM2 in qk-llama and in llama.cpp, each in a new process on the same core."""

import itertools
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from install import ROOT, BenchError, python_with
from networks import Command, pin
from results import Row

FORMATS = ["q4_0", "q4_k_m"]
# The tokens of the prompt, and how many are generated after it.
PHASES = {"prompt_128": (128, 0), "after_64": (64, 32), "after_2048": (2048, 32)}
LANGUAGE_ROWS = [f"{name}/{phase}" for name in FORMATS for phase in [*PHASES, "divergence"]]
PEERS = ROOT / "bench/peers"


def output_of(command: Command, cores: int = 1) -> str:
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: pin(cores))
    if result.returncode:
        raise BenchError(f"{Path(command[0]).name} failed: {result.stderr.strip()}")
    return result.stdout + result.stderr


@dataclass
class LanguageModel:
    program: Path
    python: Path
    file: Path

    def arguments(self, tokens: int) -> Command:
        text = itertools.cycle(json.loads(self.file.with_name("text.json").read_text()))
        return [self.file, "--ids", ",".join(map(str, itertools.islice(text, tokens)))]

    def qk_rate(self, tokens: int, generated: int, threads: int) -> float:
        # The first token comes from the prompt's logits, at no cost.
        options = ["--generate", str(generated + 1), "--threads", str(threads)]
        command = [self.program, *self.arguments(tokens), *options]
        outputs = (output_of(command, threads) for _ in range(2 if tokens > 512 else 5))
        return max(float(re.findall(r"(\S+) a second", output)[-1]) for output in outputs)

    def speed(self, tokens: int, generated: int) -> Row:
        peer = [
            self.python,
            PEERS / "run_llama.py",
            *self.arguments(tokens),
            "--generate",
            str(generated),
        ]
        row: Row = {"qk_us": 1e6 / self.qk_rate(tokens, generated, 1)}
        row["peers"] = {"ggml": {"us": 1e6 / float(output_of(peer).split()[0])}}
        return row if generated else row | {"two_threads_us": 1e6 / self.qk_rate(tokens, 0, 2)}

    def divergence(self, *program: str | Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            logits = Path(folder, "logits.npy")
            output_of([*program, *self.arguments(512), "--logits", logits])
            return float(
                output_of(
                    [self.python, PEERS / "divergence.py", self.file.with_suffix(".npy"), logits]
                )
            )


def language_models(program: Path, names: list[str]) -> Iterator[tuple[str, str, LanguageModel]]:
    """Each FORMAT/NAME in its two parts, with the model in that format."""
    if not names:
        return
    python = python_with(ROOT / "tools/llama/requirements.txt")
    formats = dict.fromkeys(name.split("/")[0] for name in names)
    prepared = output_of([python, "-B", ROOT / "tools/prepare_llama.py", *formats])
    for family, name in (name.split("/") for name in names):
        file = Path(prepared.splitlines()[0], f"{family}.gguf")
        yield family, name, LanguageModel(program, python, file)


def language_rows(program: Path, names: list[str]) -> Iterator[Row]:
    for family, name, model in language_models(program, names):
        if name in PHASES:
            yield {"family": family, "name": name, **model.speed(*PHASES[name])}
        else:
            ours, theirs = (
                model.divergence(program),
                model.divergence(model.python, PEERS / "run_llama.py"),
            )
            yield {"family": family, "name": name, "divergence": {"qk": ours, "ggml": theirs}}
