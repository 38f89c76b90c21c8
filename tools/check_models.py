"""Builds real quantized models, checks qk-run against ONNX Runtime on them, and prints Markdown."""

import argparse
import shutil
import sys
from pathlib import Path

from zoo.cache import BUILDERS, build_into
from zoo.verdict import Verdict, judge

ROOT = Path(__file__).resolve().parents[1]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(BUILDERS)}")
    add("--runner", type=Path, default=ROOT / "build/bin/qk-run")
    add("--cache", type=Path, default=ROOT / ".deps/models", help="where models are built, once")
    add("--build-only", action="store_true", help="fill the cache and check nothing")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BUILDERS]:
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(BUILDERS)}")
    arguments.runner = arguments.runner.absolute()
    if not arguments.build_only and not shutil.which(arguments.runner):
        parser.error(f"{arguments.runner} is not a program; build qk-run first")
    return arguments


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


def model_row(verdict: Verdict) -> list[str]:
    return [
        f"`{verdict.name}`",
        verdict.weights,
        f"{min(verdict.cosines):.5f}" if verdict.cosines else "-",
        f"{verdict.integer_products} of {verdict.quantized_products}",
        str(verdict.float_steps),
        "FAIL" if verdict.failures else "pass, as fused" if verdict.matches_fused else "pass",
    ]


def main() -> int:
    arguments = parse_arguments()
    names = arguments.names or list(BUILDERS)
    for name in names:
        if not (arguments.cache / name).exists():
            print(f"Building {arguments.cache / name}", file=sys.stderr)
            try:
                build_into(arguments.cache, name)
            except OSError as error:
                sys.exit(f"Cannot build {name}: {error}")
    if arguments.build_only:
        return 0

    verdicts = [judge(arguments.runner, arguments.cache / name) for name in names]
    header = ["model", "weights", "lowest cosine", "products in integers", "float steps", "result"]
    print_table(header, [model_row(verdict) for verdict in verdicts])
    for verdict in verdicts:
        if verdict.classes:
            print(f"\nThe classes that `{verdict.name}` names:\n")
            print_table(["photograph", "qk-run", "ONNX Runtime"], list(map(list, verdict.classes)))
    failures = [f"{verdict.name}: {text}" for verdict in verdicts for text in verdict.failures]
    for text in failures:
        print(f"FAILED {text}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
