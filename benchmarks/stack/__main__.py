"""Runs every contender, each in a process of its own, against one loopback model, and prints the tables."""

import argparse
import sys
from pathlib import Path

from benchmarks.environments import output, python_with
from benchmarks.stack import report
from benchmarks.stack.protocol import Figures, ask_server, model_server
from benchmarks.stack.report import CROWDS, LONG, RECENT_ONLY, Results
from bot.settings.policy import STRATEGY_NAMES


def run(python: Path | str, module: str, url: str, *arguments: object, delay: float = 0) -> Figures:
    ask_server(url, f"reset?delay={delay}")
    figures: Figures = output(python, f"stack.{module}", url, *arguments) | ask_server(url, "totals")
    return figures


def measure(url: str, options: argparse.Namespace) -> Results:
    theirs, results = python_with(Path(__file__).with_name("langchain-requirements.txt")), Results(options.turns)
    for strategy in options.strategies:
        for size in options.sizes:
            results.ours[strategy, size] = run(sys.executable, "ours", url, strategy, size, options.turns)
            if strategy != "hybrid":
                results.theirs[strategy, size] = run(theirs, "theirs", url, strategy, size, options.turns)
            if strategy in RECENT_ONLY and size == 1000 and not options.quick:
                results.ours[strategy, LONG] = run(sys.executable, "ours", url, strategy, LONG, options.turns)
    for contender in () if options.quick else CROWDS:
        for pause in (0, 10):
            results.crowds[contender, pause] = run(sys.executable, "crowd", url, contender, 1000, pause, delay=1)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stack", description=__doc__)
    parser.add_argument("--strategies", nargs="+", choices=STRATEGY_NAMES, default=STRATEGY_NAMES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 1000, 10_000], help="stored messages")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--quick", action="store_true", help="leave out 100,000 messages or more, and 1,000 sessions")
    parser.add_argument("--chart", type=Path, help="a PNG file to draw")
    options = parser.parse_args()
    with model_server() as url:
        results = measure(url, options)
    print(report.tables(results))
    if options.chart:
        report.draw(results, options.chart)


main()
