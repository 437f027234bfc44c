"""Feeds a chat to the real prompt builder and the real background steps, and measures what they do."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mean

from bot.background.worker import drain
from bot.compare.chat import PLACE, Chat, Probe
from bot.compare.results import PER, Background, Result, Variant, main_limit
from bot.compare.stand_ins import Tallied
from bot.core import Core
from bot.domain.errors import InputError, ModelError
from bot.domain.messages import Author, Count
from bot.domain.ports import Embedder, Model
from bot.domain.records import Stored
from bot.domain.text.strings import storable
from bot.import_export import seed
from bot.memory.prompt.build import TooLongError
from bot.memory.prompt.layout import Prompt, Question
from bot.memory.strategies import STRATEGIES
from bot.settings.environment import Config
from bot.settings.policy import STRATEGY_NAMES, Policy
from bot.turn.question import build_prompt, unstored
from storage.engine.sqlite.file import MEMORY
from storage.store import Store, open_store

_BATCH = 500
_ASKER = Author("User", "User")
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Bench:
    config: Config
    model: Model
    live: bool  # True if the model is a real one.
    embedder: Embedder | None
    count: Count
    chat: Chat
    probes: Sequence[Probe]
    k: int


def plan(limits: Sequence[int], *, live: bool) -> list[list[Variant]]:
    """Returns a list for each replay. Summaries depend on the strategy and the limit, so those variants go alone."""
    every = [Variant(name, tokens) for name in STRATEGIES for tokens in limits]
    # Without a real model there are no facts for a limit to bind.
    variants = [
        one for one in every if one.tokens == main_limit(limits) or (one.limited and (live or not one.uses_facts))
    ]
    return [[one for one in variants if not one.summarises], *([one] for one in variants if one.summarises)]


async def replay(bench: Bench, limits: Sequence[int], advance: Callable[[int], object]) -> list[Result]:
    """`advance` is told of each message and question that is done with."""
    results = []
    for variants in plan(limits, live=bench.live):
        async with open_store(MEMORY) as store:
            results += await _Replay(bench, store, variants, advance).run()
    return sorted(results, key=lambda result: (STRATEGY_NAMES.index(result.variant.strategy), result.variant.tokens))


class _Replay:
    def __init__(
        self, bench: Bench, store: Store, variants: Sequence[Variant], advance: Callable[[int], object]
    ) -> None:
        self.bench, self.chat, self.variants, self.advance = bench, bench.chat, variants, advance
        self.model, self.now, self.fed = Tallied(bench.model, bench.count), 0.0, 0
        self.core = Core(bench.config, store, self.model, bench.embedder, bench.count, lambda _: None, lambda: self.now)
        self.work = {kind: one for one in variants for kind in self.core.derivations(self.policy(one))}

    def overrides(self, variant: Variant) -> Stored:
        return ("strategy", variant.strategy), ("tokens", str(variant.tokens)), ("k", str(self.bench.k))

    def policy(self, variant: Variant) -> Policy:
        return self.bench.config.rules.policy(PLACE, self.overrides(variant))

    async def run(self) -> list[Result]:
        chat, total = self.chat, len(self.chat.entries)
        live_stops = set(
            chat.summary_stops(self.work["summary"].tokens) if "summary" in self.work else chat.fact_stops()
        )
        followed, samples = max(live_stops), set(chat.samples)
        measured = {*samples, total}
        if "summary" in self.work:
            measured |= {stop for stop in chat.run_ups(self.work["summary"].tokens) if stop > followed}
        prompts: dict[Variant, dict[int, int]] = {variant: {} for variant in self.variants}
        for stop in sorted({*live_stops, *measured, *range(followed, total, _BATCH)}):
            self.model.counting = stop <= followed
            await self._feed(stop, measure=stop in measured)
            if stop in samples:
                said = chat.entries[stop].said
                self.now = said.time
                for variant in self.variants:
                    with suppress(TooLongError):  # The live bot would refuse this turn.
                        prompts[variant][stop] = (await self._prompt(variant, said.author, said.text)).tokens
        if not all(prompts.values()):
            advice = "raise BACKSCROLL_CONTEXT_WINDOW"
            raise InputError(f"no message of this history fits the model's context window; {advice}")
        scale, model = total / followed, self.model
        spent = Background(model.calls * scale, model.prompt_tokens * scale, model.completion_tokens * scale, scale > 1)
        self.now = chat.entries[-1].said.time + _DAY  # No question may continue the last conversation.
        recalls = await self._recalls()
        return [self._result(variant, prompts[variant], spent, recalls[variant]) for variant in self.variants]

    async def _feed(self, stop: int, *, measure: bool) -> None:
        """Stores the messages up to `stop`, and does the background work that they cause."""
        entries, self.fed = self.chat.entries[self.fed : stop], stop
        if entries:
            self.now = entries[-1].said.time
            await seed(self.core, entries)
        followed = self.model.counting
        # Past the part that is followed at live pace, work is done in bulk, and only if it can change a figure.
        wanted = {"summary": followed or measure, "facts": followed or self.bench.live}
        wanted["vectors"] = measure if followed else bool(self.bench.probes)
        core, jobs = self.core, self.core.store.jobs
        for kind, variant in self.work.items():
            if wanted[kind] and self.fed:
                await jobs.wake([PLACE.session], core.jobs_due([kind]))
                await drain(core, PLACE.server, [kind], self.overrides(variant))
                for _, _, cause in await jobs.failing(PLACE.server, [PLACE.session]):
                    raise ModelError(f"the comparison stopped, as background work failed: {cause}")
        self.advance(len(entries))

    async def _prompt(self, variant: Variant, author: Author, text: str) -> Prompt:
        core = self.core
        question = Question(await unstored(core, PLACE, author, text))
        return await build_prompt(core, await core.store.turns.session_state(PLACE), self.policy(variant), question)

    async def _recalls(self) -> dict[Variant, list[float]]:
        """Facts quote no message, so this measure says nothing about the strategies that give them."""
        texts = {entry.said.id: storable(entry.said.text) for entry in self.chat.entries}
        recalls: dict[Variant, list[float]] = {variant: [] for variant in self.variants}
        quoted: dict[Variant, set[str]] = {}
        for probe in self.bench.probes:
            for variant in (one for one in self.variants if not one.uses_facts):
                if variant not in quoted or STRATEGIES[variant.strategy].reaches:  # The others ignore the question.
                    prompt = await self._prompt(variant, _ASKER, probe.question)
                    messages = (source.quoted for source in prompt.sources.shown if source.quoted)
                    quoted[variant] = {one.external_id for one in messages if one.text == texts[one.external_id]}
                recalls[variant].append(len(probe.evidence & quoted[variant]) / len(probe.evidence))
            self.advance(1)
        return recalls

    def _result(self, variant: Variant, prompts: dict[int, int], spent: Background, recalls: list[float]) -> Result:
        config, chat = self.bench.config, self.chat
        spent = spent if variant.summarises or variant.uses_facts else Background()
        cost = config.prices.cost(self.policy(variant).model, mean(prompts.values()), chat.reply_tokens)
        if cost is not None and spent.calls:
            extra = config.prices.cost(config.background_model, spent.prompt_tokens, spent.completion_tokens)
            cost = None if extra is None else cost + extra / len(chat.turns)
        floor = variant.uses_facts and not self.bench.live
        return Result(variant, prompts, spent, cost and cost * PER, recalls, floor)


def for_replay(config: Config) -> Config:
    """Drops the operator's settings that would stop a replay or erase its messages."""
    rules, barred = config.rules, ("respond", "retention", "daily-tokens")
    defaults = {name: text for name, text in rules.defaults.items() if name not in barred}
    return replace(config, rules=replace(rules, defaults=defaults, ceilings={}))
