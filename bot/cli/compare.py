"""`backscroll compare`: which strategy and limit suit this history? It never opens the bot's own database."""

import argparse
import re
import textwrap
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from adapters.charts.comparison import check_chart_path, draw_comparison
from adapters.embeddings import make_embedder
from adapters.importers.compare_questions import read_questions
from adapters.importers.history import History, check
from adapters.importers.lines import DEFAULT_SESSION
from adapters.models import make_model
from adapters.models.openai.profiles import profile
from adapters.tokens.tokenizer import Tokenizer
from bot.cli.input_files import progress, rereadable
from bot.compare import report
from bot.compare.chat import PLACE, Chat
from bot.compare.replay import Bench, for_replay, plan, replay
from bot.compare.results import Comparison
from bot.compare.stand_ins import DryRun, EmbedOnce
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.places import parse_session
from bot.domain.ports import Embedder
from bot.domain.text.strings import counted, printable
from bot.settings.environment import Config
from bot.settings.policy import SETTINGS

_MOST_LIMITS = 6
_LONG = 20_000  # A history of more messages gets one limit, unless more are asked for.
_TOKENIZER_SECONDS = 10
_SEPARATOR = re.compile(r"\s*,\s+|\s+|,(?!\d{3}\b)|(?<=\d{4}),")  # The comma of 2,000 separates nothing.


async def main(arguments: argparse.Namespace, config: Config) -> int:
    chart = Path(arguments.chart).expanduser()
    check_chart_path(chart)
    k = _setting(config, "k", arguments.k)
    limits = None if arguments.tokens is None else _limits(config, arguments.tokens)
    with rereadable(arguments.file) as path:
        session, entries, remarks = _read(path, arguments.session)
    ids = {entry.said.id for entry in entries}
    probes = [] if arguments.questions is None else read_questions(Path(arguments.questions), ids, session)
    limits = limits or _usual_limits(config, len(entries))
    if config.embedded and not arguments.live:
        name = Config.model
        config = replace(config, rules=replace(config.rules, model=name), model=name, background_model=name)
        remarks.append(f"No model server is set, so prices and the context window are those of {name}.")
    config = for_replay(config)
    tokenizer = Tokenizer(config.model, config.cache)
    if not await tokenizer.ready(_TOKENIZER_SECONDS):
        remarks.append("Token counts are estimates that err high, as tiktoken's vocabulary could not be loaded.")
    chat = Chat.of(entries, tokenizer.count)
    async with AsyncExitStack() as stack:
        window, url = config.context_window, config.openai_base_url
        model = make_model(config) if arguments.live else DryRun(lambda name: window or profile(name, url).window)
        stack.push_async_callback(model.close)
        embedder = await _embedder(config, stack, remarks)
        bench = Bench(config, model, arguments.live, embedder, tokenizer.count, chat, probes, k)
        total = len(plan(limits, live=bench.live)) * (len(chat.entries) + len(probes))
        with progress("Replaying", total, bar_format="{l_bar}{bar}| {elapsed}", miniters=1) as bar:
            results = await replay(bench, limits, bar.update)
    comparison = Comparison(results, limits, k, config.rules.policy(PLACE, ()).model, len(chat.entries), len(probes))
    _print(comparison, bench, session, remarks)
    draw_comparison(comparison, chart)
    print(printable(f"\nThe chart is in {chart}."))
    return 0


def _setting(config: Config, name: str, text: str | None) -> int:
    if text is not None:
        config.rules.check(PLACE, SETTINGS[name], text)
    return int(getattr(config.rules.policy(PLACE, () if text is None else ((name, text),)), name))


def _limits(config: Config, text: str) -> list[int]:
    parts = _SEPARATOR.split(text.strip(" ,"))
    if any(re.fullmatch(r"\d{2,3}(,[1-9]\d\d)+", part) for part in parts):
        raise InputError(f"--tokens {text} may be one limit or several; write 250500 for one, or '250, 500' for two")
    limits = sorted({_setting(config, "tokens", part) for part in parts})
    if len(limits) > _MOST_LIMITS:
        raise InputError(f"--tokens takes up to {_MOST_LIMITS} limits; got {len(limits)}")
    return limits


def _usual_limits(config: Config, messages: int) -> list[int]:
    """Returns half, once and twice most strategies' default, if all may be chosen. Twice is the default of `hybrid`."""
    limit, usual = _setting(config, "tokens", None), config.rules.policy(PLACE, (("strategy", "token-buffer"),)).tokens
    try:
        return [limit] if messages > _LONG else _limits(config, f"{usual // 2} {usual} {2 * usual}")
    except InputError:
        return [limit]


def _read(path: Path, wanted: str | None) -> tuple[str, list[Entry], list[str]]:
    """Returns one session's id, its messages, and remarks for the operator."""
    with progress("Checking", None) as bar:
        history = check(path, tick=bar.update)
    session = _choose(history, wanted)
    entries = [entry for entry in history.entries() if entry.place.session == session]
    if all(entry.note or entry.said.author.is_self for entry in entries):
        where = f" in {session}" if entries else ""
        raise InputError(f"{path} holds no member's message{where}, so nothing can be compared")
    remarks = [*history.remarks, *(f"Skipped {number:,}: {reason}." for reason, number in history.skipped.items())]
    if len(history.places) > 1 and wanted is None:
        remarks.append(f"This is the longest of the file's {len(history.places):,} sessions; --session picks another.")
    return session, entries, remarks


def _choose(history: History, wanted: str | None) -> str:
    names, asked = list(history.places), None if wanted is None else parse_session(wanted).session
    if asked in history.places:
        return asked
    if not names or names == [parse_session(DEFAULT_SESSION).session] or (len(names) == 1 and not asked):
        return next(iter(names), "")
    longest = [name for name, _ in Counter(entry.place.session for entry in history.entries()).most_common(5)]
    if asked:
        raise InputError(f"{history.path} has no session {asked}; its longest are {', '.join(longest)}")
    return longest[0]


async def _embedder(config: Config, stack: AsyncExitStack, remarks: list[str]) -> Embedder | None:
    if config.embeddings == "openai":
        config = replace(config, embeddings="local", embedding_model="")
        remarks.append("The local embedding model stands in for the server's, whose cost is left out.")
    if embedder := make_embedder(config):
        stack.push_async_callback(embedder.close)
        if await embedder.load():
            return EmbedOnce(embedder)
    remarks.append(f"hybrid and vector go by keywords only: {embedder.problem if embedder else 'embeddings are off'}.")
    return None


def _print(comparison: Comparison, bench: Bench, session: str, remarks: list[str]) -> None:
    chat, background = bench.chat, bench.config.background_model
    models = comparison.model + f", with {background} in the background" * (background != comparison.model)
    heading = (
        f"{session}: {counted(len(chat.entries), 'message')}, {counted(sum(chat.sizes), 'token')}, "
        f"{counted(len(chat.turns), 'turn')}, {counted(len(bench.probes), 'question')}. Priced as {models}."
    )
    caveats = [*report.caveats(comparison, chat, live=bench.live), *remarks]
    sections = [
        textwrap.fill(heading, 104, break_on_hyphens=False),
        report.table(comparison),
        report.by_kind(comparison, bench.probes),
        textwrap.fill(report.advice(comparison), 104, break_on_hyphens=False),
        "\n".join(textwrap.fill(f"- {one}", 104, subsequent_indent="  ", break_on_hyphens=False) for one in caveats),
    ]
    print(printable("\n\n".join(filter(None, sections))), flush=True)
