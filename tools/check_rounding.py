"""Runs ONNX Runtime, LiteRT, gemmlowp and TVM on tie-heavy data, and compares qk with them.

The library's tests do qk's side, on each instruction set and in the scalar reference.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from rounding.draw import Drawer

ROOT = Path(__file__).resolve().parents[1]
MODULES = {"ort": "ort", "litert": "litert", "gemmlowp": "gemmlowp", "tvm": "tvm_intrinsics"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(MODULES)}")
    add("--tests", type=Path, default=ROOT / "build/bin/library_tests")
    add("--write-vectors", type=Path, metavar="FILE", help="write a small set, and check nothing")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in MODULES]:
        parser.error(f"no framework named {', '.join(unknown)}; choose from {', '.join(MODULES)}")
    if not arguments.write_vectors and not arguments.tests.is_file():
        parser.error(f"{arguments.tests} does not exist; build library_tests first")
    return arguments


def lines(
    framework: ModuleType, op: str, dtype: str, count: int, side: int, channels: int
) -> Iterator[str]:
    drawer = Drawer(
        zlib.crc32(f"{framework.__name__} {op} {dtype}".encode()), dtype, side, channels
    )
    for _ in range(count):
        case = drawer.case(op)
        framework.run(case, drawer.random)
        yield case.line(framework.ROUNDING) + "\n"


def compare(tests: Path, vectors: Iterator[str]) -> tuple[bool, list[int]]:
    """Whether all agree, and the counts of the table on the worst instruction set."""
    with tempfile.TemporaryDirectory() as folder:
        path, report = Path(folder) / "vectors.txt", Path(folder) / "report.json"
        path.write_text("".join(vectors))
        command = [
            str(tests.absolute()),
            "--gtest_filter=FrameworkVectors.*",
            f"--gtest_output=json:{report}",
        ]
        environment = os.environ | {"QK_VECTORS": str(path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout[:2000], file=sys.stderr)
        runs = json.loads(report.read_text())["testsuites"][0]["testsuite"]
    counts = [max(int(run[key]) for run in runs) for key in ("outputs", "telling", "wrong")]
    return done.returncode == 0, counts


def main() -> int:
    arguments = parse_arguments()
    frameworks = [
        importlib.import_module(f"rounding.{MODULES[name]}") for name in arguments.names or MODULES
    ]
    if arguments.write_vectors:
        text = "# Written by tools/check_rounding.py --write-vectors.\n"
        for framework in frameworks:
            text += f"# {framework.NAME}\n"
            for op, dtype in framework.CHECKS:
                text += "".join(lines(framework, op, dtype, 2, 4, 3))
        arguments.write_vectors.write_text(text)
        return 0
    print("| framework | operator | type | outputs | another rounding changes | qk differs |")
    print("| --- | --- | --- | ---: | ---: | ---: |")
    all_agree = True
    for framework in frameworks:
        for op, dtype in framework.CHECKS:
            agree, counts = compare(arguments.tests, lines(framework, op, dtype, 128, 16, 32))
            cells = [framework.NAME, op, dtype, *(f"{count:,}" for count in counts)]
            print(f"| {' | '.join(cells)} |", flush=True)
            all_agree &= agree
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
