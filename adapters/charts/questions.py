"""Draws a report's questions by who answered them. Uses no pyplot and no global settings, so any thread may call it.

The picture is small for its text, since a phone shows it about 330 pixels wide, and opaque, to suit any theme.
"""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from adapters.charts import drawing
from adapters.charts.parts import PARTS, average_before, axis_top, dates, labelled, tick_label
from bot.domain.report import Counts, Report
from bot.domain.text.strings import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXT, _MUTED, _GRID = "#1f2933", "#55616d", "#e1e6eb"
_SIZE = 12
_LABEL_CHARACTERS = 36  # So many fit under the bars.


def draw_questions(report: Report) -> bytes:
    """Returns a PNG."""
    from matplotlib.figure import Figure

    with drawing:
        figure = Figure(figsize=(5.6, 5.2), dpi=180)
        figure.text(0.04, 0.93, counted(report.figures.questions, "question"), size=19, weight="bold", color=_TEXT)
        figure.text(0.04, 0.88, dates(report), size=_SIZE, color=_MUTED)
        totals = figure.add_axes((0.2, 0.665, 0.76, 0.125))
        _totals(totals, report)
        figure.legend(loc="center left", bbox_to_anchor=(0.04, 0.828), borderaxespad=0, borderpad=0, ncols=3,
                      frameon=False, fontsize=_SIZE, labelcolor=_TEXT, handlelength=1, handleheight=1,
                      handletextpad=0.4, columnspacing=1.2)  # fmt: skip
        figure.text(0.04, 0.59, f"Per {report.bar_unit}", size=_SIZE + 1, weight="bold", color=_TEXT)
        _over_time(figure.add_axes((0.125, 0.085, 0.81, 0.465)), report)
        figure.savefig(picture := io.BytesIO(), format="png", facecolor="white")
    return picture.getvalue()


def _totals(axes: "Axes", report: Report) -> None:
    periods = [report.figures, *filter(None, [report.before])]
    bars = _stack(axes, periods, "horizontal")
    axes.bar_label(bars, [f"{period.questions:,}" for period in periods], padding=5, size=_SIZE, color=_TEXT)
    if not report.before:
        axes.text(0, 1, " no history", va="center", size=_SIZE, color=_MUTED)
    axes.set(xlim=(0, 1.25 * max(1, *(period.questions for period in periods))), ylim=(1.5, -0.5), xticks=[])
    axes.set_yticks([0, 1], ["Now", "Before"])
    _style(axes)


def _over_time(axes: "Axes", report: Report) -> None:
    _stack(axes, [bar.counts for bar in report.bars], "vertical")
    if average := average_before(report):
        axes.axhline(average, color="white", linewidth=3, alpha=0.75)
        line = axes.axhline(average, color=_TEXT, linestyle=(0, (4, 2)), linewidth=1.4)
        axes.legend([line], ["Average before"], loc="lower right", bbox_to_anchor=(1.03, 1.055), borderaxespad=0,
                    borderpad=0, frameon=False, fontsize=_SIZE, labelcolor=_MUTED, handlelength=1.6)  # fmt: skip
    top, shown = axis_top(report), labelled(report, _LABEL_CHARACTERS)
    axes.set(ylim=(0, top), xlim=(-0.6, len(report.bars) - 0.4))
    axes.set_yticks(ticks := [0, top // 2, top], [tick_label(tick) for tick in ticks])
    axes.set_xticks(shown, [report.bars[at].label for at in shown])
    axes.grid(axis="y", color=_GRID)
    _style(axes)
    axes.tick_params(axis="x", length=4, pad=3)


def _stack(axes: "Axes", counts: Sequence[Counts], orientation: str) -> Any:
    """Returns the outermost layer. Only the horizontal stack names its layers, so the legend has each once."""
    ends = [0] * len(counts)
    for part in PARTS:
        sizes = [getattr(one, part.field) for one in counts]
        look: dict[str, Any] = {"color": part.colour, "hatch": "///" * part.hatched, "ec": "white", "lw": 0}
        if orientation == "horizontal":
            layer = axes.barh(range(len(counts)), sizes, 0.72, ends, label=part.name, **look)
        else:
            layer = axes.bar(range(len(counts)), sizes, 0.76, ends, **look)
        ends = [end + size for end, size in zip(ends, sizes, strict=True)]
    return layer


def _style(axes: "Axes") -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(colors=_MUTED, length=0, labelsize=_SIZE, pad=6)
    axes.set_axisbelow(True)
