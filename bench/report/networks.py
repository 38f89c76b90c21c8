"""Whole models: qk-run and the peers take turns, each in a new process on the same core."""

import json
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from install import BenchError
from results import Row

NETWORKS = ["resnet18", "resnet50", "mobilenetv2", "minilm_dynamic", "minilm_static"]
GRAPHS = ["pad", "resize_linear", "prelu", "prelu_between_layers", "shuffle_between_layers"]
NETWORK_REPEATS = 20
GRAPH_REPEATS = 50
# What qk-run must reach against the model run node by node in float.
MIN_COSINE = 0.99
MAX_GRAPH_STEPS = 1

Command = list[str | Path]


def pin() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


@dataclass
class Track:
    """Where qk-run and its rivals race, and what they report beside their times."""

    runner: Path
    python: Path | None
    peers: list[str]
    turns: int
    versions: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def measure(self, name: str, folder: Path, repeats: int) -> Row:
        command: Command = [self.runner]
        if self.python and name in self.peers:
            command = [self.python, Path(__file__).parents[1] / "peers/run_model.py", name]
        command += [folder / "model.onnx", *sorted(folder.glob("input_*.npy"))]
        command += ["--repeat", str(repeats), "--expect", folder / "output_0.npy"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=pin) as child:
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

    def race(self, folders: list[Path], repeats: int) -> list[Row]:
        """A model's turns lie far apart, so that a slow spell of the machine spoils only one."""
        runs: dict[Path, dict[str, list[Row]]] = {folder: defaultdict(list) for folder in folders}
        for _ in range(self.turns):
            for folder, results in runs.items():
                for name in ["qk", *self.peers]:
                    results[name].append(self.measure(name, folder, repeats))
                if (neighbour := folder.with_suffix(".neighbour")).exists():
                    results["neighbour"].append(self.measure("qk", neighbour, repeats))
        return [model_row(folder.name, results) for folder, results in runs.items()]

    def networks(self, folders: list[Path]) -> list[Row]:
        rows = self.race(folders, NETWORK_REPEATS)
        for row, folder in zip(rows, folders, strict=True):
            row["weights"] = json.loads((folder / "about.json").read_text())["weights"]
            if not row["cosine"] >= MIN_COSINE:
                self.errors.append(f"networks/{row['name']}: the cosine is {row['cosine']}")
        return rows

    def graphs(self, folders: list[Path]) -> list[Row]:
        """These are so short that a peer's call from Python counts, so that is subtracted."""
        if not folders:
            return []
        *rows, empty = self.race([*folders, folders[0].with_name("overhead")], GRAPH_REPEATS)
        for row in rows:
            row["family"] = "runner"
            for name, peer in row["peers"].items():
                peer["overhead_us"] = empty["peers"][name]["us"]
                peer["us"] -= peer["overhead_us"]
            if not (steps := row["largest_difference"]) <= MAX_GRAPH_STEPS:
                self.errors.append(f"graphs/{row['name']}: an output is {steps} steps off")
        return rows


def model_row(name: str, runs: dict[str, list[Row]]) -> Row:
    best = {
        program: {key: min(run[key] for run in results) for key in results[0]}
        for program, results in runs.items()
    }
    ours = best.pop("qk")
    row = {"name": name, "qk_us": ours.pop("us"), **ours, "peers": best}
    if neighbour := best.pop("neighbour", None):
        row["neighbour"] = {"us": neighbour["us"], "setup": "without the step"}
    return row
