"""Turns Google Benchmark's output into the rows of the JSON report, and derives ratios."""

from collections import defaultdict
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]

PEER_TITLES = {
    "onednn": "oneDNN",
    "onnxruntime": "ONNX Runtime",
    "xnnpack": "XNNPACK (Debian)",
    "litert": "XNNPACK (LiteRT)",
    "onednn_float32": "oneDNN float32",
}
# The JSON key of each section of qk-bench.
KEYS = {"layers": "rows", "odd_shapes": "odd_shapes", "threads": "threads", "scaling": "scaling"}


def contenders(benchmark: Row) -> dict[str, Row]:
    found: dict[str, Row] = defaultdict(dict)
    for key, value in benchmark.items():
        name, dot, quantity = key.partition(".")
        if dot:
            found[name][quantity] = value
    for pair in filter(None, benchmark.get("label", "").split(";")):
        name, _, setup = pair.partition("=")
        found[name]["setup"] = setup
    return found


def without_overhead(peer: Row) -> Row:
    return peer | {"us": peer["us"] - peer.get("overhead_us", 0)}


def layer_row(benchmark: Row) -> Row:
    field = contenders(benchmark)
    peers = {name: without_overhead(field[name]) for name in PEER_TITLES if name in field}
    # What is left of a call that is mostly overhead cannot be trusted.
    too_short = [name for name, peer in peers.items() if peer["us"] < peer.get("overhead_us", 0)]
    row = {
        "qk_us": field["qk"]["us"],
        "algorithm": field["qk"].get("setup", ""),
        "multiply_adds": int(benchmark["multiply_adds"]),
        "peers": {name: peer for name, peer in peers.items() if name not in too_short},
        "too_short_to_time": too_short,
    }
    if "portable" in field:
        row["portable_us"] = field["portable"]["us"]
    return row


def threads_row(benchmark: Row) -> Row:
    row = {"qk_us": benchmark["qk.us"], "two_threads_us": benchmark["two_threads.us"]}
    if "one_core.us" in benchmark:
        row["control"] = 2 * benchmark["one_core.us"] / benchmark["two_cores.us"]
    return row


def scaling_row(benchmark: Row) -> Row:
    sizes = contenders(benchmark)
    sizes["base"] = sizes.pop("qk")
    return {"sizes": sizes}


def calmest(passes: list[Row]) -> list[Row]:
    """Each benchmark from the pass in which its contenders were fastest on the whole, so that
    a ratio's two times are always from the same moment. A failure in any pass stands."""

    def slowness(benchmark: Row) -> float:
        if benchmark.get("error_occurred"):
            return 0
        return geometric_mean(value for key, value in benchmark.items() if key.endswith(".us"))

    runs = zip(*(output["benchmarks"] for output in passes), strict=True)
    return [min(same, key=slowness) for same in runs]


def collect(passes: list[Row]) -> Row:
    context = passes[0]["context"]
    versions = {name: text for name in PEER_TITLES if (text := context.get(f"{name}.version"))}
    report: Row = {"isa": context["isa"], "versions": versions, "errors": []}
    report |= {key: [] for key in KEYS.values()}
    ceilings = []
    for benchmark in calmest(passes):
        section, family, name = benchmark["name"].split("/")[:3]
        if benchmark.get("error_occurred"):
            report["errors"].append(f"{section}/{family}/{name}: {benchmark['error_message']}")
            continue
        parse = {"threads": threads_row, "scaling": scaling_row}.get(section, layer_row)
        report[KEYS[section]].append({"family": family, "name": name, **parse(benchmark)})
        if "ceiling.us" in benchmark:
            ceilings.append(benchmark["ceiling.multiply_adds"] / benchmark["ceiling.us"] / 1e3)
    report["ceiling_gmacs"] = max(ceilings, default=None)
    return report


def ratio(row: Row) -> float | None:
    """The fastest peer's time over qk's."""
    return min((peer["us"] / row["qk_us"] for peer in row["peers"].values()), default=None)


def by_family(rows: list[Row]) -> dict[str, list[Row]]:
    families = defaultdict(list)
    for row in rows:
        families[row["family"]].append(row)
    return families


def mean_ratio(rows: list[Row]) -> float | None:
    ratios = [value for row in rows if (value := ratio(row)) is not None]
    return geometric_mean(ratios) if ratios else None
