"""Run qk-run over ONNX's node tests, as the onnx package makes them.

Fails on any wrong result or crash, and on a refusal of what docs/runner-operators.md claims.
"""

from __future__ import annotations

import argparse
import copy
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

MANUAL = Path(__file__).resolve().parent.parent / "docs" / "runner-operators.md"
TYPES = {
    TensorProto.FLOAT,
    TensorProto.INT8,
    TensorProto.UINT8,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.BOOL,
}
# A sum that cancels, as in 1 + erf(x), keeps the rounding error of its terms: a few units in the
# last place of the largest result. That is allowed on top of the suite's own tolerance.
ROUNDING = 4 * np.finfo(np.float32).eps


def claimed_operators() -> set[str]:
    """The second column of the manual's table of operators."""
    table = MANUAL.read_text().split("## Operators")[1].split("\n## ")[0]
    cells = [line.split("|")[2] for line in table.splitlines() if line.startswith("|")]
    return set(re.findall(r"\b[A-Z]\w+", " ".join(cells)))


def as_array(value: Any) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def types_of(graph: onnx.GraphProto) -> set[int]:
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    types |= {tensor.data_type for tensor in graph.initializer}
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.name == "to":
            types.add(attribute.i)
        if attribute.HasField("t"):
            types.add(attribute.t.data_type)
    return types


def trains_or_indexes(node: onnx.NodeProto, inputs: dict[str, Any]) -> bool:
    """Whether the node needs what the manual leaves out: training, a mask, or a pool's indices."""
    if node.op_type == "Dropout" and len(node.input) > 2 and inputs.get(node.input[2]):
        return True
    return node.op_type in ("BatchNormalization", "Dropout", "MaxPool") and len(node.output) > 1


def expected_outputs(model: onnx.ModelProto, inputs: dict[str, Any], given: Any) -> Any:
    """The test's own, but for an average pool that is to count its padding and has none.

    ONNX's reference then counts what ceil_mode lets hang over the edge, which ONNX Runtime
    does not. Without padding, count_include_pad must make no difference.
    """
    names = {attribute.name for attribute in model.graph.node[0].attribute}
    if "count_include_pad" not in names or names & {"pads", "auto_pad"}:
        return given
    uncounted = copy.deepcopy(model)
    for attribute in uncounted.graph.node[0].attribute:
        if attribute.name == "count_include_pad":
            attribute.i = 0
    return ReferenceEvaluator(uncounted).run(None, inputs)


def difference(got: np.ndarray, want: np.ndarray) -> str | None:
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        right = np.isclose(got, want, rtol=1e-3, atol=1e-7 + ROUNDING * largest, equal_nan=True)
    else:
        right = got == want
    if right.all():
        return None
    return f"differs in {np.sum(~right)} places, first {got[~right][0]} for {want[~right][0]}"


def judge(runner: Path, case: Any, operators: set[str], folder: Path) -> tuple[str, str]:
    """Returns a verdict and its details. Verdicts in capitals are failures."""
    graph = case.model.graph
    if not all(node.op_type in operators and not node.domain for node in graph.node):
        return "not run: other operators", ""
    if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
        return "not run: not tensors", ""
    onnx.save(case.model, folder / "model.onnx")
    for inputs, outputs in case.data_sets:
        named = {
            value.name: as_array(data) for value, data in zip(graph.input, inputs, strict=True)
        }
        command: list[str | Path] = [runner, folder / "model.onnx", "--out", folder]
        for index, array in enumerate(named.values()):
            command.append(folder / f"input_{index}.pb")
            onnx.save_tensor(numpy_helper.from_array(array), command[-1])
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        if done.returncode not in (0, 1):
            return "CRASHED", f"exit status {done.returncode}"
        if done.returncode == 1:
            if not types_of(graph) <= TYPES:
                return "refused: other types", ""
            if any(trains_or_indexes(node, named) for node in graph.node):
                return "refused: training, masks or indices", ""
            return "REFUSED", done.stderr.strip()
        for index, want in enumerate(expected_outputs(case.model, named, outputs)):
            if problem := difference(np.load(folder / f"output_{index}.npy"), as_array(want)):
                return "WRONG", f"output {index} {problem}"
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runner", type=Path, required=True, help="the path of qk-run")
    parser.add_argument("--filter", default="", help="a regular expression for the tests' names")
    args = parser.parse_args()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some tests overflow or divide by zero on purpose.
        cases = [case for case in collect_testcases() if re.search(args.filter, case.name)]
    operators = claimed_operators()
    verdicts: Counter[str] = Counter()
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            verdict, details = judge(args.runner.resolve(), case, operators, Path(folder))
        verdicts[verdict] += 1
        if verdict.isupper():
            print(f"{verdict} {case.name}: {details}", flush=True)
    print(f"onnx {onnx.__version__}: {len(cases)} tests")
    for verdict, number in sorted(verdicts.items()):
        print(f"{number:6} {verdict}")
    return int(verdicts["passed"] == 0 or any(verdict.isupper() for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
