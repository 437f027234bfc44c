"""Measures how often a question brings its own official answer first, and an unrelated one brings any.

    python -m benchmarks.official_answers NAME.history.jsonl [...] [--elsewhere OTHER.questions.jsonl ...]

The official answers are the stored questions of NAME.questions.jsonl with their evidence, and as many more of the
chats' questions, each with the replies that name its asker, as make `--size`. The chats are stored beside them.
A `reworded` question should bring its own. With its own left out, it is an unrelated question from the same chat.
"""

import argparse
import asyncio
import math
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import numpy as np

from adapters.embeddings import make_embedder
from adapters.tokens.estimate import estimate
from benchmarks.auto_answer import share
from benchmarks.peers.trial import read_lines
from bot.background import embed
from bot.background.job import Job
from bot.domain.audience import Reach
from bot.domain.messages import Author, Entry, Message, Said
from bot.domain.places import Place
from bot.memory.search.official import MATCH
from bot.memory.search.recall import Recall
from bot.settings.environment import parse_config
from storage.store import open_store

PLACE, STAFF = Place("terminal:benchmark:chat"), Author("staff", "Staff")
AIM = 0.03  # The threshold is chosen to pass this share of the questions from elsewhere.
_ELSEWHERE = 100  # questions of each file
_REPLIES_WITHIN = 30  # messages


@dataclass
class Pair:
    chat: int
    question: str
    answer: str
    reworded: list[str] = field(default_factory=list)


def read_pairs(histories: Sequence[Path], size: int) -> list[Pair]:
    labelled, mined = list[Pair](), list[Pair]()
    for chat, path in enumerate(histories):
        lines = read_lines(path)
        texts = {line["id"]: line["text"] for line in lines}
        questions = read_lines(path.with_name(path.name.replace(".history.", ".questions.")))
        for stored in (one for one in questions if one["kind"] in ("replied", "thanked")):
            evidence = set(stored["evidence"])
            reworded = [one for one in questions if one["kind"] == "reworded" and evidence & set(one["evidence"])]
            questions = [one for one in questions if one not in reworded]
            answer = "\n".join(texts[id] for id in stored["evidence"])
            labelled.append(Pair(chat, stored["question"], answer, [one["question"] for one in reworded]))
        # Whoever asked a labelled question may have repeated it, which would make a second right answer.
        known = {pair.question for pair in labelled}
        askers = {line["author"] for line in lines if line["text"] in known}
        for at, line in enumerate(lines):
            if "?" in line["text"] and len(line["text"].split()) >= 7 and line["author"] not in askers:
                askers.add(line["author"])
                name = re.compile(rf"{re.escape(line['author'])}[:,] *")
                after = (one["text"] for one in lines[at + 1 : at + _REPLIES_WITHIN])
                if replies := [name.sub("", text) for text in after if name.match(text)]:
                    mined.append(Pair(chat, line["text"], "\n".join(replies[:3])))
    pick = random.Random(0)
    pairs = [*sorted(labelled, key=lambda pair: not pair.reworded), *pick.sample(mined, len(mined))][:size]
    pick.shuffle(pairs)  # The newer of two wins, which must favour neither kind.
    return pairs


@dataclass(frozen=True)
class Result:
    chat: int
    rank: float  # Its own official answer has this place, from 0.
    own: float  # This is the score of its own, and `other` that of the best other.
    other: float


