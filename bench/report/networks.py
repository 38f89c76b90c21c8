"""Whole networks: qk-run and ONNX Runtime take turns, each in a new process on the same core."""

import os
import re
import subprocess
from pathlib import Path

from install import BenchError
from results import Row

NETWORKS = ["resnet18", "resnet50", "mobilenetv2", "minilm_dynamic", "minilm_static"]
REPEATS = 20


def pin() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure(command: list[str | Path]) -> Row:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=pin) as child:
        assert child.stdout
        text = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    best = re.search(r"^time: best ([\d.]+) ms", text, re.MULTILINE)
    load = re.search(r"^load: ([\d.]+) ms", text, re.MULTILINE)
    if status or not best or not load:
        raise BenchError(f"failed: {' '.join(map(str, command))}")
    idle = re.search(r"^memory before loading: (\d+) KiB", text, re.MULTILINE)
    peak_kib = usage.ru_maxrss - (int(idle[1]) if idle else 0)
    return {"us": float(best[1]) * 1e3, "load_ms": float(load[1]), "peak_mib": peak_kib / 1024}


def measure_network(folder: Path, runner: Path, python: Path | None, turns: int) -> Row:
    """Without a Python that has ONNX Runtime, only qk-run."""
    files = [folder / "model.onnx", *sorted(folder.glob("input_*.npy"))]
    programs: dict[str, list[str | Path]] = {"qk": [runner]}
    if python:
        programs["onnxruntime"] = [python, Path(__file__).parents[1] / "peers/onnxruntime_run.py"]
    runs: dict[str, list[Row]] = {name: [] for name in programs}
    for _ in range(turns):
        for name, program in programs.items():
            runs[name].append(measure([*program, *files, "--repeat", str(REPEATS)]))
    best = {
        name: {key: min(run[key] for run in results) for key in results[0]}
        for name, results in runs.items()
    }
    ours = best.pop("qk")
    return {"name": folder.name, "qk_us": ours.pop("us"), **ours, "peers": best}
