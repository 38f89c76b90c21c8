"""The report as Markdown. As a program, it prints that of a JSON file of bench/run."""

import json
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from results import (
    PEER_TITLES,
    Row,
    SummaryLine,
    by_family,
    cliff_rows,
    neighbour_ratios,
    ratio,
    summary,
    two_thread_gain,
    workers_filled,
)

Cells = dict[str, str]

SIZE_TITLES = {
    "base": "batch 1, 224 px",
    "batch_4": "batch 4",
    "batch_10": "batch 10",
    "side_448": "448 px",
    "side_704": "704 px",
}


def table(title: str, note: str, rows: list[Cells]) -> str:
    """Leaves out the columns that are empty, and the whole table if it has no rows."""
    if not rows:
        return ""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, *([row[name] or "-" for name in columns] for row in rows)]
    widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
    if not sys.stdout.isatty():  # Padding helps only on a screen, and would churn a file's history.
        widths = [0] * len(columns)
    lines.insert(1, ["-" * max(3, width) for width in widths])
    body = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    return f"## {title}\n\n{textwrap.fill(note, 100)}\n\n{body}\n"


def amount(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def percentage(share: float) -> str:
    if 0 < share < 1e-5:
        return "<0.001%"
    return f"{share:.{1 if share >= 0.001 else 3}%}" if share else "0"


def peer_cells(row: Row) -> Cells:
    def cell(name: str) -> str:
        if name not in row["peers"]:
            return "too short" if name in row.get("too_short_to_time", []) else ""
        wrong = row["peers"][name].get("wrong", 0)
        return amount(row["peers"][name]["us"]) + (f" ({percentage(wrong)})" if wrong else "")

    return {title: cell(name) for name, title in PEER_TITLES.items()}


def layer_cells(row: Row, ceiling: float | None) -> Cells:
    gmacs = row.get("multiply_adds", 0) / row["qk_us"] / 1e3
    return {
        "family": row["family"],
        "layer": row["name"],
        "algorithm": row.get("algorithm", ""),
        "qk": amount(row["qk_us"]),
        "GMAC/s": amount(gmacs or None),
        "of ceiling": f"{gmacs / ceiling:.0%}" if gmacs and ceiling else "",
        **peer_cells(row),
        "ratio": amount(ratio(row)),
        "portable": amount(row.get("portable_us")),
    }


def cliff_cells(row: Row, ceiling: float | None) -> Cells:
    cells = layer_cells(row, ceiling) | {"family": "", "GMAC/s": ""}
    if "neighbour" not in row:
        return cells | {"neighbour": "", "its time": "", "rate over its": ""}
    return cells | {
        "neighbour": neighbour_title(row["neighbour"]["setup"]),
        "its time": amount(row["neighbour"]["us"]),
        "rate over its": amount(neighbour_ratios(row)[1]),
    }


def neighbour_title(changes: str) -> str:
    """A few words for the changes that cliffs.csv lists."""
    if "=" not in changes:
        return changes
    columns = dict(change.split("=") for change in changes.split())
    if "op" in columns:
        return {"read": "plain read"}.get(columns["op"], f"`{columns['op']}`")
    if "flags" in columns:
        if "apart" in columns["flags"]:
            return "separate calls"
        return f"`{columns['flags']}`" if columns["flags"] else "plain"
    units = {"in_channels": "channels", "groups": "groups", "height": "pixels a side"}
    column = next((name for name in units if name in columns), "batch")
    return f"{columns[column]} {units.get(column, 'rows')}"


def summary_cells(line: SummaryLine) -> Cells:
    slowdowns = [row["portable_us"] / row["qk_us"] for row in line.rows if "portable_us" in row]
    fastest = (
        min(r["peers"], key=lambda name: r["peers"][name]["us"], default="") for r in line.rows
    )
    return {
        "workload": line.title,
        "ratio": amount(line.ratio),
        "fastest peers": ", ".join(PEER_TITLES[name] for name in dict.fromkeys(fastest) if name),
        "portable's time over qk's": amount(geometric_mean(slowdowns)) if slowdowns else "",
    }


def wrong_output_cells(report: Row) -> Iterator[Cells]:
    uniform = [
        row | {"wrong": {name: peer["wrong"] for name, peer in row["peers"].items()}}
        for row in report["rows"]
        if row["multiply_adds"]
    ]
    sets = {"uniform activations": uniform} if uniform else {}
    sets |= {f"{name}'s own": rows for name, rows in by_family(report["real_layers"]).items()}

    def cell(rows: list[Row], peer: str) -> str:
        shares = [(row["wrong"][peer], row["outputs"]) for row in rows if peer in row["wrong"]]
        if not shares:
            return ""
        mean = sum(share * count for share, count in shares) / sum(count for _, count in shares)
        return percentage(mean) + (f" ({percentage(max(shares)[0])})" if mean else "")

    for title, rows in sets.items():
        if any(row["wrong"] for row in rows):
            peers = {heading: cell(rows, name) for name, heading in PEER_TITLES.items()}
            yield {"data": title, "layers": str(len(rows)), **peers}


def thread_cells(row: Row) -> Cells:
    return {
        "family": row["family"],
        "layer": row["name"],
        "one thread": amount(row["qk_us"]),
        "two threads": amount(row["two_threads_us"]),
        "ratio": amount(two_thread_gain(row)),
        "control": amount(row.get("control")),
    }


def worker_cells(row: Row) -> Cells:
    return {
        "layer": row["name"],
        "one thread": amount(row["qk_us"]),
        "tasks": str(row["tasks"]),
        "workers filled": f"{workers_filled(row):.1f}",
        "speed-up": f"{row['qk_us'] / row['elapsed_us']:.1f}",
    }


def scaling_cells(row: Row) -> Cells:
    cells, base = {"layer": row["name"]}, row["sizes"]["base"]
    for name, title in SIZE_TITLES.items():
        size = row["sizes"][name]
        cost = size["us"] / size["outputs"] / (base["us"] / base["outputs"])
        cells[title] = f"{cost:.2f}, {size['workspace_bytes'] / 1024:.0f} KiB"
    return cells


def network_cells(row: Row) -> Cells:
    programs = [row | {"us": row["qk_us"]}, *row["peers"].values()]

    def each(key: str, unit: float = 1) -> str:
        return " / ".join(amount(program[key] / unit) for program in programs)

    return {
        "network": row["name"] + (", random weights" if row["weights"] == "random" else ""),
        "run, ms": each("us", 1e3),
        "ratio": amount(ratio(row)),
        "two threads": amount(two_thread_gain(row)),
        "load, ms": each("load_ms"),
        "peak memory, MiB": each("peak_mib"),
        "cosine": " / ".join(f"{program['cosine']:.4f}" for program in programs),
    }


def language_cells(row: Row) -> Cells:
    cells = {"weights": row["family"], "measure": row["name"]}
    if divergence := row.get("divergence"):
        figures = [f"{divergence['qk']:.5f}", f"{divergence['ggml']:.5f}", "", ""]
    else:
        gain = row["qk_us"] / row["two_threads_us"] if "two_threads_us" in row else None
        figures = list(
            map(amount, [1e6 / row["qk_us"], 1e6 / row["peers"]["ggml"]["us"], ratio(row), gain])
        )
    return cells | dict(
        zip(["qk-llama", "llama.cpp", "ratio", "gain from two threads"], figures, strict=True)
    )


def opening_cells(row: Row) -> Cells:
    return {
        "network": row["family"],
        "packing": amount(row["pack_ms"]),
        "opening": amount(row["open_ms"]),
        "share of packing": percentage(row["open_ms"] / row["pack_ms"]),
        "with the checksum": amount(row["verified_ms"]),
        "converting": amount(row.get("converted_ms")),
        "stored, MiB": amount(row["stored_bytes"] / 2**20),
    }


def first_token_cells(row: Row) -> Cells:
    programs = [row, row["no_cache"], row["peers"]["ggml"]]
    return {
        "weights": row["family"],
        "first token, ms": " / ".join(amount(program["ms"]) for program in programs),
        "ratio": amount(row["peers"]["ggml"]["ms"] / row["ms"]),
        "peak memory, MiB": " / ".join(amount(program["peak_mib"]) for program in programs),
        "file, MiB": amount(row["file_mib"]),
        "peak over file": amount(row["peak_mib"] / row["file_mib"]),
    }


def heading(report: Row) -> str:
    peers = ", ".join(f"{PEER_TITLES[name]} {text}" for name, text in report["versions"].items())
    text = f"{report['cpu']}, qk on `{report['isa']}`. Peers: {peers or 'none'}."
    if report["peers_capped_to_avx2"]:
        text += " This CPU goes beyond AVX2, so the peers are capped to it too."
    if left_out := " and ".join(PEER_TITLES[name] for name in report["peers_left_out"]):
        text += f" Left out for want of a cap: {left_out}."
    if ceiling := report["ceiling_gmacs"]:
        text += f" Ceiling of {report['ceiling']}: {amount(ceiling)} G multiply-adds a second."
    return textwrap.fill(text, 100) + "\n"


def markdown(report: Row) -> str:
    ceiling = report["ceiling_gmacs"]
    rivals = [PEER_TITLES[name] for row in report["networks"][:1] for name in row["peers"]]
    parts = [
        heading(report),
        table(
            "Summary",
            "The fastest peer's time over qk's, so qk is slower below 1. A family's figure is the "
            "geometric mean of the rows that ran.",
            list(map(summary_cells, summary(report))),
        ),
        table(
            "Whole networks",
            f"{' / '.join(['qk-run', *rivals])}, on one thread. A peer's memory leaves out Python "
            "and the imported package. The cosine is to the model run node by node. Two threads "
            "is qk-run's speed on two cores over that on one.",
            list(map(network_cells, report["networks"])),
        ),
        table(
            "Language models",
            "SmolLM2-135M on one thread, in tokens a second: reading a prompt, and generating "
            "after one. The divergence is the mean KL, over 512 tokens, from a run of the same "
            "weights in float64.",
            list(map(language_cells, report["language"])),
        ),
        table(
            "Opening stored weights",
            "Milliseconds for all of a network's convolutions, from a file in the page cache. "
            "Converting is opening a file that was packed for another CPU.",
            list(map(opening_cells, report.get("opening", []))),
        ),
        table(
            "First token",
            "qk-llama from a warm cache / qk-llama without one / llama.cpp, on one thread, from "
            "the start to the token after a prompt of 16. The ratio is llama.cpp's time over the "
            "first. Its figures leave out Python and the imported package.",
            list(map(first_token_cells, report.get("first_token", []))),
        ),
        table(
            "Layers",
            "Microseconds on one thread. In brackets: the share of a peer's outputs that are more "
            "than one step from the exact result. The ratio is the fastest peer's time over qk's.",
            [layer_cells(row, ceiling) for row in report["rows"]],
        ),
        table(
            "Wrong outputs",
            "The share of the layers' outputs that are more than one step from the exact result, "
            "and in brackets that of the worst layer. A network's layers have its weights, and "
            "the exact inputs that a photograph gives them.",
            list(wrong_output_cells(report)),
        ),
        table(
            "Off the main path",
            "Microseconds on one thread. A row's neighbour is a nearby case in qk, and the last "
            "column compares their work in equal time, so the row is slower below 1. oneDNN fuses "
            "a step without rounding or clamping first, which its brackets count too.",
            [cliff_cells(row, ceiling) for row in cliff_rows(report)],
        ),
        table(
            "Transformer operators",
            "Microseconds on one thread, with neighbours as above. The ceiling is that of float "
            "multiply-adds where the operands are floats.",
            [cliff_cells(row, row.get("ceiling_gmacs")) for row in report["transformers"]],
        ),
        table(
            "Block-scaled weights",
            "Microseconds on one thread, from floats to floats. A name ends in its rows, and "
            "with up to 16 the weights are in no cache.",
            [layer_cells(row, None) | {"family": ""} for row in report["blocks"]],
        ),
        table(
            "Odd shapes",
            "Microseconds on one thread.",
            [layer_cells(row, ceiling) | {"family": ""} for row in report["odd_shapes"]],
        ),
        table(
            "Two threads",
            "Microseconds. A layer that qk keeps on one thread is off 1 only by noise. The "
            "control is what the second core added to the ceiling's loop at that time.",
            list(map(thread_cells, report["threads"])),
        ),
        table(
            "64 workers",
            "A model, from the tasks' times on one core: how many workers one call would keep busy "
            "on average, and its gain over one thread, which also pays for work that tasks repeat. "
            "Times are microseconds.",
            list(map(worker_cells, report["workers"])),
        ),
        table(
            "Scaling",
            "Time per output, where the first column is 1, and workspace. Sizes are those of the "
            "network's input.",
            list(map(scaling_cells, report["scaling"])),
        ),
    ]
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: tables.py FILE.json")
    try:
        print(markdown(json.loads(Path(sys.argv[1]).read_text())))
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot print {sys.argv[1]}: {error!r}")
