"""Draws a comparison of the strategies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bot.compare.report import dollars
from bot.compare.results import PER, Comparison, Result, main_limit
from bot.domain.errors import BackscrollError, InputError
from bot.domain.text.strings import counted

FORMATS = (".png", ".svg", ".pdf")
_TEXT, _MUTED, _GRID = "#1f2933", "#66727f", "#e6eaee"
_COLOURS = defaultdict(lambda: _TEXT, {
    "hybrid": "#0b63ce", "buffer": "#d1402f", "window": "#7d8793", "token-buffer": "#c98a00", "summary": "#c4579b",
    "summary-buffer": "#7a55c7", "vector": "#11967a", "graph": "#8c6a4f", "entity": "#5f8a2b",
})  # fmt: skip
_MARKERS = {"buffer": ("s", 7), "window": ("D", 10), "vector": ("^", 9)}  # window often lies under token-buffer.
_LABEL_GAP = 0.047  # panel heights


def check_chart_path(path: Path) -> None:
    """Checks that the chart can be written, before the comparison runs. It leaves the path as it was."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"--chart must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}; got {str(path)!r}")
    try:
        existed = path.exists() or path.is_symlink()
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise InputError(
            f"the chart cannot be written to {path}: {error.strerror}; choose another with --chart"
        ) from None


def draw_comparison(comparison: Comparison, path: Path) -> None:
    figure = Figure(figsize=(12, 5.6), dpi=130)
    left, right = figure.add_axes((0.055, 0.16, 0.35, 0.64)), figure.add_axes((0.585, 0.16, 0.385, 0.64))
    _growth(left, comparison)
    priced = all(result.cost for result in comparison.results)
    (_recall if comparison.questions else _spending)(right, comparison, priced)
    facts = f"{counted(comparison.messages, 'message')}, {counted(comparison.questions, 'question')}"
    figure.text(0.02, 0.94, "One chat, nine memory strategies", size=16, weight="bold", color=_TEXT)
    figure.text(0.98, 0.94, f"{facts}, {comparison.model}", size=10, color=_MUTED, ha="right", parse_math=False)
    remarks = ["Recall counts messages quoted in full, so it gives summaries no credit and omits graph and entity."]
    remarks *= bool(comparison.questions)
    if any(result.floor for result in comparison.results):
        remarks.append("Summaries are simulated; ≥ lacks the facts that a model would add.")
    figure.text(0.02, 0.02, " ".join(remarks), size=9, color=_MUTED)
    try:
        figure.savefig(path, facecolor="white")
    except OSError as error:
        raise BackscrollError(f"the chart cannot be written to {path}: {error.strerror}") from None


def _growth(axes: Axes, comparison: Comparison) -> None:
    results = comparison.at_main_limit
    _style(axes, "Tokens in each prompt", f"with a limit of {main_limit(comparison.limits):,}", "messages so far")
    for result in results:
        axes.plot(list(result.prompts), list(result.prompts.values()), marker="." * (len(result.prompts) < 3),
                  linestyle=":" if result.floor else "-", **_line(result))  # fmt: skip
    peaks = {result.variant.strategy: max(result.prompts.values()) for result in results}
    rest = max(peak for name, peak in peaks.items() if name != "buffer")
    # A long chat's `buffer` would flatten all the others, so it may leave through the top.
    top = 1.06 * (peaks["buffer"] if rest < peaks["buffer"] < 5 * rest else max(rest, min(peaks["buffer"], 2 * rest)))
    axes.set(ylim=(0, top), xlim=(0, max(max(results[0].prompts), 1)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(integer=True, nbins=6)
    ends = sorted(results, key=_final_tokens)
    for result, height in zip(ends, _spread([min(_final_tokens(result) / top, 1) for result in ends]), strict=True):
        name = result.variant.strategy
        label = f"{name}  {'≥' * result.floor}{_final_tokens(result):,}"
        axes.text(1.02, height, label, transform=axes.transAxes, va="center", size=10, color=_COLOURS[name],
                  weight="bold" if name == "hybrid" else "normal")  # fmt: skip


def _recall(axes: Axes, comparison: Comparison, priced: bool) -> None:
    limits = ", ".join(f"{limit:,}" for limit in comparison.limits)
    detail = f"a point for each limit: {limits}" if len(comparison.limits) > 1 else f"with a limit of {limits}"
    _style(axes, "Evidence recall against " + ("cost" if priced else "size"), detail, _cost_label(priced))
    measured = [result for result in comparison.results if result.recalls]
    for name, group in groupby(measured, lambda result: result.variant.strategy):
        results = list(group)
        costs, recalls = [one.expense(priced) for one in results], [one.recall or 0 for one in results]
        marker, size = _MARKERS.get(name, ("o", 7))
        axes.plot(costs, recalls, marker=marker, ms=size, mec="white", clip_on=False, label=name, **_line(results[0]))
    axes.set(ylim=(0, 1.03), xlim=(0, 1.08 * max(result.expense(priced) for result in measured)))
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.xaxis.set_major_formatter((lambda x, _: dollars(x)) if priced else "{x:,.0f}")
    axes.locator_params(axis="x", nbins=6)
    axes.legend(
        loc="best",
        edgecolor="none",
        framealpha=1,
        fontsize=10,
        labelcolor="linecolor",
        handlelength=1.2,
        labelspacing=0.35,
    )


def _spending(axes: Axes, comparison: Comparison, priced: bool) -> None:
    _style(axes, "Cost" if priced else "Size", "recall was not measured: give --questions", _cost_label(priced))
    results = sorted(comparison.at_main_limit, key=lambda result: result.expense(priced))
    names, costs = [result.variant.strategy for result in results], [result.expense(priced) for result in results]
    bars = axes.barh(names, costs, 0.62, color=[_COLOURS[name] for name in names])
    labels = ["≥" * one.floor + (dollars(one.cost) if priced else f"{one.mean_prompt:,.0f}") for one in results]
    axes.bar_label(bars, labels, padding=4, size=10, color=_TEXT)
    axes.set(xticks=[], xlim=(0, 1.15 * max(costs)))
    axes.grid(False)
    axes.set_position((0.65, 0.16, 0.32, 0.64))


def _style(axes: Axes, title: str, detail: str, x_label: str) -> None:
    axes.text(0, 1.10, title, transform=axes.transAxes, size=12.5, weight="bold", color=_TEXT)
    axes.text(0, 1.04, detail, transform=axes.transAxes, size=10, color=_MUTED)
    axes.set_xlabel(x_label, color=_MUTED, size=10)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_MUTED)
    axes.tick_params(colors=_MUTED, length=0, labelsize=10, pad=5)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)


def _line(result: Result) -> dict[str, Any]:
    default = result.variant.strategy == "hybrid"
    return {"color": _COLOURS[result.variant.strategy], "linewidth": 2.8 if default else 1.3, "zorder": 3 + default}


def _final_tokens(result: Result) -> int:
    return result.prompts[max(result.prompts)]


def _cost_label(priced: bool) -> str:
    return f"cost of {PER:,} replies, background calls included" if priced else "mean tokens in a prompt"


def _spread(heights: Sequence[float]) -> list[float]:
    """Moves ascending labels apart, and keeps them beside the panel."""
    spread: list[float] = []
    for height in heights:
        spread.append(max(height, spread[-1] + _LABEL_GAP if spread else 0))
    for at in reversed(range(len(spread))):
        spread[at] = min(spread[at], spread[at + 1] - _LABEL_GAP if at + 1 < len(spread) else 1)
    return spread
