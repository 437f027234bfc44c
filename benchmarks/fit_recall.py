"""Fits recall's weights to labelled chats, after checking on messages and chats that it did not fit to.

    python -m benchmarks.fit_recall FOLDER [FOLDER ...] [--skip KINDS] [--write]

A folder is one kind of chat. It holds `NAME.history.jsonl` with `NAME.questions.jsonl`, as `compare` reads them.
"""

import argparse
import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters.embeddings.local import DEFAULT_MODEL
from adapters.embeddings.onnx import SentenceModel
from adapters.tokens.tokenizer import Tokenizer
from benchmarks.peers.trial import read_lines
from bot.domain.messages import Count, Message
from bot.domain.records import OPENING
from bot.domain.text.message_traits import traits
from bot.domain.text.terms import terms
from bot.domain.transcript import line, speaker_name
from bot.memory.search import selection
from bot.memory.search.candidates import ROWS, Candidates, lay_out
from bot.memory.search.channel_index import ChannelIndex
from bot.memory.search.columns import Batch
from bot.memory.search.features import named_features
from bot.memory.search.neighbourhoods import Neighbourhoods
from bot.memory.search.query import read_query, without_names
from bot.memory.search.ranker import Network
from bot.memory.search.scope import scopes_of, weigh_terms
from bot.memory.search.scoring import own_match
from bot.memory.search.vectors import Floats, Rows, Vectors, quantised

FOLDS = 3
NETWORKS, HIDDEN = 4, 10  # several small networks, averaged, vary less than one large one
EPOCHS, BATCH, RATE, DECAY = 12, 32, 0.02, 0.012  # decay helps on unseen kinds of chat
HARD, EASY = 200, 80  # of a question's messages: those around the best matches, and a sample of the rest
LIMITS = (1700, 800)  # about what 2,000 and 1,000 tokens leave for recall in a live chat
BLANKED, WORDS_LEFT = 3, 0.15  # every third question is also asked with few words that match, as if translated
TELLING = {"words", "words: best parent", "words within 2", "by a named member", "meaning", "meaning: best parent"}
Embed = Callable[[Sequence[str]], Floats]


@dataclass(frozen=True, slots=True)
class Case:
    folder: str
    kind: str
    fold: int
    blanked: bool
    names: tuple[str, ...]
    table: NDArray[np.float16]
    keyword_rows: int  # the features that need no vector
    shares: Floats  # of the evidence, for each message
    candidates: Candidates
    asked: tuple[Rows, Rows]  # the question that each message brings: by keywords, and with meaning


def indexed(history: Sequence[Any], embed: Embed, count: Count) -> tuple[ChannelIndex, dict[str, list[int]]]:
    postings, rows = defaultdict(list), []
    for id, said in enumerate(history, 1):
        speaker, text, words = speaker_name(said["author"]), said["text"], set(terms(said["text"]))
        for word in words:
            postings[word].append(id)
        when, tokens = datetime.fromisoformat(said["time"]).timestamp(), count(line(speaker, text) + "\n")
        linking = said["id"], said.get("reply_to"), text[:OPENING]
        rows.append((id, "chat", when, said["author"], speaker, tokens, traits(text, len(words)), *linking))
    index = ChannelIndex().joining([Batch.of("chat", rows)])
    values = quantised(embed([said["text"] for said in history]))
    vectors = Vectors().adding(index.ids, values, np.zeros(len(values), np.int32))
    return replace(index, vectors=vectors), postings


