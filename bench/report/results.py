"""Turns Google Benchmark's output into the rows of the JSON report, and derives ratios."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any, NamedTuple

Row = dict[str, Any]

PEER_TITLES = {
    "onednn": "oneDNN",
    "onnxruntime": "ONNX Runtime",
    "xnnpack": "XNNPACK (Debian)",
    "litert": "XNNPACK (LiteRT)",
    "openvino": "OpenVINO",
    "ggml": "ggml",
    "onednn_float32": "oneDNN float32",
}
# The JSON key of each section of qk-bench.
KEYS = {"layers": "rows"} | {
    name: name
    for name in (
        "odd_shapes",
        "cliffs",
        "transformers",
        "blocks",
        "threads",
        "workers",
        "scaling",
        "real_layers",
    )
}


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
        "outputs": int(benchmark["outputs"]),
        "peers": {name: peer for name, peer in peers.items() if name not in too_short},
        "too_short_to_time": too_short,
    }
    if "portable" in field:
        row["portable_us"] = field["portable"]["us"]
    if "neighbour" in field:
        row["neighbour"] = field["neighbour"]
    if ceiling := field.get("ceiling"):
        row["ceiling_gmacs"] = ceiling["multiply_adds"] / ceiling["us"] / 1e3
    return row


def real_layer_row(benchmark: Row) -> Row:
    field = contenders(benchmark)
    wrong = {name: field[name]["wrong"] for name in PEER_TITLES if name in field}
    return {"outputs": int(benchmark["outputs"]), "wrong": wrong}


def workers_row(benchmark: Row) -> Row:
    counts = {key: max(1, int(benchmark[key])) for key in ("workers", "tasks")}
    times = {key: benchmark[key] for key in ("busy_us", "elapsed_us")}
    return {"qk_us": benchmark["qk.us"], **counts, **times}


def threads_row(benchmark: Row) -> Row:
    row = {"qk_us": benchmark["qk.us"], "two_threads_us": benchmark["two_threads.us"]}
    if "one_core.us" in benchmark:
        row["control"] = 2 * benchmark["one_core.us"] / benchmark["two_cores.us"]
    return row


def scaling_row(benchmark: Row) -> Row:
    sizes = contenders(benchmark)
    sizes["base"] = sizes.pop("qk")
    return {"sizes": sizes}


def calmest(benchmarks: list[Row]) -> list[Row]:
    """Each benchmark from the pass in which its contenders were fastest on the whole, so that
    a ratio's two times are always from the same moment. A failure in any pass stands."""

    def slowness(benchmark: Row) -> float:
        if benchmark.get("error_occurred"):
            return 0
        return geometric_mean(value for key, value in benchmark.items() if key.endswith(".us"))

    passes = defaultdict(list)
    for benchmark in benchmarks:
        passes[benchmark["name"]].append(benchmark)
    return [min(same, key=slowness) for same in passes.values()]


PARSERS = {
    "threads": threads_row,
    "workers": workers_row,
    "scaling": scaling_row,
    "real_layers": real_layer_row,
}


def collect(output: Row) -> Row:
    context = output["context"]
    versions = {name: text for name in PEER_TITLES if (text := context.get(f"{name}.version"))}
    report: Row = {"isa": context["isa"], "versions": versions, "errors": []}
    report |= {key: [] for key in KEYS.values()}
    ceilings = []
    for benchmark in calmest(output["benchmarks"]):
        section, family, name = benchmark["name"].split("/")[:3]
        if benchmark.get("error_occurred"):
            report["errors"].append(f"{section}/{family}/{name}: {benchmark['error_message']}")
            continue
        parse = PARSERS.get(section, layer_row)
        report[KEYS[section]].append({"family": family, "name": name, **parse(benchmark)})
        if "ceiling.us" in benchmark and section not in ("transformers", "blocks"):
            ceilings.append(benchmark["ceiling.multiply_adds"] / benchmark["ceiling.us"] / 1e3)
            report["ceiling"] = contenders(benchmark)["ceiling"]["setup"]
    report["ceiling_gmacs"] = max(ceilings, default=None)
    return report


def ratio(row: Row) -> float | None:
    """The fastest peer's time over qk's."""
    return min((peer["us"] / row["qk_us"] for peer in row["peers"].values()), default=None)


def two_thread_gain(row: Row) -> float | None:
    return row["qk_us"] / row["two_threads_us"] if "two_threads_us" in row else None


def by_family(rows: list[Row]) -> dict[str, list[Row]]:
    families = defaultdict(list)
    for row in rows:
        families[row["family"]].append(row)
    return families


def mean_ratio(rows: list[Row]) -> float | None:
    ratios = [value for row in rows if (value := ratio(row)) is not None]
    return geometric_mean(ratios) if ratios else None


def cliff_rows(report: Row) -> list[Row]:
    return [*report["cliffs"], *report["graphs"]]


def neighbour_ratios(row: Row) -> tuple[float, float]:
    """The neighbour's time over the row's, and the same for equal work."""
    neighbour = row["neighbour"]
    work = "multiply_adds" if row.get("multiply_adds") else "outputs"
    time = neighbour["us"] / row["qk_us"]
    return time, time * (row.get(work, 1) / neighbour.get(work, 1))


def workers_filled(row: Row) -> float:
    return float(row["busy_us"] / row["elapsed_us"])


class SummaryLine(NamedTuple):
    key: str
    title: str
    ratio: float
    rows: list[Row]


def summary(report: Row) -> Iterator[SummaryLine]:
    for row in report["networks"]:
        if (value := ratio(row)) is not None:
            yield SummaryLine(row["name"], f"{row['name']}, whole", value, [row])
    for family, rows in by_family(report["rows"]).items():
        if (value := mean_ratio(rows)) is not None:
            yield SummaryLine(family, family, value, rows)
    for key, title, rows in [
        ("worst row", "worst row", report["rows"]),
        ("worst odd shape", "worst odd shape, against float32", report["odd_shapes"]),
        ("worst cliff", "worst row off the main path", cliff_rows(report)),
    ]:
        if ratios := [(value, index) for index, row in enumerate(rows) if (value := ratio(row))]:
            value, index = min(ratios)
            yield SummaryLine(key, f"{title} ({rows[index]['name']})", value, [rows[index]])
