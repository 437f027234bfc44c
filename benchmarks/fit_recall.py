"""Fits recall's weights to labelled chats, after checking on messages and chats that it did not fit to.

    python -m benchmarks.fit_recall FOLDER [FOLDER ...] [--write]

A folder is one kind of chat. It holds `NAME.history.jsonl` with `NAME.questions.jsonl`, as `compare` reads them.
"""

import argparse
import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters.embeddings.local import DEFAULT_MODEL
from adapters.embeddings.onnx import SentenceModel
from adapters.tokens.tokenizer import Tokenizer
from bot.domain.messages import Count, Message
from bot.domain.text.message_traits import traits
from bot.domain.text.terms import terms
from bot.domain.transcript import line, speaker_name
from bot.memory.search.candidates import lay_out
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.features import features
from bot.memory.search.query import read_query, without_names
from bot.memory.search.ranker import Network
from bot.memory.search.scope import scopes_of, weigh_terms
from bot.memory.search.vectors import Floats, Vectors, quantised

FOLDS = 3
NETWORKS, HIDDEN = 3, 12  # several small networks, averaged, vary less than one large one
EPOCHS, BATCH, RATE, DECAY = 12, 32, 0.02, 0.003
HARD, EASY = 110, 50  # of a question's messages: the best scored, and a sample of the rest
LIMITS = (1850, 850)  # what 2,000 and 1,000 tokens leave for recall
DATE_TOKENS = 4


@dataclass(frozen=True, slots=True)
class Case:
    kind: str
    fold: int
    table: Floats
    keyword_rows: int  # the features that need no vector
    shares: Floats  # of the evidence, for each message
    tokens: NDArray[np.int32]
    days: NDArray[np.int64]


def read_lines(path: Path) -> list[Any]:
    return [json.loads(text) for text in path.read_text("utf-8").split("\n") if text.strip()]


