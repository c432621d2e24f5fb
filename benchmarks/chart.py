"""Plots retrieval quality against latency, for the docs."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

_COLOURS = ["#c2410c", "#475569"]
_MARKERS = "os^Dv"


def draw_chart(quality: dict[str, dict[str, float]], latency: dict[str, float], output_path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for marker, (dataset, by_method) in zip(_MARKERS, quality.items(), strict=False):
        points = list(latency.values()), [by_method[method] for method in latency]
        axes.plot(*points, marker=marker, color="#cbd5e1", label=dataset, zorder=1)
        axes.scatter(*points, marker=marker, color=_COLOURS, s=55, zorder=2)
    for colour, (method, milliseconds) in zip(_COLOURS, latency.items(), strict=True):
        axes.text(milliseconds, 0.93, method, color=colour, ha="center", weight="bold")
    axes.set(xlabel="Median recall at 10,000 messages (ms)", ylabel="Evidence found in 500 tokens")
    axes.set(xlim=(-0.1 * max(latency.values()), 1.15 * max(latency.values())), ylim=(0.3, 1))
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= axes.get_xlim()[1]])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(output_path)