async def measure(options: argparse.Namespace) -> tuple[list[Result], list[list[float]], list[float]]:
    """Returns the results of the reworded questions, the best scores of each file's from elsewhere, and the times."""
    settings = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "BACKSCROLL_MODEL": "gpt-4o-mini"}
    settings |= {"BACKSCROLL_EMBEDDING_MODEL": options.model} if options.model else {}
    embedder = make_embedder(parse_config(settings | {"BACKSCROLL_EMBEDDINGS": options.embeddings}))
    if embedder and not await embedder.load():
        raise SystemExit(embedder.problem)
    pairs, now, seconds = read_pairs(options.histories, options.size), time.time(), list[float]()
    async with open_store(":memory:") as store:
        for lines in map(read_lines, options.histories):
            await store.log.seed([Entry(PLACE, _said(line)) for line in lines], estimate, now)
        homes = []
        for at, pair in enumerate(pairs):
            question, answer = (Said("", STAFF, text, now + at) for text in (pair.question, pair.answer))
            homes.append((await store.official_answers.add(PLACE, question, answer, estimate, for_server=True)).place)
        while await embed.step(cast(Job, SimpleNamespace(store=store, place=homes[0], embedder=embedder))):
            pass
        recall, reach = Recall(store, embedder), Reach(PLACE.server, (PLACE.pool,), knowledge=(homes[0].pool,))

        async def ask(text: str) -> dict[str, float]:
            asked = Message(0, PLACE.session, "", "user", "addressed", "1", "Mina", text, 0, now, math.inf, None, None)
            began, found = time.perf_counter(), await recall.official(asked, reach, timezone="UTC")
            seconds.append(time.perf_counter() - began)
            return {one.answer.session: one.score for one in found}

        results, elsewhere = [], []
        for pair, home in zip(pairs, homes, strict=True):
            for text in pair.reworded:
                scores = await ask(text)
                rank = list(scores).index(home.session) if home.session in scores else math.inf
                results.append(Result(pair.chat, rank, scores.pop(home.session, 0), max(scores.values(), default=0)))
        for path in options.elsewhere:
            texts = [line["question"] for line in read_lines(path)]
            texts = random.Random(0).sample(texts, min(len(texts), _ELSEWHERE))
            elsewhere.append([max((await ask(text)).values(), default=0) for text in texts])
        await recall.close()
    if embedder:
        await embedder.close()
    return results, elsewhere, seconds


def _said(line: dict[str, str]) -> Said:
    author = Author(line["author"], line["author"])
    return Said(line["id"], author, line["text"], datetime.fromisoformat(line["time"]).timestamp())


def report(name: str, results: Sequence[tuple[Result, float]], elsewhere: Sequence[bool]) -> None:
    """Each result comes with its threshold."""
    print(
        f"{name:24} own first {share([one.rank == 0 and one.own >= least for one, least in results])}",
        f"among three {share([one.rank < 3 and one.own >= least for one, least in results])}",
        f"unrelated, same chat {share([one.other >= least for one, least in results])} elsewhere {share(elsewhere)}",
    )


def held_out(results: Sequence[Result], elsewhere: Sequence[Sequence[float]]) -> None:
    """Each chat and each file of questions is scored with a threshold that was chosen on the others."""

    def without(chat: int) -> float:
        return float(np.quantile([one.other for one in results if one.chat != chat], 0.95))

    pairs = [(one, without(one.chat)) for one in results]
    least = float(np.median([least for _, least in pairs]))
    report(f"5% of same chat ({least:.2f})", pairs, [score >= least for scores in elsewhere for score in scores])
    if len(elsewhere) > 1:
        rests = ([score for other in elsewhere if other is not own for score in other] for own in elsewhere)
        chosen = [float(np.quantile(rest, 1 - AIM)) for rest in rests]
        passed = [score >= least for scores, least in zip(elsewhere, chosen, strict=True) for score in scores]
        least = float(np.median(chosen))
        report(f"{AIM:.0%} of elsewhere ({least:.2f})", [(one, least) for one in results], passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", nargs="+", type=Path)
    parser.add_argument("--elsewhere", nargs="*", type=Path, default=[], help="files of questions on other topics")
    parser.add_argument("--embeddings", choices=("local", "off"), default="local")
    parser.add_argument("--model", help="a value of BACKSCROLL_EMBEDDING_MODEL")
    parser.add_argument("--size", type=int, default=1000, help="the number of official answers")
    results, elsewhere, seconds = asyncio.run(measure(parser.parse_args()))
    passed = [score >= MATCH for scores in elsewhere for score in scores]
    report(f"shipped ({MATCH})", [(one, MATCH) for one in results], passed)
    if len({one.chat for one in results}) > 1:
        held_out(results, elsewhere)
    print(f"{1000 * np.median(seconds):.1f} ms a question")


if __name__ == "__main__":
    main()
