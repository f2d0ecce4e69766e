"""The CPU times as a grid of bar charts: a row for each workload, a column for each dialect."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from report import Row, format_number, list_contenders
from workloads import WORKLOADS

DIALECT_TITLES = {
    "messages": "Messages",
    "responses": "Responses",
    "chat": "Chat Completions",
    "gemini": "Gemini",
    "converse": "Converse",
}
COLORS = {"toolwire": "#0b6bcb", "floor": "#c3c9d0"}
PEER_COLOR = "#8b95a1"
# The SVG keeps text as text, and the same measurements give the same file.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "toolwire"}


def draw_panel(axes: Axes, row: Row, contender_names: list[str], max_milliseconds: float) -> None:
    times = row.get_values("milliseconds")
    values = [times.get(name, 0) for name in contender_names]
    colors = [COLORS.get(name, PEER_COLOR) for name in contender_names]
    bars = axes.barh(contender_names, values, height=0.72, color=colors)
    labels = {name: format_number(milliseconds) for name, milliseconds in times.items()}
    if ratio := row.compute_ratio("milliseconds"):
        labels["toolwire"] += f"  ({ratio:.1f}x)"
    texts = axes.bar_label(bars, [labels.get(name, "not measured") for name in contender_names], padding=3, fontsize=8)
    for name, text in zip(contender_names, texts, strict=True):
        if name == "toolwire":
            text.set(color=COLORS[name], weight="bold")
    axes.set(xlim=(0, max_milliseconds * 1.25), ylim=(len(contender_names) - 0.5, -0.5), xticks=[])
    axes.set_title(DIALECT_TITLES[row.dialect], loc="left", fontsize=9, color="#57606a", pad=3)
    axes.tick_params(length=0)
    axes.set_frame_on(False)


@matplotlib.rc_context(STYLE)
def draw_chart(rows: list[Row], path: Path) -> None:
    """Write the chart in the format that the suffix of `path` names."""
    groups = {row.workload: [other for other in rows if other.workload == row.workload] for row in rows}
    heights = [0.65 + 0.18 * len(list_contenders(group)) for group in groups.values()]
    figure = Figure(figsize=(11, 0.4 + sum(heights)), layout="constrained")
    figure.suptitle("Client CPU time for one run, in ms. In parentheses: fastest peer / toolwire", size=12)
    subfigures = figure.subfigures(len(groups), squeeze=False, height_ratios=heights).flat
    for subfigure, (workload_name, group) in zip(subfigures, groups.items(), strict=True):
        subfigure.suptitle(WORKLOADS[workload_name].title, x=0.01, ha="left", size=10, weight="bold")
        max_milliseconds = max((value for row in group for value in row.get_values("milliseconds").values()), default=1)
        panels = subfigure.subplots(1, len(group), sharey=True, squeeze=False).flat
        for axes, row in zip(panels, group, strict=True):
            draw_panel(axes, row, list_contenders(group), max_milliseconds)
    figure.savefig(path, metadata={"Date": None})
