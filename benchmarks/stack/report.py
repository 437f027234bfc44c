"""The benchmark's tables and its chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.stack.protocol import Figures

LONG = 100_000
RECENT_ONLY = ("window", "token-buffer", "summary-buffer")
CROWDS = ("bare", "window", "hybrid")


@dataclass
class Results:
    turns: int
    ours: dict[tuple[str, int], Figures] = field(default_factory=dict)
    theirs: dict[tuple[str, int], Figures] = field(default_factory=dict)
    crowds: dict[tuple[str, int], Figures] = field(default_factory=dict)


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"### {heading}", "", *lines])


def _cpu(figures: Figures) -> float:
    """Background work included, since LangChain does its own inside the turn."""
    return figures["mean_cpu"] + figures.get("background_mean_cpu", 0)


def _cells(figures: Figures, floor: float, turns: int) -> list[str]:
    return [
        f"{_cpu(figures):,.1f}",
        f"{figures['p50'] - floor:,.1f}, {figures['p99'] - floor:,.0f}",
        f"{figures['waited_calls']:.1f}",
        f"{100 * figures['background_calls'] / turns:.0f}",
        f"{figures['tokens'] / turns / 10:,.0f}k",
        f"{figures['prefix'] / figures['prompt_tokens']:.0%}",
        f"{figures['megabytes']:.0f}",
    ]


def tables(results: Results) -> str:
    side_by_side, over_floor, growth = [], [], []
    for (strategy, size), ours in results.ours.items():
        if size == LONG and (short := results.ours.get((strategy, 1000))):
            growth.append((strategy, f"{short['p50']:.2f}", f"{ours['p50']:.2f}", f"{ours['p50'] / short['p50']:.2f}"))
            continue
        cells, theirs = _cells(ours, ours["floor_p50"], results.turns), results.theirs.get((strategy, size))
        if theirs:
            cells = [f"{a} / {b}" for a, b in zip(cells, _cells(theirs, ours["floor_p50"], results.turns), strict=True)]
        side_by_side.append((strategy, f"{size:,}", *cells))
        if size == 1000:
            floor = ours["floor_mean_cpu"]
            ratios = f"{ours['mean_cpu'] / floor:.1f}", f"{_cpu(ours) / floor:.1f}"
            cached = f"{ours['cached'] / ours['prompt_tokens']:.0%}"
            over_floor.append((strategy, f"{floor:.2f}", f"{ours['mean_cpu']:.2f}", *ratios, cached))
    crowds = [(name, pause, f"{f['p50']:.2f}", f"{f['p99']:.2f}") for (name, pause), f in results.crowds.items()]
    return "\n\n".join([
        _table("Backscroll / LangChain", (
            "strategy", "stored", "CPU a turn, ms", "time added p50, p99, ms", "calls waited for",
            "memory calls per 100 turns", "tokens per 100 turns", "reusable prefix", "peak MB"), side_by_side),
        _table("Over the bare SDK, at 1,000 messages", (
            "strategy", "bare call, ms", "turn, ms", "ratio", "with background work", "cached by OpenAI's rule"),
            over_floor),
        _table("As the history grows", ("strategy", "p50 at 1,000, ms", "p50 at 100,000, ms", "ratio"), growth),
        _table("1,000 sessions, a model that takes 1 s", ("contender", "pause, s", "p50, s", "p99, s"), crowds),
    ])  # fmt: skip


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), dpi=120, layout="constrained")
    cpu, calls = figure.subplots(1, 2)
    contenders = (("LangChain", results.theirs, "#9aa0a6"), ("Backscroll", results.ours, "#1a73e8"))
    strategies = [strategy for strategy, size in results.theirs if size == 1000]
    for side, (name, runs, colour) in enumerate(contenders):
        window = sorted((size, _cpu(figures)) for (strategy, size), figures in runs.items() if strategy == "window")
        cpu.plot([size for size, _ in window], [used for _, used in window], "o-", color=colour, label=name)
        made = [100 * runs[strategy, 1000]["background_calls"] / results.turns for strategy in strategies]
        bars = calls.barh([row + 0.4 * side - 0.2 for row in range(len(strategies))], made, 0.4, color=colour)
        calls.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
    floor = sorted((size, f["floor_mean_cpu"]) for (strategy, size), f in results.ours.items() if strategy == "window")
    cpu.plot([size for size, _ in floor], [used for _, used in floor], ":", color="black", label="bare SDK call")
    cpu.set(xscale="log", yscale="log", xlabel="stored messages", ylabel="ms", title="CPU per turn, window strategy")
    for axis in (cpu.xaxis, cpu.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    cpu.legend(frameon=False)
    calls.set_yticks(range(len(strategies)), strategies)
    calls.invert_yaxis()
    calls.set(title="Model calls for memory per 100 turns")
    for axes in (cpu, calls):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Software": None})
