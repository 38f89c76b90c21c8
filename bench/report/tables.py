"""The report as Markdown."""

from collections.abc import Iterator
from statistics import geometric_mean

from results import PEER_TITLES, Row, by_family, mean_ratio, ratio

# The fastest peer's time over qk's.
AVX2_TARGETS = {
    "dense": 1.0,
    "gemv": 1.1,
    "conv3x3": 1.5,
    "conv_other": 1.0,
    "conv1x1": 1.0,
    "depthwise": 1.3,
    "elementwise": 1.1,
    "worst row": 0.85,
    "resnet18": 1.3,
    "resnet50": 1.15,
    "mobilenetv2": 1.15,
}
NEWER_TARGETS = dict.fromkeys(AVX2_TARGETS, 1.0) | {
    "gemv": 1.1,
    "depthwise": 1.2,
    "elementwise": 1.1,
    "worst row": 0.8,
}
ODD_SHAPE_TARGET = 1.0
# Two threads against one.
LARGE_LAYER_US = 200
LARGE_LAYER_TARGET = 1.75
SMALL_LAYER_TARGET = 1.0

SIZE_TITLES = {
    "base": "batch 1, 224 px",
    "batch_4": "batch 4",
    "batch_10": "batch 10",
    "side_448": "448 px",
    "side_704": "704 px",
}


def table(title: str, note: str, rows: list[dict[str, str]]) -> str:
    """Leaves out the columns that are empty, and the whole table if it has no rows."""
    if not rows:
        return ""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, *([row[name] or "-" for name in columns] for row in rows)]
    widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    return f"## {title}\n\n{note}\n\n{body}\n"


def amount(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def against(value: float | None, target: float | None) -> dict[str, str]:
    if value is None or target is None:
        return {"ratio": amount(value), "target": "", "met": ""}
    met = "yes" if value >= target else "NO"
    return {"ratio": amount(value), "target": f"{target:.2f}", "met": met}


def peer_cell(row: Row, name: str) -> str:
    if name not in row["peers"]:
        return "too short" if name in row["too_short_to_time"] else ""
    wrong = row["peers"][name].get("wrong", 0)
    share = f"{wrong:.1%}" if wrong >= 0.001 else "<0.1%"
    return amount(row["peers"][name]["us"]) + (f" ({share})" if wrong else "")


def layer_cells(row: Row, ceiling: float | None) -> dict[str, str]:
    gmacs = row["multiply_adds"] / row["qk_us"] / 1e3
    return {
        "family": row["family"],
        "layer": row["name"],
        "algorithm": row["algorithm"],
        "qk": amount(row["qk_us"]),
        "GMAC/s": amount(gmacs or None),
        "of ceiling": f"{gmacs / ceiling:.0%}" if gmacs and ceiling else "",
        **{title: peer_cell(row, name) for name, title in PEER_TITLES.items()},
        "ratio": amount(ratio(row)),
        "portable": amount(row.get("portable_us")),
    }


def summary_cells(report: Row) -> Iterator[dict[str, str]]:
    def line(name: str, value: float | None, target: float | None, rows: list[Row]) -> Row:
        slowdowns = [row["portable_us"] / row["qk_us"] for row in rows if "portable_us" in row]
        portable = amount(geometric_mean(slowdowns)) if slowdowns else ""
        return {"workload": name, **against(value, target), "portable's time over qk's": portable}

    targets = AVX2_TARGETS if report["isa"] == "avx2" else NEWER_TARGETS
    for family, rows in by_family(report["rows"]).items():
        if (mean := mean_ratio(rows)) is not None:
            yield line(family, mean, targets.get(family), rows)
    for key, title, target in [
        ("rows", "worst row", targets["worst row"]),
        ("odd_shapes", "worst odd shape, against float32", ODD_SHAPE_TARGET),
    ]:
        if ratios := [(value, row["name"]) for row in report[key] if (value := ratio(row))]:
            value, name = min(ratios)
            yield line(f"{title} ({name})", value, target, [])
    for row in report["networks"]:
        if (value := ratio(row)) is not None:
            yield line(f"{row['name']}, whole", value, targets.get(row["name"]), [])


def thread_cells(row: Row) -> dict[str, str]:
    target = LARGE_LAYER_TARGET if row["qk_us"] > LARGE_LAYER_US else SMALL_LAYER_TARGET
    return {
        "family": row["family"],
        "layer": row["name"],
        "one thread": amount(row["qk_us"]),
        "two threads": amount(row["two_threads_us"]),
        **against(row["qk_us"] / row["two_threads_us"], target),
        "control": amount(row.get("control")),
    }


def scaling_cells(row: Row) -> dict[str, str]:
    cells, base = {"layer": row["name"]}, row["sizes"]["base"]
    for name, title in SIZE_TITLES.items():
        size = row["sizes"][name]
        cost = size["us"] / size["outputs"] / (base["us"] / base["outputs"])
        cells[title] = f"{cost:.2f}, {size['workspace_bytes'] / 1024:.0f} KiB"
    return cells


def network_cells(row: Row) -> dict[str, str]:
    peer = row["peers"].get("onnxruntime")

    def pair(ours: str, theirs: str, unit: float = 1) -> str:
        return amount(row[ours] / unit) + (f" / {amount(peer[theirs] / unit)}" if peer else "")

    return {
        "network": row["name"],
        "run, ms": pair("qk_us", "us", 1e3),
        "ratio": amount(ratio(row)),
        "load, ms": pair("load_ms", "load_ms"),
        "peak memory, MiB": pair("peak_mib", "peak_mib"),
    }


def heading(report: Row) -> str:
    ceiling = report["ceiling_gmacs"]
    peers = ", ".join(f"{PEER_TITLES[name]} {text}" for name, text in report["versions"].items())
    lines = [f"{report['cpu']}, qk on `{report['isa']}`. Peers: {peers or 'none'}."]
    if report["peers_capped_to_avx2"]:
        lines.append("This CPU goes beyond AVX2, so only peers that can be capped to it take part.")
    if ceiling:
        lines.append(f"Ceiling of `vpmaddwd` + `vpaddd`: {ceiling:.1f} G multiply-adds a second.")
    return "\n".join(lines) + "\n"


def markdown(report: Row) -> str:
    ceiling = report["ceiling_gmacs"]
    parts = [
        heading(report),
        table(
            "Layers",
            "Microseconds on one thread. In brackets: the share of a peer's outputs that are more "
            "than one step from\nthe exact result. The ratio is the fastest peer's time over qk's.",
            [layer_cells(row, ceiling) for row in report["rows"]],
        ),
        table(
            "Odd shapes",
            "Microseconds on one thread.",
            [layer_cells(row, ceiling) | {"family": ""} for row in report["odd_shapes"]],
        ),
        table(
            "Two threads",
            "Microseconds. A layer that qk keeps on one thread is off 1 only by noise. The "
            "control is what the\nsecond core added to the ceiling's loop at that time.",
            list(map(thread_cells, report["threads"])),
        ),
        table(
            "Scaling",
            "Time per output, where the first column is 1, and workspace. Sizes are those of the "
            "network's input.",
            list(map(scaling_cells, report["scaling"])),
        ),
        table(
            "Whole networks",
            "qk-run / ONNX Runtime, on one thread. ONNX Runtime's memory leaves out Python and the "
            "loaded library.",
            list(map(network_cells, report["networks"])),
        ),
        table(
            "Summary",
            "The fastest peer's time over qk's. A family's figure is the geometric mean of the "
            "rows that ran.",
            list(summary_cells(report)),
        ),
    ]
    return "\n".join(filter(None, parts))
