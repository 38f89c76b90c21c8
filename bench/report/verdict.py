"""The targets, and which of them a report misses."""

from collections.abc import Iterator
from typing import NamedTuple

from results import (
    Row,
    cliff_rows,
    neighbour_ratios,
    ratio,
    summary,
    two_thread_gain,
    workers_filled,
)

# The fastest peer's time over qk's: with dot products, and without.
SUMMARY_TARGETS = {
    "dense": (1.0, 1.05),
    "gemv": (1.2, 1.0),
    "conv3x3": (1.4, 1.7),
    "conv_other": (1.2, 1.15),
    "conv1x1": (1.05, 1.0),
    "depthwise": (1.6, 1.5),
    "elementwise": (1.35, 1.3),
    "worst row": (0.9, 0.9),
    "worst odd shape": (1.0, 1.0),
    "resnet18": (1.3, 1.6),
    "resnet50": (1.15, 1.25),
    "mobilenetv2": (1.65, 1.25),
}
# The same for models with float steps, on any path. These also have targets for threads and memory.
MIXED_NETWORK_TARGETS = {
    "minilm_dynamic_16": 1.2,
    "minilm_dynamic": 1.2,
    "minilm_dynamic_384": 1.2,
    "minilm_static": 1.3,
    "vit_tiny_static": 1.3,
    "whisper_encoder": 1.2,
    "yolo_dynamic": 1.5,
}
FLOAT_LAYER_TARGET = 1 / 1.5  # Against ONNX Runtime.
COLUMN_OF_ISA = {"avx_vnni": 0, "avx512_vnni": 0, "amx": 0, "avx2": 1, "avx512": 1}
# qk's rate over its neighbour's.
LARGE_MATMUL_TARGETS = (1 / 1.25, 1 / 1.6)
COLD_TARGET = 0.85
PEERLESS_TARGET = 1 / 1.5
# The share of the ceiling.
ATTENTION_PRODUCTS = ("square_512", "scores", "values")
FLOAT_PRODUCT_TARGET = 0.8
BLOCK_TARGETS = {"prompt": 1.2, "token": 1.3, "other": 1.0}
LANGUAGE_TARGETS = {"prompt_128": (2.0, 1.5), "after_64": (1.3, 1.15), "after_2048": (1.3, 1.15)}
DIVERGENCE_TARGET = 1 / 1.2  # llama.cpp's over qk's.
# Stored weights.
OPENING_TARGET = 10  # The time of packing over that of opening.
CACHED_MEMORY_TARGET = 1 / 1.15  # The model's file over qk-llama's peak, with its small KV cache.
# Threads.
LARGE_LAYER_US = 200
TWO_THREADS_TARGET = 1.75
NETWORK_THREADS_TARGET = 1.7
WORKERS_TARGET = 48


class Goal(NamedTuple):
    title: str
    value: float
    target: float


def cliff_goals(row: Row, column: int) -> Iterator[Goal]:
    name, against_peers = row["name"], ratio(row)
    if row["family"] == "runner_float":
        if peer := row["peers"].get("onnxruntime"):
            title = f"{name}, against ONNX Runtime"
            yield Goal(title, peer["us"] / row["qk_us"], FLOAT_LAYER_TARGET)
    elif against_peers is not None:
        yield Goal(f"{name}, against its peers", against_peers, 1)
    if "neighbour" not in row:
        return
    time, rate = neighbour_ratios(row)
    changes = row["neighbour"]["setup"]
    title = f"{name}, against `{changes}`"
    if "apart" in changes or (rate < time and "op=" not in changes):
        yield Goal(f"{title}, in time", time, 1)  # Fusing, or doing less, never takes longer.
    if row["family"] == "cold":
        yield Goal(title, rate, COLD_TARGET)
    elif name.startswith("matmul_"):
        yield Goal(title, rate, LARGE_MATMUL_TARGETS[column])
    elif against_peers is None:
        yield Goal(title, rate, PEERLESS_TARGET)


