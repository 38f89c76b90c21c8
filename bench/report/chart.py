"""Draws the README's chart from the JSON of bench/run: each peer's speed, where qk's is 1."""

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from results import PEER_TITLES, Row, by_family

QK_COLOUR = "#0072b2"
PEER_COLOURS = {
    "openvino": "#d55e00",
    "onnxruntime": "#cc79a7",
    "onednn": "#e69f00",
    "xnnpack": "#a6a6a6",
    "litert": "#009e73",
    "ggml": "#56b4e9",
}
NETWORK_TITLES = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "minilm_dynamic_16": "MiniLM, 16\ndynamic",
    "minilm_dynamic": "MiniLM, 128\ndynamic",
    "minilm_dynamic_384": "MiniLM, 384\ndynamic",
    "minilm_static": "MiniLM, 128\nstatic",
    "vit_tiny_static": "ViT-tiny\nstatic",
    "whisper_encoder": "Whisper-tiny\nencoder",
    "yolo_dynamic": "YOLO-like\ndynamic",
}
LANGUAGE_TITLES = {"prompt_128": "prompt", "after_64": "after 64", "after_2048": "after 2k"}
HATCH = "////"

Groups = dict[str, list[Row]]


def peer_bar(rows: list[Row], peer: str) -> tuple[float, bool] | None:
    """Relative speed over the rows that the peer ran, and whether it got outputs wrong."""
    ran = [(row["qk_us"], row["peers"][peer]) for row in rows if peer in row["peers"]]
    if not ran:
        return None
    speed = geometric_mean(ours / theirs["us"] for ours, theirs in ran)
    return speed, any(theirs.get("wrong", 0) > 0 for _, theirs in ran)


def draw_panel(axes: Axes, title: str, groups: Groups) -> list[str]:
    """Gives the peers that it drew, and HATCH if it used that."""
    peers = [name for name in PEER_COLOURS if any(peer_bar(rows, name) for rows in groups.values())]
    drawn = list(peers)
    width = 0.84 / (1 + len(peers))
    for position, rows in enumerate(groups.values()):
        left = position - 0.42 + width / 2
        axes.bar(left, 1, width, color=QK_COLOUR, edgecolor="white")
        for slot, peer in enumerate(peers, 1):
            if bar := peer_bar(rows, peer):
                speed, inexact = bar
                x, colour, hatch = left + slot * width, PEER_COLOURS[peer], HATCH * inexact
                bars = axes.bar(x, speed, width, color=colour, edgecolor="white", hatch=hatch)
                axes.bar_label(bars, fmt="%.2f", fontsize=7, rotation=90, padding=2)
                drawn.append(hatch)
    axes.axhline(1, color=QK_COLOUR, linewidth=0.6, linestyle=":")
    axes.set_xticks(range(len(groups)), list(groups), fontsize=9)
    axes.set_title(title, fontsize=10)
    axes.margins(x=0.02, y=0.14)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_visible(bool(groups))
    return drawn


def draw(reports: list[Row], path: Path) -> None:
    # Text stays text, and the same results give the same file.
    plt.rcParams["svg.fonttype"] = "none"
    plt.rcParams["svg.hashsalt"] = "qk"
    figure = plt.figure(figsize=(11, 0.7 + 5.4 * len(reports)), layout="constrained")
    grid = figure.add_gridspec(2 * len(reports), 2, width_ratios=[5, 8])
    drawn = []
    for index, report in enumerate(reports):
        top = figure.add_subplot(grid[2 * index, :])
        left, right = (figure.add_subplot(grid[2 * index + 1, side], sharey=top) for side in (0, 1))
        networks = {NETWORK_TITLES.get(r["name"], r["name"]): [r] for r in report["networks"]}
        title = f"Whole networks, {report['isa']}"
        if "onnxruntime" in report.get("peers_left_out", []):
            title += ", to which ONNX Runtime cannot be held"
        drawn += draw_panel(top, title, networks)
        language = {
            f"{row['family'].upper()}\n{LANGUAGE_TITLES[row['name']]}": [row]
            for row in report.get("language", [])
            if row["name"] in LANGUAGE_TITLES
        }
        drawn += draw_panel(left, "SmolLM2-135M, against llama.cpp", language)
        title = f"Layers, {report['isa']}: geometric mean of each family"
        drawn += draw_panel(right, title, by_family(report["rows"]))
    cpus = " and ".join(dict.fromkeys(report["cpu"] for report in reports))
    figure.suptitle(f"Speed on one thread of {cpus}, where qk is 1: higher is faster", fontsize=11)

    legend = [Patch(color=QK_COLOUR, label="qk")]
    legend += [Patch(color=c, label=PEER_TITLES[p]) for p, c in PEER_COLOURS.items() if p in drawn]
    if HATCH in drawn:
        legend.append(Patch(fc="black", ec="white", hatch=HATCH, label="some outputs wrong"))
    figure.legend(handles=legend, loc="outside lower center", ncols=8, frameon=False, fontsize=8)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    default = Path(__file__).resolve().parents[2] / "docs/speed.svg"
    parser.add_argument("image", type=Path, nargs="?", default=default)
    parser.add_argument(
        "--also", type=Path, action="append", default=[], metavar="JSON", help="draw it underneath"
    )
    arguments = parser.parse_args()
    paths = [arguments.json, *arguments.also]
    try:
        reports = [json.loads(path.read_text()) for path in paths]
        for path, report in zip(paths, reports, strict=True):
            if not any(row["peers"] for row in report["rows"] + report["networks"]):
                sys.exit(f"{path} has no layer or network that ran beside a peer")
        draw(reports, arguments.image)
    except OSError as error:
        sys.exit(str(error))
    except (ValueError, KeyError, TypeError) as error:
        names = ", ".join(map(str, paths))
        sys.exit(f"cannot draw {names} as {arguments.image.name}: {error!r}")


if __name__ == "__main__":
    main()
