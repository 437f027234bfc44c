"""Counts the model calls of `auto-answer` on replayed chats, and the known questions that lead to one.

    python -m benchmarks.auto_answer X.history.jsonl [...] [--embeddings local|off] [--kinds reworded] [--manual DIR]

Each chat is overheard message by message by the real core, in a server of its own, with a model that cites nothing.
Then new members ask the questions in X.questions.jsonl, a day apart, and after them those of all the other chats.
With a manual, each server holds that too, and its own questions are those in DIR.questions.jsonl.
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from adapters.documents.readers import DocumentReaders
from adapters.embeddings import make_embedder
from adapters.terminal import TerminalPlatform
from adapters.tokens.estimate import estimate
from benchmarks.peers.trial import read_lines
from bot.background.worker import drain
from bot.core import Core
from bot.documents import sources
from bot.documents.job import read_now
from bot.domain.audience import Reach
from bot.domain.messages import Author, Incoming, Message, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.memory.search.likely_answer import THRESHOLD, may_ask
from bot.memory.search.recall import Recall
from bot.service import Service
from bot.settings.environment import parse_config
from storage.store import open_store

PLACE = Place("terminal:benchmark:chat")
DAY = 86_400
AIM = 0.88  # the share of the known questions that the threshold is chosen to pass


@dataclass
class Uncited:
    calls: int = 0

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.calls += 1
        return Completion("I cannot tell.")

    def context_window(self, model: str) -> int:
        return 128_000

    def takes_images(self, model: str) -> bool:
        return False

    async def close(self) -> None:
        pass


class Silent(TerminalPlatform):
    def end_reply(self) -> None:
        pass

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        return True


class Watched(Recall):
    """Keeps the last score, and the CPU time of all."""

    score = seconds = 0.0

    async def answer_score(self, question: Message, reach: Reach, *, timezone: str) -> float:
        began = time.process_time()
        self.score = await super().answer_score(question, reach, timezone=timezone)
        self.seconds += time.process_time() - began
        return self.score


@dataclass
class Result:
    messages: int = 0
    calls: int = 0
    seconds: float = 0  # of CPU, in the test alone
    # For each question, whether the model was called, and its score.
    own: list[tuple[bool, float]] = field(default_factory=list)
    others: list[tuple[bool, float]] = field(default_factory=list)


async def replay(
    path: Path, questions: Mapping[Path, Sequence[str]], embeddings: str, manual: Path | None = None
) -> Result:
    defaults = {"AUTO_ANSWER": "on", "LISTEN": "all", "MEMBER_RATE": "off", "DAILY_TOKENS": "off"}
    config = parse_config(
        {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "BACKSCROLL_MODEL": "gpt-4o-mini"}
        | {"BACKSCROLL_EMBEDDINGS": embeddings}
        | {f"BACKSCROLL_DEFAULT_{name}": value for name, value in defaults.items()}
    )
    model, embedder, result, now = Uncited(), make_embedder(config), Result(), 0.0
    if embedder and not await embedder.load():
        raise SystemExit(embedder.problem)
    async with open_store(":memory:") as store:
        core = Core(
            config,
            store,
            model,
            embedder,
            estimate,
            lambda edges: None,
            lambda: now,
            DocumentReaders(config.private_hosts),
        )
        core.recall = recall = Watched(store, embedder)
        service = Service(core)
        core.platforms[PLACE.platform] = Silent(service, PLACE, "")
        if manual:
            await read_now(core, await sources.add(core, PLACE.server, str(manual.resolve()), "", local=True))

        async def hear(said: Said) -> tuple[bool, float]:
            nonlocal now
            now, calls, recall.score = said.time, model.calls, 0
            await service.receive(Incoming(PLACE, said, False))
            await service.idle()
            await drain(core, PLACE.server, ["vectors"])
            return model.calls > calls, recall.score

        async def ask(text: str) -> tuple[bool, float]:
            return await hear(Said(f"asked-{now}", Author(f"new-{now}", f"Newcomer{now:.0f}"), text, now + DAY))

        for line in read_lines(path):
            author, when = Author(line["author"], line["author"]), datetime.fromisoformat(line["time"]).timestamp()
            await hear(Said(line["id"], author, line["text"], when, reply_to=line.get("reply_to")))
            began = time.process_time()
            may_ask(line["text"], opens_post=False)
            result.seconds += time.process_time() - began
            result.messages += 1
        result.calls, result.seconds = model.calls, result.seconds + recall.seconds
        result.own = [await ask(text) for text in questions[path]]
        result.others = [await ask(text) for other in questions if other != path for text in questions[other]]
        await service.stop(0)
    if embedder:
        await embedder.close()
    return result


def questions_of(history: Path, kinds: Sequence[str]) -> list[str]:
    path = history.with_name(history.name.replace(".history.", ".questions."))
    lines = read_lines(path) if path != history and path.exists() else []
    return [line["question"] for line in lines if line.get("kind") in kinds]


def share(passed: Sequence[bool]) -> str:
    return f"{sum(passed) / len(passed):6.1%} of {len(passed):<5}" if passed else f"{'none':>6}{'':9}"


def report(name: str, results: Sequence[Result]) -> None:
    messages = sum(result.messages for result in results)
    print(
        f"{name:16} {100 * sum(result.calls for result in results) / messages:4.1f} calls per 100 messages;",
        f"own questions {share([called for result in results for called, _ in result.own])}",
        f"other chats' {share([called for result in results for called, _ in result.others])}",
        f"{1000 * sum(result.seconds for result in results) / messages:.1f} ms of CPU a message",
        flush=True,
    )


def held_out(results: Sequence[Result]) -> None:
    """Scores each chat with the threshold that passes `AIM` of the questions of the rest."""
    thresholds, own, others = [], list[bool](), list[bool]()
    for result in results:
        rest = [score for other in results if other is not result for _, score in other.own]
        thresholds.append(threshold := float(np.quantile(rest, 1 - AIM)))
        own += [score >= threshold for _, score in result.own]
        others += [score >= threshold for _, score in result.others]
    print(
        f"Held out, with thresholds of {min(thresholds):.3f} to {max(thresholds):.3f} for the shipped {THRESHOLD}:",
        f"own questions {share(own)} other chats' {share(others)}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", nargs="+", type=Path)
    parser.add_argument("--embeddings", choices=("local", "off"), default="local")
    parser.add_argument("--kinds", default="reworded", help="kinds of question to ask, with commas")
    parser.add_argument("--manual", type=Path, help="a folder of documents")
    options = parser.parse_args()
    questions = {path: questions_of(path, options.kinds.split(",")) for path in options.histories}
    if manual := options.manual:
        asked_of_it = [line["question"] for line in read_lines(manual.with_name(f"{manual.name}.questions.jsonl"))]
    results = []
    for path in questions:
        wanted = questions | {path: asked_of_it} if manual else questions
        results.append(asyncio.run(replay(path, wanted, options.embeddings, manual)))
        report(path.name.partition(".")[0], results[-1:])
    report("all", results)
    if not manual and len(asked := [result for result in results if result.own]) > 1:
        held_out(asked)


if __name__ == "__main__":
    main()
