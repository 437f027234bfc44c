"""Runs every contender, each in a process of its own, against one loopback model, and prints the tables."""

import argparse
import json
import subprocess
import sys
import venv
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.stack import report
from benchmarks.stack.protocol import ask_server
from benchmarks.stack.report import CROWDS, LONG, RECENT_ONLY, Figures, Results
from bot.settings.policy import STRATEGY_NAMES

ROOT = Path(__file__).parents[2]


def langchain_python() -> Path:
    """LangChain gets an environment of its own, and is never a dependency of the product."""
    folder, wanted = user_cache_path("backscroll") / "langchain", Path(__file__).with_name("langchain-requirements.txt")
    python, installed = folder / "bin" / "python", folder / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing LangChain in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True, stdout=sys.stderr)
        installed.write_text(wanted.read_text())
    return python


def run(python: Path | str, module: str, url: str, *arguments: object, delay: float = 0) -> Figures:
    print(module, *arguments, file=sys.stderr)
    ask_server(url, f"reset?delay={delay}")
    command = [str(python), "-W", "ignore", "-m", f"benchmarks.stack.{module}", url, *map(str, arguments)]
    figures: Figures = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    totals: Figures = ask_server(url, "totals")
    return figures | totals


def measure(url: str, options: argparse.Namespace) -> Results:
    theirs, results = langchain_python(), Results(options.turns)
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
    parser.add_argument("--quick", action="store_true", help="leave out 100,000 messages and 1,000 sessions")
    parser.add_argument("--chart", type=Path, help="a PNG file to draw")
    options = parser.parse_args()
    serve = [sys.executable, "-m", "benchmarks.stack.model_server"]
    with subprocess.Popen(serve, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            results = measure(server.stdout.readline().strip(), options)
        finally:
            server.terminate()
    print(report.tables(results))
    if options.chart:
        report.draw(results, options.chart)


main()
