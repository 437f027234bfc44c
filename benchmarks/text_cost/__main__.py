"""Measures what hostile text costs, and exits with 1 if it grows faster than the text or stalls the event loop.

python -m benchmarks.text_cost [--seed N] [--only WORD | --core]
"""

import argparse
import asyncio
import gc
import sys

from adapters.tokens.tokenizer import Tokenizer
from benchmarks.text_cost.growth import STALL, costs
from benchmarks.text_cost.readers import readers
from benchmarks.text_cost.shapes import shapes
from benchmarks.text_cost.stalls import Stall, stalls
from bot.domain.messages import Count

# The core is slow to set up, so it gets the shapes that cost its readers most.
_FOR_THE_CORE = (
    *map(ascii, (" ", "\u0301\u0316", "🇰🇷", "\ufdfa", "~~~a\n", "\n# ", "![", "5/5/2020 ", "\x00")),
    *("random words", "random Han", "random Unicode", "random markup"),
)


def _readers_hold(count: Count, seed: int, only: str) -> bool:
    print("| reader | holds the loop | slowest shape | at a tenth, ms | at the limit, ms | steepest growth | faults |")
    print("|---|---|---|---:|---:|---:|---|")
    held = True
    for name, reader in readers(count).items():
        if only in name:
            found = costs(reader, shapes(seed))
            slowest, faults = max(found, key=lambda cost: cost.full), [c.shape for c in found if c.is_fault(reader)]
            cells = (
                name, "yes" if reader.on_loop else "no", slowest.shape, f"{slowest.tenth * 1000:.0f}",
                f"{slowest.full * 1000:.0f}", f"{max(cost.growth for cost in found):.0f}", ", ".join(faults[:5]),
            )  # fmt: skip
            print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|", flush=True)
            held &= not faults
    return held


async def _core_holds(count: Count, seed: int) -> bool:
    steps: dict[str, dict[str, Stall]] = {}
    for name in _FOR_THE_CORE:
        for step, stall in (await stalls(shapes(seed)[name], count)).items():
            steps.setdefault(step, {})[name] = stall
    print("\n| step | longest stall of the loop, ms | longest write, ms |\n|---|---|---|")
    for step, found in steps.items():
        loop, writer = (max((getattr(s, part), name) for name, s in found.items()) for part in ("loop", "writer"))
        print(f"| {step} | {loop[0] * 1000:.0f} ({loop[1]}) | {writer[0] * 1000:.0f} ({writer[1]}) |")
    return all(stall.loop <= STALL for found in steps.values() for stall in found.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the random shapes")
    parser.add_argument("--only", default="", help="only the readers with this in their name, and not the core")
    parser.add_argument("--core", action="store_true", help="only the core")
    options = parser.parse_args()
    tokenizer = Tokenizer("gpt-4o")
    print("Token counts are", "tiktoken's.\n" if asyncio.run(tokenizer.ready(30)) else "estimates.\n")
    gc.freeze()  # or a collection of all that was imported lands on some reader
    held = options.core or _readers_hold(tokenizer.count, options.seed, options.only)
    held &= bool(options.only) or asyncio.run(_core_holds(tokenizer.count, options.seed))
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
