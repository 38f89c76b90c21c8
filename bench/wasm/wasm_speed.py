"""Prints the speed of layers in WebAssembly beside the native portable path, as Markdown."""

import argparse
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-bench-wasm"
EMSCRIPTEN = ROOT / ".deps/emscripten/bin"
SOURCES = [ROOT / "bench/wasm/layer_times.cpp", ROOT / "bench/workload.cpp"]
FLAGS = {
    "native": ["-DQK_WITHOUT_AVX2", "-DQK_WITHOUT_NEON"],
    "simd128": ["-msimd128"],
    "relaxed": ["-msimd128", "-mrelaxed-simd"],
}
# Linking at -O0 takes the system libraries that come built, and leaves the kernels as they are.
WASM_LINK = ["-O0", "-sNODERAWFS", "-sALLOW_MEMORY_GROWTH", "-sSTACK_SIZE=1MB"]


@dataclass
class Layer:
    algorithm: str
    digest: str
    seconds: dict[str, float]


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(name: str) -> list[object]:
    """Returns the command that starts the program."""
    native = name == "native"
    program = BUILD / (name if native else f"{name}.js")
    inputs = [*SOURCES, ROOT / "bench/workload.hpp", *(ROOT / "include").rglob("*.*")]
    if not program.exists() or any(f.stat().st_mtime > program.stat().st_mtime for f in inputs):
        print(f"building {program.name}", file=sys.stderr)
        compiler = os.environ.get("CXX", "g++") if native else EMSCRIPTEN / "em++"
        includes = ["-I", ROOT / "include", "-isystem", ROOT / ".deps/xsimd/include"]
        objects = [BUILD / f"{name}_{source.stem}.o" for source in SOURCES]
        for source, made in zip(SOURCES, objects, strict=True):
            run(compiler, "-std=c++17", "-O2", *FLAGS[name], *includes, "-c", source, "-o", made)
        run(compiler, *objects, *([] if native else WASM_LINK), "-o", program)
    # Otherwise a short run would time some of the engine's first, unoptimized code.
    return [program] if native else [EMSCRIPTEN / "node", "--no-liftoff", program]


def measure(file: str, builds: list[str], options: argparse.Namespace) -> dict[str, Layer]:
    """The builds take turns, and each layer keeps its least time."""
    commands = {name: build(name) for name in builds}
    layers: dict[str, Layer] = {}
    for _ in range(options.rounds):
        for name, command in commands.items():
            for line in run(*command, ROOT / "bench" / file, options.filter, 0.03).splitlines():
                title, algorithm, seconds, digest = line.split()
                layer = layers.setdefault(title, Layer(algorithm, digest, {}))
                if digest != layer.digest:
                    sys.exit(f"{title}: the bytes of {name} differ from the native ones")
                layer.seconds[name] = min(float(seconds), layer.seconds.get(name, float("inf")))
    return layers


def share(layer: Layer, name: str) -> float:
    return layer.seconds["native"] / layer.seconds[name]


def print_layers(layers: dict[str, Layer], builds: list[str]) -> None:
    print("| layer | algorithm | native portable, ms |", *(f"{b}, ms | speed |" for b in builds))
    print("| --- | --- | ---: |" + " ---: | ---: |" * len(builds))
    for title, layer in layers.items():
        cells = (f"{1000 * layer.seconds[b]:.3g} | {share(layer, b):.0%} |" for b in builds)
        print(f"| {title} | {layer.algorithm} | {1000 * layer.seconds['native']:.3g} |", *cells)
    print()


def print_families(layers: dict[str, Layer]) -> None:
    families = defaultdict(list)
    for title, layer in layers.items():
        families[title.split("/")[0]].append(share(layer, "simd128"))
    print("| family | layers | speed, geometric mean | least |\n| --- | ---: | ---: | ---: |")
    for family, shares in families.items():
        mean = statistics.geometric_mean(shares)
        print(f"| {family} | {len(shares)} | {mean:.0%} | {min(shares):.0%} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-wasm", description=__doc__)
    parser.add_argument("--filter", default="", help="a part of family/name")
    parser.add_argument("--rounds", type=int, default=3, help="0 only builds")
    parser.add_argument("--without-blocks", action="store_true", help="saves the relaxed build")
    options = parser.parse_args()
    BUILD.mkdir(exist_ok=True)
    layers = measure("workloads.csv", ["native", "simd128"], options)
    if layers:
        print_layers(layers, ["simd128"])
        print_families(layers)
    blocks = {} if options.without_blocks else measure("blocks.csv", list(FLAGS), options)
    if blocks:
        print_layers(blocks, ["simd128", "relaxed"])


if __name__ == "__main__":
    main()
