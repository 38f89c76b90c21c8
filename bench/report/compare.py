"""Compares qk with its peers, and prints Markdown tables."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE, STDOUT

import install
from install import PEERS, PYTHON_PEERS, ROOT, BenchError, say
from networks import NETWORKS, measure_network
from results import KEYS, Row, collect
from tables import markdown

SECTIONS = [*KEYS, "networks"]
QUICK_SECTIONS = ["layers", "odd_shapes"]


def names_from(text: str, known: list[str]) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if unknown := set(names) - set(known):
        raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: not among {','.join(known)}")
    return names


def pattern_from(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--filter", type=pattern_from, default="", metavar="REGEX", help="on SECTION/FAMILY/NAME")
    add("--quick", action="store_true", help="fewer rounds; by default only the layers")
    add("--passes", type=int, metavar="N", help="3, or 1 if quick; more on a noisy machine")
    add("--sections", type=lambda text: names_from(text, SECTIONS), help=",".join(SECTIONS))
    add("--peers", type=lambda text: names_from(text, PEERS), help=",".join(PEERS) + ", or none")
    add("--build", type=Path, default=ROOT / "build-bench", metavar="DIR", help="build folder")
    add("--no-build", action="store_true", help="use the programs in the build folder as they are")
    add("--models", type=Path, default=ROOT / ".deps/models", metavar="DIR", help="model cache")
    arguments = parser.parse_args()
    if arguments.passes is None:
        arguments.passes = 1 if arguments.quick else 3
    if arguments.passes < 1:
        parser.error("--passes must be at least 1")
    if arguments.sections is None:
        arguments.sections = QUICK_SECTIONS if arguments.quick else SECTIONS
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json: cannot write {arguments.json}")
    return arguments


def cpu_field(name: str) -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(rf"^{name}\s*: (.*)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else ""


def is_selected(path: str, arguments: argparse.Namespace) -> bool:
    """The filter may be anchored at any part of SECTION/FAMILY/NAME."""
    parts = path.split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return parts[0] in arguments.sections and any(map(arguments.filter.search, tails))


def ask(*command: str | Path) -> str:
    return subprocess.run(command, stdout=PIPE, text=True, check=True).stdout


def run_benchmarks(program: Path, paths: list[str], options: list[str]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output.json"
        selection = [f"--benchmark_filter=^({'|'.join(paths)})/", f"--benchmark_out={output}"]
        log = []  # Mostly banners, so shown only after a failure.
        command = [str(program), *options, *selection]
        with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, text=True) as child:
            assert child.stdout
            for line in child.stdout:
                if "/iterations" not in line:
                    log.append(line)
                elif sys.stderr.isatty():
                    say(f"measured {line.partition('/iterations')[0]}")
        if child.returncode:
            sys.stderr.writelines(log)
        # Status 1 with a report means that some rows failed, and the report says which.
        if child.returncode not in (0, 1) or not output.exists() or not output.stat().st_size:
            raise BenchError(f"qk-bench stopped with status {child.returncode}")
        return json.loads(output.read_text())


def compare(arguments: argparse.Namespace) -> Row:
    networks = [name for name in NETWORKS if is_selected(f"networks/{name}", arguments)]
    peers = install.install_peers(PEERS if arguments.peers is None else arguments.peers)
    if not arguments.no_build:
        install.build(arguments.build, with_runner=bool(networks))
    peers = install.built_in(arguments.build, peers)
    if missing := set(arguments.peers or []) - set(peers):
        raise BenchError(f"cannot run {', '.join(missing)}")

    program = arguments.build / "bin/qk-bench"
    isa = ask(program, "--print-isa").strip()
    capped = isa == "avx2" and bool({"avx512bw", "avx_vnni"} & set(cpu_field("flags").split()))
    if capped:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        peers = [name for name in peers if name == "onednn"]
    python = install.bench_python() if set(peers) & set(PYTHON_PEERS) else None

    listed = re.findall(r"(.*)/iterations", ask(program, "--benchmark_list_tests"))
    paths = [path for path in listed if is_selected(path, arguments)]
    if not paths and not networks:
        raise BenchError(f"nothing matches '{arguments.filter.pattern}'")
    options = [f"--peers={','.join(peers)}", *([f"--python={python}"] if python else [])]
    options += ["--rounds=15"] if arguments.quick else ["--rounds=25", "--portable"]
    passes = [{"context": {"isa": isa}, "benchmarks": []}]
    if paths:
        passes = [run_benchmarks(program, paths, options) for _ in range(arguments.passes)]
    cpu = cpu_field("model name") or platform.machine()
    report: Row = {"cpu": cpu, "peers_capped_to_avx2": capped, **collect(passes)}

    install.build_models(arguments.models, networks)
    runner, turns = arguments.build / "bin/qk-run", 2 * arguments.passes
    rival = python if "onnxruntime" in peers else None
    if networks and rival:
        query = "import onnxruntime; print(onnxruntime.__version__)"
        report["versions"]["onnxruntime"] = ask(rival, "-c", query).strip()
    rows = []
    for name in networks:
        rows.append(measure_network(arguments.models / name, runner, rival, turns))
        say(f"measured networks/{name}")
    return report | {"networks": rows}


def main() -> int:
    arguments = parse_arguments()
    try:
        report = compare(arguments)
        print(markdown(report))
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        say(str(error))
        return 1
    for message in report["errors"]:
        say(f"FAILED {message}")
    return 1 if report["errors"] else 0


if __name__ == "__main__":
    sys.exit(main())
