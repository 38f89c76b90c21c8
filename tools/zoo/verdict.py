"""Runs qk-run on a cached model's samples, and judges the results."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from zoo.oracle import fused_session

MIN_COSINE = 0.99
# Some models amplify a rounding so much that ONNX Runtime's own integer kernels miss that. qk-run
# must then give their result.
MIN_FUSED_COSINE = 0.999999
PRODUCTS_IN_STEP = {"qconv": 1, "qconv_transpose": 1, "qdense": 1, "qmatmul": 1, "qattention": 2}
ALL_INTEGER = {"resnet18"}
# A step of these is left of an attention, a norm or a GELU that the runner did not recognize.
SPELLED_OUT = {"Erf", "ReduceMean", "Softmax", "Tanh", "qsoftmax"}
HAS_LONE_SOFTMAX = {"yolo_dynamic"}


@dataclass
class Verdict:
    name: str
    weights: str
    quantized_products: int
    integer_products: int = 0
    float_steps: int = 0
    cosines: list[float] = field(default_factory=list)
    classes: list[tuple[str, str, str]] = field(default_factory=list)  # Sample, qk's, the oracle's.
    matches_fused: bool = False  # Whether a sample passed only in that way.
    failures: list[str] = field(default_factory=list)


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    """0 where it is undefined, so that zeros, NaN and a wrong shape all fail."""
    if a.shape != b.shape:
        return 0.0
    a, b = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
    norms = np.linalg.norm(a) * np.linalg.norm(b)
    return float(a @ b / norms) if 0 < norms < np.inf else 0.0


def centred_cosine(a: np.ndarray, b: np.ndarray) -> float:
    """An offset that all logits share brings any two results' plain cosine close to 1."""
    return cosine(a - a.mean(), b - b.mean())


def run_sample(runner: Path, model: Path, sample: Path) -> tuple[np.ndarray, list[dict[str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        out, report = Path(folder) / "out", Path(folder) / "report.json"
        inputs = sorted(sample.glob("input_*.npy"))
        command = [runner, model, *inputs, "--out", out, "--report", report]
        subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        return np.load(out / "output_0.npy"), json.loads(report.read_text())["steps"]


def run_fused(model: Path, sample: Path) -> np.ndarray:
    session = fused_session(onnx.load(model))
    ports = enumerate(session.get_inputs())
    return session.run(None, {port.name: np.load(sample / f"input_{i}.npy") for i, port in ports})[
        0
    ]


def judge(runner: Path, folder: Path) -> Verdict:
    about = json.loads((folder / "about.json").read_text())
    verdict = Verdict(folder.name, about["weights"], about["quantized_products"])
    fail = verdict.failures.append
    previous = np.zeros(1)
    for name in about["samples"]:
        sample = folder / "samples" / name
        try:
            output, steps = run_sample(runner, folder / "model.onnx", sample)
        except subprocess.CalledProcessError as error:
            fail(f"{name}: qk-run stopped with status {error.returncode}: {error.stderr.strip()}")
            return verdict
        expected = np.load(sample / "output_0.npy")
        verdict.cosines.append(min(cosine(output, expected), centred_cosine(output, expected)))
        if verdict.cosines[-1] < MIN_COSINE:
            fused = run_fused(folder / "model.onnx", sample)
            to_fused = min(cosine(output, fused), centred_cosine(output, fused))
            verdict.matches_fused = True
            if to_fused < MIN_FUSED_COSINE:
                fail(f"{name}: the cosine is {verdict.cosines[-1]:.4f}, and as fused {to_fused}")
        if centred_cosine(previous, expected) >= MIN_COSINE:
            fail(f"{name}: the model gives this for another input too, so a match proves nothing")
        previous = expected
        if about["classes"]:
            ours, theirs = (about["classes"][logits.argmax()] for logits in (output, expected))
            verdict.classes.append((name, ours, theirs))
            if output.argmax() != expected.argmax():
                fail(f"{name}: qk-run says {ours}, and ONNX Runtime {theirs}")

    verdict.float_steps = sum(step["kind"] == "float" for step in steps)
    verdict.integer_products = sum(PRODUCTS_IN_STEP.get(step["op"], 0) for step in steps)
    if verdict.integer_products != verdict.quantized_products:
        fail(f"{verdict.integer_products} of {verdict.quantized_products} products ran in integers")
    left = SPELLED_OUT & {step["op"] for step in steps}
    if left and verdict.name not in HAS_LONE_SOFTMAX:
        fail(f"a spelled-out form was not recognized: {', '.join(sorted(left))} still ran")
    if verdict.name in ALL_INTEGER and verdict.float_steps:
        fail(f"{verdict.float_steps} steps ran in float")
    return verdict
