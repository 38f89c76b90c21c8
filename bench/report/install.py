"""Puts the peers and the models in .deps/, and builds the programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
PYTHON_PEERS = ["onnxruntime", "litert", "openvino", "ggml"]
PEERS = ["onednn", "xnnpack", *PYTHON_PEERS]
MODEL_PEERS = ["onnxruntime", "openvino"]
# Nothing holds these to AVX2 on a CPU with more.
UNCAPPABLE_PEERS = ["onnxruntime", "litert", "ggml"]
OPENVINO = "2026.4.1"
LLAMA_CPP = "llama-cpp-python==0.3.38"
ONEDNN = "onednn=3.13.*=omp*"


class BenchError(Exception):
    pass


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path) -> None:
    """Standard output is kept for the tables."""
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        raise BenchError(f"{words[0]} is not installed")
    if subprocess.run(words, stdout=sys.stderr).returncode:
        raise BenchError(f"failed: {' '.join(words)}")


def python_with(requirements: Path) -> Path:
    """An interpreter that has these packages: $QK_PYTHON, or one in .deps/venv."""
    if given := os.environ.get("QK_PYTHON"):
        return Path(given)
    venv = DEPS / "venv"
    stamp = venv / f"{requirements.parent.name}-requirements.txt"
    if not stamp.exists() or stamp.read_text() != requirements.read_text():
        say(f"installing {requirements.relative_to(ROOT)} into .deps/venv")
        if not (venv / "bin/pip").exists():
            run(sys.executable, "-m", "venv", venv)
        run(venv / "bin/python", "-m", "pip", "install", "--quiet", "-r", requirements)
        shutil.copy(requirements, stamp)
    return venv / "bin/python"


def bench_python() -> Path:
    return python_with(ROOT / "bench/requirements.txt")


def install_openvino() -> None:
    """Without its dependencies: one is NumPy, which is there, and the other sends telemetry."""
    python = bench_python()
    present = f"from importlib.metadata import version; assert version('openvino') == '{OPENVINO}'"
    if os.environ.get("QK_PYTHON"):
        run(python, "-c", "import openvino")
    elif subprocess.run([python, "-c", present], stderr=subprocess.DEVNULL).returncode:
        say("installing OpenVINO into .deps/venv")
        run(python, "-m", "pip", "install", "--quiet", "--no-deps", f"openvino=={OPENVINO}")


def install_ggml() -> None:
    """From source, so that it is built for this CPU."""
    python = bench_python()
    if subprocess.run([python, "-c", "import llama_cpp"], stderr=subprocess.DEVNULL).returncode:
        say("building llama.cpp into .deps/venv, which takes some minutes")
        options = "CMAKE_ARGS=-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF"
        run(
            "env",
            options,
            python,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-binary=llama-cpp-python",
            LLAMA_CPP,
        )


def install_peer(name: str) -> None:
    if name == "openvino":
        install_openvino()
    elif name == "ggml":
        install_ggml()
    elif name in PYTHON_PEERS:
        bench_python()
    elif name == "onednn" and not (DEPS / "onednn/lib/libdnnl.so").exists():
        say("installing oneDNN from conda-forge into .deps/onednn")
        run("micromamba", "create", "-qy", "-p", DEPS / "onednn", "-c", "conda-forge", ONEDNN)
    elif name == "xnnpack" and not Path("/usr/include/xnnpack.h").exists():
        say("installing libxnnpack-dev with apt")
        sudo = ["sudo"] if os.geteuid() else []
        run(*sudo, "apt-get", "update", "-qq")
        run(
            *sudo,
            "apt-get",
            "install",
            "-qqy",
            "libxnnpack-dev",
            "libpthreadpool-dev",
            "libcpuinfo-dev",
        )


def install_peers(wanted: list[str]) -> list[str]:
    """Those that could be installed."""
    installed = []
    for name in wanted:
        try:
            install_peer(name)
            installed.append(name)
        except BenchError as error:
            say(f"going on without {name}: {error}")
    return installed


def build(folder: Path, with_runner: bool) -> None:
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DQK_BUILD_BENCHMARKS=ON", "-DQK_BUILD_TESTS=OFF"]
    options.append(f"-DQK_BUILD_RUNNER={'ON' if with_runner else 'OFF'}")
    if not (folder / "CMakeCache.txt").exists():
        options += ["-GNinja"] if shutil.which("ninja") else []
        options += ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
    run("cmake", "--log-level=WARNING", "-S", ROOT, "-B", folder, *options)
    targets = ["qk-bench", "qk-bench-opening", "qk-llama", *(["qk-run"] if with_runner else [])]
    run("cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1), "--target", *targets)


def built_in(folder: Path, peers: list[str]) -> list[str]:
    """Those of the peers that this build can run."""
    usable = (folder / "bench/peers.txt").read_text().split(";") + PYTHON_PEERS
    for name in set(peers) - set(usable):
        say(f"going on without {name}: CMake found no version that qk-bench can use")
    return [name for name in peers if name in usable]


def build_models(cache: Path, names: list[str]) -> None:
    if missing := [name for name in names if not (cache / name / "model.onnx").exists()]:
        python = python_with(ROOT / "tools/requirements.txt")
        run(python, ROOT / "tools/check_models.py", "--build-only", "--cache", cache, *missing)


def build_real_layers(cache: Path, names: list[str]) -> list[Path]:
    build_models(cache, names)
    for name in names:
        if not (cache / name / "layers").exists():
            run(bench_python(), ROOT / "bench/report/real_layers.py", cache / name)
    return [cache / name / "layers" for name in names]


def build_graphs(folder: Path, names: list[str]) -> list[Path]:
    if names:
        run(bench_python(), ROOT / "bench/report/graphs.py", folder)
    return [folder / name for name in names]