def cases(folder: Path, embed: Embed, count: Count, skipped: Collection[str] = ()) -> Iterator[Case]:
    paths, random = sorted(folder.glob("*.history.jsonl")), np.random.default_rng(0)
    for number, path in enumerate(paths):
        history = read_lines(path)
        (index, postings), ids = indexed(history, embed, count), {said["id"]: id for id, said in enumerate(history, 1)}
        questions = read_lines(path.with_name(path.name.replace(".history.", ".questions.")))
        for at, asked in enumerate(item for item in questions if item.get("kind") not in skipped):
            question = Message(0, "", "", "user", "addressed", "", "", asked["question"], 0, time.time(), 0, None, None)
            query, evidence = read_query(question, (), "UTC"), [ids[name] for name in asked["evidence"]]
            names = [
                t.text for t in weigh_terms(query, scopes_of([index], question, "", query, postings), {}) if t.is_name
            ]
            meaning = embed([without_names(query.text, names)])[0]
            # Whole chats are held out where there are several, and otherwise whole stretches of the one.
            fold = number % FOLDS if len(paths) >= FOLDS else evidence[0] * FOLDS // (len(history) + 1)
            for blanked in (False, True)[: 1 + (at % BLANKED == 0)]:
                kept = {term for term in query.terms if not blanked or term in names or random.random() < WORDS_LEFT}
                found = {term: postings[term] if term in kept else [] for term in query.terms}
                scopes = scopes_of([index], question, "", query, found)
                if candidates := lay_out(scopes, query, weigh_terms(query, scopes, {}), meaning, ROWS):
                    yield Case(folder.name, asked.get("kind", ""), fold, blanked, *scored(candidates, evidence))


def scored(
    candidates: Candidates, evidence: Sequence[int]
) -> tuple[tuple[str, ...], NDArray[np.float16], int, Floats, Candidates, tuple[Rows, Rows]]:
    around = Neighbourhoods(candidates)
    (names, table), plain = named_features(candidates, around), replace(candidates, meaning=None)
    shares = np.asarray(np.mean([candidates.ids == id for id in evidence], axis=0), np.float32)
    by_words, by_both = (selection.questions(plain, around, own_match(each), around.at) for each in (plain, candidates))
    return names, table.astype(np.float16), names.index("closeness"), shares, plain, (by_words, by_both)


def fit(training: Sequence[Case], rows: int) -> Network:
    parts = [fit_one(training, rows, np.random.default_rng(seed)) for seed in range(NETWORKS)]
    hidden, bias = np.hstack([part.hidden for part in parts]), np.hstack([part.bias for part in parts])
    output = np.hstack([part.output for part in parts]) / np.float32(NETWORKS)
    used = np.abs(output) > 0.01  # The decay leaves many units with no say.
    return Network(np.mean([part.linear for part in parts], axis=0), hidden[:, used], bias[used], output[used])


def fit_one(training: Sequence[Case], rows: int, random: np.random.Generator) -> Network:
    """Adam on the cross-entropy of a softmax over each question's messages. Each kind of chat weighs the same."""
    kinds = [case.folder for case in training]
    sizes = Counter(kinds)
    weights = np.array([len(kinds) / len(sizes) / sizes[kind] for kind in kinds], np.float32)
    starts = np.zeros(rows), random.normal(0, 0.2, (rows, HIDDEN)), np.zeros(HIDDEN), random.normal(0, 0.2, HIDDEN)
    parameters = [start.astype(np.float32) for start in starts]
    net, step, batches = (
        Network(parameters[0], parameters[1], parameters[2], parameters[3]),
        0,
        len(training) // BATCH + 1,
    )
    moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]
    samples = zip(*(sample(case, rows, random) for case in training), strict=True)
    tables, shares, offsets = (np.array(column, np.float32) for column in samples)
    for _ in range(EPOCHS):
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