def cases(folder: Path, embed: Callable[[Sequence[str]], Floats], count: Count) -> Iterator[Case]:
    paths = sorted(folder.glob("*.history.jsonl"))
    for number, path in enumerate(paths):
        history, postings, rows = read_lines(path), defaultdict(list), []
        for id, said in enumerate(history, 1):
            speaker, text, words = speaker_name(said["author"]), said["text"], set(terms(said["text"]))
            for word in words:
                postings[word].append(id)
            when, tokens = datetime.fromisoformat(said["time"]).timestamp(), count(line(speaker, text) + "\n")
            rows.append((id, "chat", when, said["author"], speaker, tokens, traits(text, len(words))))
        index = ChannelIndex().adding(rows)
        vectors = Vectors().adding(index.ids, quantised(embed([said["text"] for said in history])))
        index, ids = replace(index, vectors=vectors), {said["id"]: id for id, said in enumerate(history, 1)}
        for asked in read_lines(path.with_name(path.name.replace(".history.", ".questions."))):
            question = Message(0, "", "", "user", "addressed", "", "", asked["question"], 0, time.time(), 0, None, None)
            query = read_query(question, (), "UTC")
            scopes = scopes_of([index], question, "", query, postings)
            weighed = weigh_terms(query, scopes)
            meaning = embed([without_names(query.text, [term.text for term in weighed if term.is_name])])[0]
            if candidates := lay_out(scopes, query, weighed, meaning):
                evidence = [ids[name] for name in asked["evidence"]]
                # Whole chats are held out where there are several, and otherwise whole stretches of the one.
                fold = number % FOLDS if len(paths) >= FOLDS else evidence[0] * FOLDS // (len(history) + 1)
                shares = np.asarray(np.mean([candidates.ids == id for id in evidence], axis=0), np.float32)
                keyword_rows = len(features(replace(candidates, meaning=None), query))
                days = (candidates.times // 86_400).astype(np.int64)
                yield Case(
                    folder.name, fold, features(candidates, query), keyword_rows, shares, candidates.tokens, days
                )


def fit(training: Sequence[Case], rows: int) -> Network:
    parts = [fit_one(training, rows, np.random.default_rng(seed)) for seed in range(NETWORKS)]
    return Network(
        np.mean([part.linear for part in parts], axis=0),
        np.hstack([part.hidden for part in parts]),
        np.hstack([part.bias for part in parts]),
        np.hstack([part.output / NETWORKS for part in parts]),
    )


def fit_one(training: Sequence[Case], rows: int, random: np.random.Generator) -> Network:
    """Adam on the cross-entropy of a softmax over each question's messages. Each kind of chat weighs the same."""
    kinds = [case.kind for case in training]
    weights = np.array([len(kinds) / len(set(kinds)) / kinds.count(kind) for kind in kinds], np.float32)
    starts = np.zeros(rows), random.normal(0, 0.2, (rows, HIDDEN)), np.zeros(HIDDEN), random.normal(0, 0.2, HIDDEN)
    parameters = [start.astype(np.float32) for start in starts]
    net, step, batches = Network(*parameters), 0, len(training) // BATCH + 1
    moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]
    for epoch in range(EPOCHS):
        if epoch in (0, 1, EPOCHS // 2):
            samples = [sample(case, net, random) for case in training]
            tables, shares, offsets = (np.array(column, np.float32) for column in zip(*samples, strict=True))
        for batch in np.array_split(random.permutation(len(training)), batches):
            table = tables[batch].reshape(-1, rows)
            layer = np.maximum(table @ net.hidden + net.bias, 0)
            scores = (table @ net.linear + layer @ net.output).reshape(len(batch), -1) + offsets[batch]
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances *= shares[batch].sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
            error = ((chances - shares[batch]) * weights[batch, None]).ravel() / len(batch)
            inner = error[:, None] * net.output * (layer > 0)
            slopes = (
                error @ table + DECAY / 3 * net.linear,
                table.T @ inner + DECAY * net.hidden,
                inner.sum(axis=0),
                error @ layer + DECAY * net.output,
            )
            step += 1
            for values, slope, (mean, square) in zip(parameters, slopes, moments, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                pace = RATE * (1 - step / (EPOCHS * batches + 1)) / (1 - 0.9**step)
                values -= pace * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return net


def sample(case: Case, net: Network, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The easy messages stand for all those left out, so their scores get an offset."""
    table = case.table[: len(net.linear)]
    order = np.resize(np.argsort(-(net.scores(table) + 1000 * (case.shares > 0))), max(len(case.shares), HARD + 1))
    chosen = np.concatenate([order[:HARD], random.choice(order[HARD:], EASY)])
    offsets = np.repeat(np.array([0, np.log((len(order) - HARD) / EASY)], np.float32), [HARD, EASY])
    return table[:, chosen].T, case.shares[chosen], offsets


def recall(case: Case, scores: Floats, limit: int) -> float:
    found, days = 0.0, set()
    for row in np.argsort(np.log(case.tokens + 1) - scores)[:200].tolist():
        if (cost := case.tokens[row] + DATE_TOKENS * (case.days[row] not in days)) <= limit:
            found, limit = found + case.shares[row], limit - cost
            days.add(case.days[row])
    return found


def check(title: str, everything: Sequence[Case], rows: int, group: Callable[[Case], object]) -> None:
    """Scores each group by weights that were fitted without it."""
    found = defaultdict(list)
    for held_out in dict.fromkeys(map(group, everything)):
        net = fit([case for case in everything if group(case) != held_out], rows)
        for case in everything:
            if group(case) == held_out:
                scores = net.scores(case.table[:rows])
                found[case.kind].append([recall(case, scores, limit) for limit in LIMITS])
    for kind, shares in found.items():
        figures = zip(100 * np.mean(shares, axis=0), LIMITS, strict=True)
        print(f"{title:32} {kind:12}", *(f"{share:5.1f}% in {limit}" for share, limit in figures), flush=True)


def run(everything: Sequence[Case], write: bool) -> None:
    weights = {}
    for name, rows in (("meaning", len(everything[0].table)), ("keywords", everything[0].keyword_rows)):
        check(f"{name}, unseen chats", everything, rows, lambda case: case.fold)
        if len({case.kind for case in everything}) > 1:
            check(f"{name}, unseen kind of chat", everything, rows, lambda case: case.kind)
        fitted = asdict(fit(everything, rows))
        weights[name] = {part: values.astype(float).round(3).tolist() for part, values in fitted.items()}
    if write:
        Path(str(files("bot.memory.search") / "weights.json")).write_text(
            json.dumps(weights, separators=(",", ":")) + "\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true", help="replace bot/memory/search/weights.json")
    options = parser.parse_args()
    tokenizer, model = Tokenizer("gpt-4o-mini"), SentenceModel(DEFAULT_MODEL)
    asyncio.run(tokenizer.ready())
    everything = [case for folder in options.folders for case in cases(folder, model.embed, tokenizer.count)]
    if not everything:
        parser.error("these folders hold no NAME.history.jsonl with questions")
    run(everything, options.write)


if __name__ == "__main__":
    main()
