"""This program, which `process.py` runs, reads a PDF from stdin and writes its pages' text to stdout as JSON."""

import json
import sys
from contextlib import suppress
from pathlib import Path


def _limit_process(memory: int, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        # The limit on CPU time ends this process even if the bot was killed. A core dump would hold the file's text.
        for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # A lower limit is in force, or macOS refuses one on memory.
                resource.setrlimit(kind, (most, most))


def main() -> None:
    library_folder, *numbers = sys.argv[1:]
    most_pages, most_bytes, memory, seconds = map(int, numbers)
    _limit_process(memory, seconds)
    sys.path += [library_folder, str(Path(__file__).parents[2])]
    try:
        from bot.pdf.page import read_pages

        report = read_pages(sys.stdin.buffer.read(), most_pages, most_bytes)
    except ImportError:
        report = {"error": "library"}
    sys.stdout.write(json.dumps(report))


if __name__ == "__main__":
    main()
