"""Runs `backscroll compare` on the sample with the default settings, and puts its chart and table in the docs.

python -m benchmarks.compare_sample
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPENING, CLOSING = "```text\n", "```\n"


def main() -> None:
    command = [
        Path(sys.executable).with_name("backscroll"), "compare", ROOT / "samples/garden.history.jsonl",
        "--questions", ROOT / "samples/garden.questions.jsonl", "--chart", ROOT / "docs/compare.png",
    ]  # fmt: skip
    defaults = {name: text for name, text in os.environ.items() if not name.startswith(("BACKSCROLL_", "OPENAI_"))}
    with tempfile.TemporaryDirectory() as folder:  # away from any .env
        done = subprocess.run(list(map(str, command)), cwd=folder, env=defaults, stdout=subprocess.PIPE, check=True)
    print(output := done.stdout.decode())
    page = ROOT / "docs/strategies.md"
    before, _, rest = page.read_text("utf-8").partition(OPENING)
    shown = output.rpartition("\nThe chart is in")[0]
    page.write_text(before + OPENING + shown + CLOSING + rest.partition(CLOSING)[2], "utf-8")


if __name__ == "__main__":
    main()
