"""Draws the README's chart from the JSON of bench/run: each peer's speed, where qk's is 1."""

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from matplotlib.patches import Patch
from results import PEER_TITLES, Row, by_family

QK_COLOUR = "#0072b2"
PEER_COLOURS = {
    "onednn": "#e69f00",
    "onnxruntime": "#cc79a7",
    "xnnpack": "#a6a6a6",
    "litert": "#009e73",
}
HATCH = "////"


def peer_bar(rows: list[Row], peer: str) -> tuple[float, bool] | None:
    """Relative speed over the rows that the peer ran, and whether it got outputs wrong."""
    ran = [(row["qk_us"], row["peers"][peer]) for row in rows if peer in row["peers"]]
    if not ran:
        return None
    speed = geometric_mean(ours / theirs["us"] for ours, theirs in ran)
    return speed, any(theirs["wrong"] > 0 for _, theirs in ran)


def draw(report: Row, path: Path) -> None:
    families = by_family(report["rows"])
    peers = [name for name in PEER_COLOURS if peer_bar(report["rows"], name)]
    width = 0.8 / (1 + len(peers))
    # Text stays text, and the same results give the same file.
    plt.rcParams["svg.fonttype"] = "none"
    plt.rcParams["svg.hashsalt"] = "qk"
    figure, axes = plt.subplots(figsize=(10.5, 3.8), layout="constrained")
    for position, rows in enumerate(families.values()):
        left = position - 0.4 + width / 2
        axes.bar(left, 1, width, color=QK_COLOUR, edgecolor="white")
        for slot, peer in enumerate(peers, 1):
            if bar := peer_bar(rows, peer):
                speed, inexact = bar
                x, colour, hatch = left + slot * width, PEER_COLOURS[peer], HATCH * inexact
                bars = axes.bar(x, speed, width, color=colour, edgecolor="white", hatch=hatch)
                axes.bar_label(bars, fmt="%.2f", fontsize=6)

    axes.axhline(1, color=QK_COLOUR, linewidth=0.6, linestyle=":")
    axes.set_xticks(range(len(families)), list(families))
    axes.set_ylabel("speed, where qk is 1 (higher is faster)")
    axes.set_title(f"One thread, {report['cpu']}, {report['isa']}: geometric mean of each family")
    axes.spines[["top", "right"]].set_visible(False)
    legend = [Patch(color=QK_COLOUR, label="qk")]
    legend += [Patch(color=PEER_COLOURS[peer], label=PEER_TITLES[peer]) for peer in peers]
    legend.append(Patch(facecolor="black", edgecolor="white", hatch=HATCH, label="wrong outputs"))
    figure.legend(handles=legend, loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    default = Path(__file__).resolve().parents[2] / "docs/speed.svg"
    parser.add_argument("image", type=Path, nargs="?", default=default)
    arguments = parser.parse_args()
    try:
        report = json.loads(arguments.json.read_text())
        if not any(row["peers"] for row in report["rows"]):
            sys.exit(f"{arguments.json} has no layer that ran beside a peer")
        draw(report, arguments.image)
    except OSError as error:
        sys.exit(str(error))
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot draw {arguments.json} as {arguments.image.name}: {error!r}")


if __name__ == "__main__":
    main()