def network_goals(row: Row) -> Iterator[Goal]:
    name = row["name"]
    if (value := ratio(row)) is not None:
        yield Goal(f"{name}, whole", value, MIXED_NETWORK_TARGETS[name])
    if (gain := two_thread_gain(row)) is not None:
        yield Goal(f"{name}, on two threads", gain, NETWORK_THREADS_TARGET)
    if peer := row["peers"].get("onnxruntime"):
        share = peer["peak_mib"] / row["peak_mib"]
        yield Goal(f"{name}, ONNX Runtime's peak memory over qk's", share, 1)


def language_goals(row: Row, column: int) -> Iterator[Goal]:
    title = f"{row['family']}, {row['name']}"
    if divergence := row.get("divergence"):
        yield Goal(title, divergence["ggml"] / divergence["qk"], DIVERGENCE_TARGET)
    elif against_peers := ratio(row):
        yield Goal(title, against_peers, LANGUAGE_TARGETS[row["name"]][column])
    if "two_threads_us" in row:
        yield Goal(
            f"{title}, on two threads", row["qk_us"] / row["two_threads_us"], NETWORK_THREADS_TARGET
        )


def goals(report: Row, column: int) -> Iterator[Goal]:
    for line in summary(report):
        if line.key in SUMMARY_TARGETS:
            yield Goal(line.title, line.ratio, SUMMARY_TARGETS[line.key][column])
    for row in report["networks"]:
        if row["name"] in MIXED_NETWORK_TARGETS:
            yield from network_goals(row)
    for row in cliff_rows(report):
        yield from cliff_goals(row, column)
    for row in report["transformers"]:
        if row["family"] == "float_fused":
            yield from cliff_goals(row, column)
        elif row["name"] in ATTENTION_PRODUCTS and "ceiling_gmacs" in row:
            share = row["multiply_adds"] / row["qk_us"] / 1e3 / row["ceiling_gmacs"]
            yield Goal(f"{row['name']}, share of the ceiling", share, FLOAT_PRODUCT_TARGET)
    for row in report["blocks"]:
        if row["family"] in BLOCK_TARGETS and (against_peers := ratio(row)):
            yield Goal(row["name"], against_peers, BLOCK_TARGETS[row["family"]])
    for row in report["language"]:
        yield from language_goals(row, column)
    for row in report["opening"]:
        gain = row["pack_ms"] / row["open_ms"]
        yield Goal(f"{row['family']}, packing over opening", gain, OPENING_TARGET)
    for row in report["first_token"]:
        yield Goal(f"{row['family']}, first token", row["peers"]["ggml"]["ms"] / row["ms"], 1)
        share = row["file_mib"] / row["peak_mib"]
        yield Goal(f"{row['family']}, file over peak memory", share, CACHED_MEMORY_TARGET)
    for row in report["threads"]:
        if row["qk_us"] > LARGE_LAYER_US:
            gain = row["qk_us"] / row["two_threads_us"]
            yield Goal(f"{row['name']}, on two threads", gain, TWO_THREADS_TARGET)
    for row in report["workers"]:
        if row["family"] == "conv3x3":
            yield Goal(f"{row['name']}, workers filled", workers_filled(row), WORKERS_TARGET)
        elif row["qk_us"] > LARGE_LAYER_US:
            yield Goal(f"{row['name']}, tasks", row["tasks"], 2)


def verdict(report: Row) -> list[str]:
    """Lines for the console. Only the x86 paths have targets."""
    if report["isa"] not in COLUMN_OF_ISA:
        return []
    judged = list(goals(report, COLUMN_OF_ISA[report["isa"]]))
    missed = [goal for goal in judged if goal.value < goal.target]
    lines = [f"missed: {title}: {value:.3g}, not {target:.3g}" for title, value, target in missed]
    return [*lines, f"{len(judged) - len(missed)} of {len(judged)} targets met"] if judged else []
