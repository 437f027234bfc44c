"""Indexes one history and asks its questions, with Backscroll and with search libraries, and prints the table.

    python -m benchmarks.peers [X.history.jsonl [X.questions.jsonl]] [--peers llamaindex] [--rounds 3]

Each system runs in a process of its own, with the same model on one thread. They take turns, and the table gives the
median round. Times are the CPU of all threads, without imports and the loading of the model.

Indexing runs from reading the file to the end of a first question. Backscroll stores everything durably. LlamaIndex and
FAISS keep theirs in memory. A question includes its embedding. For Backscroll it is a whole `hybrid` prompt, just after
a new message. For a peer it is the search alone, for as many messages as fill the tokens on average.

The peers embed each message's text, up to the model's 256 tokens, in batches that are sorted by length. That is their
quickest way, though it lets a batch's texts move each other's vectors, so LlamaIndex also has a row without it.
Backscroll embeds only the opening of a long message, and equal texts in a batch once, so on such a history it gives
the model less to do. The peers' keywords cover "author: text". They fuse BM25 and exact vector search by reciprocal
rank, call no language model and have telemetry off. mem0 searches by vectors only, as it does without its extras.

Recall is the share of a question's evidence among the messages that fit the tokens, where a peer pays only for
"author: text". Follow-up questions are left out.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import defaultdict
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from statistics import fmean, median

from adapters.embeddings.files import model_files
from adapters.embeddings.local import DEFAULT_MODEL
from adapters.tokens.tokenizer import Tokenizer
from benchmarks.environments import output, python_with
from benchmarks.peers.trial import Outcome, Trial, read_lines
from benchmarks.stack.protocol import REPLY_MODEL, TOKENS, model_server

OURS = "Backscroll: a whole prompt"
PEERS = {  # Each has its row's name, and the most texts that it embeds at once.
    "llamaindex-single": ("LlamaIndex, one text at a time", 1),
    "llamaindex": ("LlamaIndex, sorted batches", 32),
    "tantivy": ("tantivy and FAISS", 32),
    "lancedb": ("LanceDB", 32),
    "mem0": ("mem0, without inference", 32),
}
ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1", "MEM0_TELEMETRY": "false", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "LANCE_CPU_THREADS": "1", "LANCEDB_LOG": "error",
}  # fmt: skip
SAMPLE = Path(__file__).parents[2] / "samples" / "garden.history.jsonl"


def run(options: argparse.Namespace, questions: list[str], hits: int) -> dict[str, list[Outcome]]:
    model, tokenizer, _ = map(str, model_files(DEFAULT_MODEL))
    theirs = python_with(Path(__file__).with_name("peers-requirements.txt")) if options.peers else ""
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, model_server() as url:
        os.environ.update(ENVIRONMENT, MEM0_DIR=folder)
        trial = Trial(str(options.history.resolve()), questions, options.tokens, hits, model, tokenizer, url)
        (file := Path(folder, "trial.json")).write_text(json.dumps(asdict(trial)))
        for _ in range(options.rounds):
            outcomes[OURS].append(output(sys.executable, "peers.ours", file))
            for name in options.peers:
                row, batch = PEERS[name]
                outcomes[row].append(output(theirs, "peers.theirs", file, name.partition("-")[0], batch))
    return outcomes


def fitting(found: list[str], costs: dict[str, int], tokens: int) -> list[str]:
    return [one for one, used in zip(found, accumulate(costs[one] for one in found), strict=True) if used <= tokens]


def show(outcomes: dict[str, list[Outcome]], evidence: list[set[str]], costs: dict[str, int], tokens: int) -> None:
    print("| system | messages indexed a CPU second | ours over it | CPU a question, ms | ours over it | recall |")
    print("|---|---:|---:|---:|---:|---:|")
    rates = {name: median(1000 * len(costs) / one["indexing"] for one in of) for name, of in outcomes.items()}
    times = {name: median(median(one["asking"]) for one in of) for name, of in outcomes.items()}
    for name, (first, *_) in outcomes.items():
        shown = [found if name == OURS else fitting(found, costs, tokens) for found in first["found"]]
        recall = fmean(len(wanted.intersection(ids)) / len(wanted) for wanted, ids in zip(evidence, shown, strict=True))
        print(
            f"| {name} | {rates[name]:,.0f} | {rates[OURS] / rates[name]:.2f} "
            f"| {times[name]:.1f} | {times[OURS] / times[name]:.2f} | {recall:.0%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("history", nargs="?", type=Path, default=SAMPLE)
    parser.add_argument("questions", nargs="?", type=Path, help="default: the file beside the history")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--kinds", nargs="+", help="ask only questions of these kinds")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=TOKENS)
    options = parser.parse_args()
    beside = options.history.with_name(options.history.name.replace(".history.", ".questions."))
    try:
        lines = read_lines(options.history, {"id", "author", "text"})
        asked = read_lines(options.questions or beside, {"question", "evidence"})
    except (OSError, ValueError) as error:
        parser.error(str(error))
    asked = [one for one in asked if "previous" not in one and one["evidence"]]
    asked = [one for one in asked if not options.kinds or one.get("kind") in options.kinds]
    if not (asked and lines) or min(options.rounds, options.tokens) < 1:
        parser.error("it takes a message and a question, and --rounds and --tokens must be at least 1")
    asyncio.run((tokenizer := Tokenizer(REPLY_MODEL)).ready())
    costs = {one["id"]: tokenizer.count(f"{one['author']}: {one['text']}\n") for one in lines}
    hits = 1 + int(options.tokens / fmean(costs.values()))
    print(f"{len(costs):,} messages, {len(asked)} questions, {options.tokens:,} tokens, {hits} hits a search\n")
    outcomes = run(options, [one["question"] for one in asked], hits)
    show(outcomes, [set(one["evidence"]) for one in asked], costs, options.tokens)


main()
