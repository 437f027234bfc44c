"""Runs `backscroll compare` on the sample with the default settings, and draws its chart for the docs.

python -m benchmarks.compare_sample
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    command = [
        Path(sys.executable).with_name("backscroll"), "compare", ROOT / "samples/garden.history.jsonl",
        "--questions", ROOT / "samples/garden.questions.jsonl", "--chart", ROOT / "docs/compare.png",
    ]  # fmt: skip
    defaults = {name: text for name, text in os.environ.items() if not name.startswith(("BACKSCROLL_", "OPENAI_"))}
    with tempfile.TemporaryDirectory() as folder:  # away from any .env
        subprocess.run(list(map(str, command)), cwd=folder, env=defaults, check=True)


if __name__ == "__main__":
    main()
