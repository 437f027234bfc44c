"""Runs in the child process: it reads a PDF from stdin, and writes its pages' text to stdout as JSON."""

import json
import sys

from bot.concurrency.child_process import limit_this_process


def main(most_pages: int, most_bytes: int, memory: int, seconds: int) -> None:
    limit_this_process(memory, seconds)
    try:
        from bot.pdf.page import read_pages

        report = read_pages(sys.stdin.buffer.read(), most_pages, most_bytes)
    except ImportError:
        report = {"error": "library"}
    sys.stdout.write(json.dumps(report))
