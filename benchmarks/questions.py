"""Scores the report's "is a question" and "was answered" against labelled messages.

    python -m benchmarks.questions LABELS.jsonl X.history.jsonl [...]

A label is {"history", "session", "id", "question", "answered"}, where "history" names one of the files.
"""

import argparse
import asyncio
import math
import time
from collections.abc import Sequence
from pathlib import Path

from adapters.importers import lines
from adapters.tokens.estimate import estimate
from benchmarks.peers.trial import read_lines
from bot.concurrency.heavy import HeavyWork
from bot.domain.audience import Reach
from bot.domain.messages import Entry
from bot.report.questions import Question, find_questions
from storage.store import open_store


async def questions_in(path: Path) -> dict[str, Question]:
    items = lines.read(lambda: (("", line) for line in read_lines(path)), None)
    entries = [entry for _, entry in items if isinstance(entry, Entry)]
    reach = Reach(entries[0].place.server, tuple({entry.place.pool for entry in entries}))
    async with open_store(":memory:") as store:
        await store.log.seed(entries, estimate, time.time())
        began = time.process_time()
        found = await find_questions(store, HeavyWork(), reach, 0, math.inf)
        cost = (time.process_time() - began) / len(entries) * 100_000
    print(f"{path.name}: {len(found)} questions in {len(entries)} messages, {cost:.1f} s of CPU for 100,000")
    return {question.external_id: question for question in found}


def score(title: str, pairs: Sequence[tuple[bool, bool]]) -> None:
    """Each pair is a label and what was found."""
    both, right = sum(map(all, pairs)), sum(label == found for label, found in pairs)
    labelled, found = sum(label for label, _ in pairs), sum(found for _, found in pairs)
    print(f"{title}: right {right}/{len(pairs)}, precision {both}/{found}, recall {both}/{labelled}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("histories", type=Path, nargs="+")
    arguments = parser.parse_args()
    found = {path.name.partition(".")[0]: asyncio.run(questions_in(path)) for path in arguments.histories}
    pairs = [
        (label, found[Path(label["history"]).name.partition(".")[0]].get(label["id"]))
        for label in read_lines(arguments.labels)
    ]
    score("is a question", [(label["question"], bool(one)) for label, one in pairs])
    answered = [(label, one, (bool(label["answered"]), bool(one and one.answered_by))) for label, one in pairs]
    score("was answered, of all messages", [pair for _, _, pair in answered])
    score("was answered, of the labelled questions", [pair for label, _, pair in answered if label["question"]])
    score("was answered, of those also found", [pair for label, one, pair in answered if label["question"] and one])


if __name__ == "__main__":
    main()