def sample(case: Case, rows: int, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The easy messages stand for all those left out, so their scores get an offset."""
    telling = [row for row, name in enumerate(case.names[:rows]) if name in TELLING]
    order = np.argsort(-(case.table[telling].sum(axis=0, dtype=np.float32) + 1000 * (case.shares > 0)))
    order = np.resize(order, max(len(order), HARD + 1))
    chosen = np.concatenate([order[:HARD], random.choice(order[HARD:], EASY)])
    offsets = np.repeat(np.array([0, np.log((len(order) - HARD) / EASY)], np.float32), [HARD, EASY])
    return case.table[:rows, chosen].T.astype(np.float32), case.shares[chosen], offsets


def recall(case: Case, net: Network) -> list[float]:
    """The share of the evidence that fits each limit, with headings and with the questions that answers bring."""
    rows, tokens = len(net.linear), case.candidates.tokens
    scores = net.scores(case.table[:rows].astype(np.float32))
    best, asked = np.argsort(np.log(tokens + 1) - scores)[:300], case.asked[rows > case.keyword_rows]
    order = selection.in_order(case.candidates, best, np.exp(scores - scores.max()), tokens, asked[best])[:150]
    times = case.candidates.times[order]
    grouped = np.tril(np.abs(times[:, None] - times) <= selection.GROUP_SECONDS, -1).any(axis=1)
    spent = np.cumsum(tokens[order] + selection.HEADING_TOKENS * ~grouped)
    return [float(case.shares[order[spent <= limit]].sum()) for limit in LIMITS]


def check(title: str, everything: Sequence[Case], rows: int, group: Callable[[Case], object]) -> None:
    """Scores each group by weights that were fitted without it."""
    found = defaultdict(list)
    for held_out in dict.fromkeys(map(group, everything)):
        net = fit([case for case in everything if group(case) != held_out], rows)
        for case in everything:
            if group(case) == held_out:
                found[case.folder, "few words match" if case.blanked else case.kind].append(recall(case, net))
    for (folder, kind), shares in sorted(found.items()):
        figures = (f"{share:5.1f}% in {limit}" for share, limit in zip(100 * np.mean(shares, 0), LIMITS, strict=True))
        print(f"{title:30} {folder:10} {kind:16}", *figures, f"of {len(shares)}", flush=True)


def run(everything: Sequence[Case], write: bool) -> None:
    weights, first = {}, everything[0]
    whole = [case for case in everything if not case.blanked]
    for name, rows, used in (("meaning", len(first.names), everything), ("keywords", first.keyword_rows, whole)):
        check(f"{name}, unseen chats", used, rows, lambda case: case.fold)
        if len({case.folder for case in used}) > 1:
            check(f"{name}, unseen kind of chat", used, rows, lambda case: case.folder)
        weights[name] = fit(used, rows)
    if write:
        save(weights, first.names)


def save(weights: Mapping[str, Network], names: Sequence[str]) -> None:
    """A line for each feature."""

    def numbers(values: Floats) -> str:
        return json.dumps((values.astype(float).round(3) + 0.0).tolist(), separators=(",", ":"))

    parts = []
    for title, net in weights.items():
        rows = zip(names, np.column_stack([net.linear, net.hidden]), strict=False)
        lines = ",\n".join(f"  {json.dumps(name)}: {numbers(row)}" for name, row in rows)
        ends = f'"bias": {numbers(net.bias)},\n"output": {numbers(net.output)}'
        parts.append(f'"{title}": {{"features": {{\n{lines}\n}},\n{ends}}}')
    Path(str(files("bot.memory.search") / "weights.json")).write_text("{" + ",\n".join(parts) + "}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true", help="replace bot/memory/search/weights.json")
    parser.add_argument("--skip", default="", metavar="KINDS", help="kinds of question to leave out, with commas")
    options = parser.parse_args()
    tokenizer, model = Tokenizer("gpt-4o-mini"), SentenceModel(DEFAULT_MODEL)
    asyncio.run(tokenizer.ready())
    skipped = set(filter(None, options.skip.split(",")))
    everything = [case for folder in options.folders for case in cases(folder, model.embed, tokenizer.count, skipped)]
    if not everything:
        parser.error("these folders hold no NAME.history.jsonl with questions")
    run(everything, options.write)


if __name__ == "__main__":
    main()
