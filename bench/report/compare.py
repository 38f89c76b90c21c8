"""Compares qk with its peers, and prints Markdown tables."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

import install
from install import MODEL_PEERS, PEERS, PYTHON_PEERS, ROOT, UNCAPPABLE_PEERS, BenchError, say
from language import LANGUAGE_ROWS, language_rows
from networks import GRAPHS, NETWORKS, Track
from results import KEYS, Row, collect
from starts import FIRST_TOKEN_ROWS, OPENING_ROWS, first_token_rows, opening_rows
from tables import markdown
from verdict import verdict

SECTIONS = [*KEYS, "graphs", "networks", "language", "starts"]
QUICK_SECTIONS = ["layers", "odd_shapes", "cliffs", "transformers"]
REAL_MODELS = ["resnet18", "resnet50"]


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
    add("--quick", action="store_true", help="fewer rounds; by default only the single calls")
    add("--passes", type=int, metavar="N", help="3, or 1 if quick; more on a noisy machine")
    add("--sections", type=lambda text: names_from(text, SECTIONS), help=",".join(SECTIONS))
    add("--peers", type=lambda text: names_from(text, PEERS), help=",".join(PEERS) + ", or none")
    add("--isa", metavar="NAME", help="cap qk, as QK_MAX_ISA does; avx2 caps the peers too")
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


def cpu_name() -> str:
    """A virtual machine's CPU may have a bare name, which its family and model complete."""
    name = cpu_field("model name") or platform.machine()
    if re.search(r"\d", name) or not cpu_field("cpu family"):
        return name
    return f"{name} (family {cpu_field('cpu family')}, model {cpu_field('model')})"


def choose_isa(program: Path, wanted: str | None) -> str:
    if wanted:
        os.environ["QK_MAX_ISA"] = wanted
    isa = ask(program, "--print-isa").strip()
    if wanted and isa != wanted:
        raise BenchError(f"--isa: qk cannot run '{wanted}' here, and would run {isa}")
    return isa


def measure_calls(arguments: argparse.Namespace, peers: list[str], real: list[str]) -> Row | None:
    """The output of qk-bench, if anything of it is selected."""
    program = arguments.build / "bin/qk-bench"
    listed = re.findall(r"(.*)/iterations", ask(program, "--benchmark_list_tests"))
    paths = [path for path in listed if is_selected(path, arguments)]
    paths += [f"real_layers/{name}" for name in real]
    if not paths:
        return None
    folders = install.build_real_layers(arguments.models, real)
    options = [f"--passes={arguments.passes}", f"--real-layers={','.join(map(str, folders))}"]
    options += ["--rounds=10"] if arguments.quick else ["--rounds=12", "--portable"]
    options.append(f"--peers={','.join(peers)}")
    if set(peers) & set(PYTHON_PEERS):
        options.append(f"--python={install.bench_python()}")
    return run_benchmarks(program, paths, options)


def compare(arguments: argparse.Namespace) -> Row:
    def selected(section: str, names: list[str]) -> list[str]:
        return [name for name in names if is_selected(f"{section}/{name}", arguments)]

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    networks, graphs = selected("networks", list(NETWORKS)), selected("graphs", GRAPHS)
    # ggml is slow to build, so only its own sections ask for it.
    usual = [
        name
        for name in PEERS
        if name != "ggml" or {"blocks", "language", "starts"} & {*arguments.sections}
    ]
    peers = install.install_peers(usual if arguments.peers is None else arguments.peers)
    if not arguments.no_build:
        install.build(arguments.build, with_runner=bool(networks or graphs))
    peers = install.built_in(arguments.build, peers)
    if missing := set(arguments.peers or []) - set(peers):
        raise BenchError(f"cannot run {', '.join(missing)}")
    install.build_models(arguments.models, networks)

    isa = choose_isa(arguments.build / "bin/qk-bench", arguments.isa)
    capped = isa == "avx2" and bool({"avx512bw", "avx_vnni"} & set(cpu_field("flags").split()))
    left_out = [name for name in peers if capped and name in UNCAPPABLE_PEERS]
    if capped:
        os.environ["ONEDNN_MAX_CPU_ISA"] = os.environ["OV_CPU_MAX_ISA"] = "AVX2"
        peers = [name for name in peers if name not in left_out]

    start = time.monotonic()
    output = measure_calls(arguments, peers, selected("real_layers", REAL_MODELS))
    language = selected("language", LANGUAGE_ROWS) if "ggml" in peers else []
    opening = selected("starts", OPENING_ROWS)
    first_tokens = selected("starts", FIRST_TOKEN_ROWS) if "ggml" in peers else []
    if not (output or networks or graphs or language or opening or first_tokens):
        raise BenchError(f"nothing matches '{arguments.filter.pattern}'")
    report: Row = {"cpu": cpu_name(), "peers_capped_to_avx2": capped, "peers_left_out": left_out}
    report |= collect(output or {"context": {"isa": isa}, "benchmarks": []})
    middle = time.monotonic()

    rivals = [name for name in peers if name in MODEL_PEERS]
    python = install.bench_python() if rivals else None
    track = Track(arguments.build / "bin/qk-run", python, rivals, turns=1 + arguments.passes)
    report["graphs"] = track.graphs(install.build_graphs(arguments.build / "graphs", graphs))
    report["networks"] = track.networks([arguments.models / name for name in networks])
    report["language"] = list(language_rows(arguments.build / "bin/qk-llama", language))
    programs = arguments.build / "bin"
    report["opening"] = list(opening_rows(programs / "qk-bench-opening", arguments.models, opening))
    report["first_token"] = list(first_token_rows(programs / "qk-llama", first_tokens))
    report["versions"] |= track.versions
    report["errors"] += track.errors
    say(f"single calls took {middle - start:.0f} s, and models {time.monotonic() - middle:.0f} s")
    return report


def main() -> int:
    arguments = parse_arguments()
    try:
        report = compare(arguments)
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1) + "\n")
        print(markdown(report), flush=True)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        say(str(error))
        return 1
    for line in verdict(report):
        say(line)
    for message in report["errors"]:
        say(f"FAILED {message}")
    return 1 if report["errors"] else 0


if __name__ == "__main__":
    sys.exit(main())
