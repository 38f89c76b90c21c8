"""Judges the inner loop of each matrix product from its assembly, for CPUs that are not at hand.

A loop passes if it spills nothing, and llvm-mca gives it at least 85% of the speed of its vector
arithmetic alone, on registers. That is a model's opinion, and no measurement.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LEAST_SHARE = 0.85
ITERATIONS = 300
ROOT = Path(__file__).resolve().parent.parent

# Of these, only Skylake lacks VNNI and so takes the plain AVX-512 path by itself.
AVX512_CPUS = ("skylake-avx512", "icelake-server", "sapphirerapids")
VNNI_CPUS = ("icelake-server", "sapphirerapids", "znver4")


@dataclass(frozen=True)
class Kernel:
    path: str
    function: str  # A pattern. Of all loops in such functions, that with most products counts.
    title: str
    product: str  # The multiplying instruction.
    cpus: tuple[str, ...]

    @property
    def triple(self) -> str:
        return "aarch64-linux-gnu" if self.path.startswith("neon") else "x86_64-linux-gnu"


BYTES = "bytes::finish_tiles<"
WORD_DOTS = "words::multiply_tiles<"
WORDS = "multiply_word_tiles<short"
BLOCKS = "block_product::multiply_rows<8ul, 6ul>"
HALF_BLOCKS = "block_product::multiply_rows<8ul, 3ul>"
KERNELS = [
    Kernel("avx_vnni", BYTES, "bytes", "vpdpbusd", ("sapphirerapids",)),
    Kernel("avx_vnni", WORD_DOTS, "words", "vpdpwssd", ("sapphirerapids",)),
    Kernel("avx_vnni", BLOCKS, "blocks", "vpdpbusd", ("sapphirerapids",)),
    Kernel("avx512", "run_chains", "chains", "vpmaddubsw", AVX512_CPUS),
    Kernel("avx512", "multiply_word_tiles<signed char", "bytes", "vpmaddwd", AVX512_CPUS),
    Kernel("avx512", WORDS, "words", "vpmaddwd", AVX512_CPUS),
    Kernel("avx512_vnni", BYTES, "bytes", "vpdpbusd", VNNI_CPUS),
    Kernel("avx512_vnni", "bytes::finish_overlapped<", "shallow bytes", "vpdpbusd", VNNI_CPUS),
    Kernel("avx512_vnni", WORD_DOTS, "words", "vpdpwssd", VNNI_CPUS),
    Kernel("avx512_vnni", HALF_BLOCKS, "blocks", "vpdpbusd", VNNI_CPUS),
    Kernel("amx", "multiply_in_tiles", "bytes", "tdpbusd", ()),  # LLVM has no timings for tiles.
    Kernel("neon", BYTES, "bytes", "smull", ("neoverse-n1", "neoverse-v2")),
    Kernel("neon", WORDS, "words", "smlal", ("neoverse-n1", "neoverse-v2")),
    Kernel("neon_dot", BYTES, "bytes", "sdot", ("neoverse-n1", "neoverse-v2")),
    Kernel("neon_dot", BLOCKS, "blocks", "sdot", ("neoverse-n1", "neoverse-v2")),
    Kernel("neon_i8mm", BYTES, "bytes", "smmla", ("neoverse-v2",)),
]

SOURCE = """
#define QK_DEFINES_KERNELS
#include <qk/blocks/block_kernels.hpp>
#include <qk/product/chains/chain_kernels.hpp>
#include <qk/product/dots/dot_kernels.hpp>
#include <qk/product/dots/word_dot_kernels.hpp>
#include <qk/product/words/word_kernels.hpp>
"""

BRANCH = re.compile(r"^((?:j\w+|b\.\w+|b|[ct]bn?z) (?:\S+, )*)0x([0-9a-f]+)( <.*)?$")
VECTOR = re.compile(r"(?:(?<=%[xyzt]mm)|(?<=\b[vqd]))\d+\b")  # A register's number.
STACK = re.compile(r"\(%rsp|-0x\w\w+\(%rbp\)|\[sp\b")
LOAD_OR_MOVE = re.compile(r"^(vmov|vp?broadcast\w+ [^%]|ld|st|f?mov |tileload)")
X86_MEMORY = re.compile(r"-?(0x[0-9a-f]+)?\([^)]*\)(\{1to\d+\})?")


def output_of(*command: str, given: str = "") -> str:
    result = subprocess.run(command, input=given, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def disassemble(compiler: str, triple: str, xsimd: str) -> dict[str, list[tuple[int, str]]]:
    """Goes through an object file, because the Arm kernels write some instructions as numbers."""
    driver = [compiler, f"--target={triple}"] if "clang" in compiler else [f"{triple}-{compiler}"]
    with tempfile.NamedTemporaryFile(suffix=".o") as file:
        flags = ["-std=c++17", "-O2", f"-I{ROOT}/include", f"-I{xsimd}", "-c", "-xc++", "-"]
        output_of(*driver, *flags, "-o", file.name, given=SOURCE)
        listing = output_of("llvm-objdump-19", "-d", "-C", "--no-show-raw-insn", file.name)
    functions: dict[str, list[tuple[int, str]]] = {}
    for line in listing.splitlines():
        if start := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            body = functions.setdefault(start[1], [])
        elif step := re.match(r"\s+([0-9a-f]+):\s+(.*?)(\s+(# |// ).*)?$", line):
            body.append((int(step[1], 16), " ".join(step[2].split())))
    return functions


def inner_loops(body: list[tuple[int, str]]) -> Iterator[list[str]]:
    """A loop may have exits, but holds no other loop."""
    last_end = -1
    for end, text in body:
        if (branch := BRANCH.match(text)) and (begin := int(branch[2], 16)) < end:
            if begin > last_end:
                steps = [step for address, step in body if begin <= address <= end]
                yield [BRANCH.sub(r"\g<1>0", step) for step in steps]
            last_end = end


def hottest_loop(kernel: Kernel, functions: dict[str, list[tuple[int, str]]]) -> list[str]:
    def products(loop: list[str]) -> int:
        return sum(kernel.product in step for step in loop)

    loops = [
        loop
        for name, body in functions.items()
        if f"::{kernel.path}::{kernel.function}" in name
        for loop in inner_loops(body)
        if products(loop)
    ]
    if not loops:
        sys.exit(f"found no loop of {kernel.product} in {kernel.path}::{kernel.function}")
    return max(loops, key=products)


def on_registers(loop: list[str], is_arm: bool) -> list[str]:
    """The vector arithmetic alone. What was loaded comes from a register that nothing writes."""

    def results(step: str) -> list[str]:
        numbers: list[str] = VECTOR.findall(step)
        return numbers[: 2 if step.startswith("ldp") else 1] if is_arm else numbers[-1:]

    steps = [step for step in loop if VECTOR.search(step)]
    written = {number for step in steps if not LOAD_OR_MOVE.match(step) for number in results(step)}
    spare = next(str(number) for number in range(32) if str(number) not in written)
    loaded: set[str] = set()
    kept = []
    for step in steps:
        if LOAD_OR_MOVE.match(step):
            loaded.update(results(step))
            continue
        operands = X86_MEMORY.sub(register_for_memory(step) + spare, step).split(", ")
        result_place = 0 if is_arm else len(operands) - 1
        for place, operand in enumerate(operands):
            if place != result_place and loaded.intersection(VECTOR.findall(operand)):
                operands[place] = VECTOR.sub(spare, operand)
        loaded.difference_update(results(step))
        kept.append(", ".join(operands))
    return kept


def register_for_memory(step: str) -> str:
    width = 2 if "%zmm" in step else 1
    return ("%xmm", "%ymm", "%zmm")[width - step.startswith("vpmovsx")]


def cycles(loop: list[str], triple: str, cpu: str) -> float:
    options = [f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-all-views=0"]
    report = output_of("llvm-mca-19", *options, "-summary-view", given="\n".join(loop))
    modelled = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS
    if cpu not in ("skylake-avx512", "icelake-server"):
        return modelled
    # These models give 512-bit arithmetic three ports, and the CPUs only two.
    return max(modelled, sum("zmm" in step and not LOAD_OR_MOVE.match(step) for step in loop) / 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="g++", help="g++, or a Clang")
    parser.add_argument("--xsimd", default=f"{ROOT}/.deps/xsimd/include", metavar="DIR")
    parser.add_argument("--show", action="store_true", help="print the loops")
    arguments = parser.parse_args()
    listings = {
        triple: disassemble(arguments.compiler, triple, arguments.xsimd)
        for triple in {kernel.triple for kernel in KERNELS}
    }
    failed = False
    for kernel in KERNELS:
        loop = hottest_loop(kernel, listings[kernel.triple])
        spills = sum(bool(STACK.search(step)) for step in loop)
        ideal = on_registers(loop, kernel.triple.startswith("aarch64"))
        shares = {
            cpu: cycles(ideal, kernel.triple, cpu) / cycles(loop, kernel.triple, cpu)
            for cpu in kernel.cpus
        }
        good = spills == 0 and all(share >= LEAST_SHARE for share in shares.values())
        failed |= not good
        figures = "".join(f", {cpu} {share:.0%}" for cpu, share in shares.items())
        print(
            f"{'ok' if good else 'FAILED'}: {kernel.path} {kernel.title}: {spills} spills{figures}"
        )
        if arguments.show or not good:
            print("".join(f"    {step}\n" for step in loop), end="")
    return failed


if __name__ == "__main__":
    sys.exit(main())
