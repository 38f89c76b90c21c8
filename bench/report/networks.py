"""Whole models: qk-run and the peers take turns, each in a new process on the same core."""

import json
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from install import BenchError
from results import Row

# The runs in each turn: a few tenths of a second of them, and at least two.
NETWORKS = {
    "resnet18": 20,
    "resnet50": 10,
    "mobilenetv2": 20,
    "minilm_dynamic_16": 20,
    "minilm_dynamic": 12,
    "minilm_dynamic_384": 5,
    "minilm_static": 12,
    "vit_tiny_static": 12,
    "whisper_encoder": 2,
    "yolo_dynamic": 4,
}
FLOAT_GRAPHS = ["float_depthwise", "float_conv3x3", "float_conv1x1", "float_16_columns"]
GRAPHS = ["pad", "resize_linear", "prelu", "prelu_between_layers", "shuffle_between_layers"]
GRAPHS += FLOAT_GRAPHS
GRAPH_REPEATS = 50
# What qk-run must reach against the model run node by node in float.
MIN_COSINE = 0.99
MAX_GRAPH_STEPS = 1
MAX_FLOAT_ERROR = 1e-4

Command = list[str | Path]


def pin(cores: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])


@dataclass
class Track:
    """Where qk-run and its rivals race, and what they report beside their times."""

    runner: Path
    python: Path | None
    peers: list[str]
    turns: int
    versions: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def measure(self, name: str, folder: Path, repeats: int, threads: int = 1) -> Row:
        command: Command = [self.runner, "--threads", str(threads)]
        if self.python and name in self.peers:
            command = [self.python, Path(__file__).parents[1] / "peers/run_model.py", name]
        command += [folder / "model.onnx", *sorted(folder.glob("input_*.npy"))]
        command += ["--repeat", str(repeats), "--expect", folder / "output_0.npy"]
        start = partial(pin, threads)
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, preexec_fn=start
        ) as child:
            assert child.stdout
            text = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)

        def number(label: str) -> float | None:
            found = re.search(rf"{label} ([-\d.e+]+|nan|inf)", text, re.MULTILINE)
            return float(found[1]) if found else None

        best, load, cosine = number("^time: best"), number("^load:"), number("cosine")
        if status or best is None or load is None or cosine is None:
            raise BenchError(f"failed: {' '.join(map(str, command))}")
        if version := re.search(r"^version: (.*)", text, re.MULTILINE):
            self.versions[name] = version[1]
        peak_kib = usage.ru_maxrss - (number("^memory before loading:") or 0)
        result = {"us": best * 1e3, "load_ms": load, "peak_mib": peak_kib / 1024, "cosine": cosine}
        difference = number("largest difference")
        return result if difference is None else result | {"largest_difference": difference}

    def race(self, repeats: dict[Path, int], two_threads: bool = False) -> list[Row]:
        """A model's turns lie far apart, so that a slow spell of the machine spoils only one."""
        runs: dict[Path, dict[str, list[Row]]] = {folder: defaultdict(list) for folder in repeats}
        for _ in range(self.turns):
            for folder, results in runs.items():
                for name in ["qk", *self.peers]:
                    results[name].append(self.measure(name, folder, repeats[folder]))
                if two_threads:
                    results["two_threads"].append(self.measure("qk", folder, repeats[folder], 2))
                if (neighbour := folder.with_suffix(".neighbour")).exists():
                    results["neighbour"].append(self.measure("qk", neighbour, repeats[folder]))
        return [model_row(folder.name, results) for folder, results in runs.items()]

    def networks(self, folders: list[Path]) -> list[Row]:
        repeats = {folder: NETWORKS[folder.name] for folder in folders}
        rows = self.race(repeats, two_threads=(os.cpu_count() or 1) > 1)
        for row, folder in zip(rows, folders, strict=True):
            row["weights"] = json.loads((folder / "about.json").read_text())["weights"]
            if not row["cosine"] >= MIN_COSINE:
                self.errors.append(f"networks/{row['name']}: the cosine is {row['cosine']}")
        return rows

    def graphs(self, folders: list[Path]) -> list[Row]:
        """These are so short that a peer's call from Python counts, so that is subtracted."""
        if not folders:
            return []
        overhead = folders[0].with_name("overhead")
        *rows, empty = self.race(dict.fromkeys([*folders, overhead], GRAPH_REPEATS))
        for row in rows:
            floats = row["name"] in FLOAT_GRAPHS
            row["family"] = "runner_float" if floats else "runner"
            for name, peer in row["peers"].items():
                peer["overhead_us"] = empty["peers"][name]["us"]
                peer["us"] -= peer["overhead_us"]
            limit, unit = (MAX_FLOAT_ERROR, "") if floats else (MAX_GRAPH_STEPS, " steps")
            if not (error := row["largest_difference"]) <= limit:
                self.errors.append(f"graphs/{row['name']}: an output is {error}{unit} off")
        return rows


def model_row(name: str, runs: dict[str, list[Row]]) -> Row:
    best = {
        program: {key: min(run[key] for run in results) for key in results[0]}
        for program, results in runs.items()
    }
    ours = best.pop("qk")
    row = {"name": name, "qk_us": ours.pop("us"), **ours, "peers": best}
    if two_threads := best.pop("two_threads", None):
        row["two_threads_us"] = two_threads["us"]
    if neighbour := best.pop("neighbour", None):
        row["neighbour"] = {"us": neighbour["us"], "setup": "without the step"}
    return row
