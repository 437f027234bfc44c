"""Gets the model's answer to one question, and stores it unless its sources were erased meanwhile."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.core import Core
from bot.domain.errors import ContextOverflowError
from bot.domain.messages import Author, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.records import CallUsage
from bot.domain.transcript import BOT_SPEAKER, MESSAGE_OVERHEAD
from bot.domain.turns import SessionState, Turn
from bot.memory.prompt.build import build_prompt
from bot.memory.prompt.layout import Prompt, Question
from bot.settings.policy import Policy
from bot.turn.in_flight import StaleError

log = logging.getLogger(__name__)
BOT = Author(BOT_SPEAKER, "Backscroll", is_bot=True, is_self=True)
_SHRINKS = 6  # halvings of the memory before it is left out altogether


@dataclass(frozen=True, slots=True)
class Generated:
    prompt: Prompt
    completion: Completion
    usage: CallUsage


async def generate(
    core: Core,
    state: SessionState,
    policy: Policy,
    question: Question,
    on_text: Callable[[str], None] | None,
    keep: Callable[[Generated], Awaitable[bool]],
) -> Completion:
    """Raises StaleError if something in the prompt is erased before `keep` has stored the answer."""
    place, most = state.place, None
    account = core.account(place, state.settings, question.message.author_id)
    async with core.gate.enter(place.server), core.interrupts.watching(place.server) as watch:
        for shrinks in range(_SHRINKS + 2):
            prompt = await build_prompt(core, state, policy, question, most)
            watch.depend_on(prompt.ids, place.session if prompt.memory.summary else "")
            # The request, its quote and the notes were read before the wait for the gate.
            if core.interrupts.may_have_missed(state.read_at) and not await _unchanged(core, state, prompt):
                raise StaleError
            try:
                async with account.spending("reply", policy.model, prompt.tokens) as usage:
                    request = Request(policy.model, prompt.messages, policy.temperature)
                    completion = await core.model.complete(request, on_text if policy.stream else None)
                    usage.settle(completion, core.count)
                    kept = await keep(Generated(prompt, completion, usage))
                break
            except ContextOverflowError:
                if not prompt.memory_tokens:
                    raise
                most = prompt.memory_tokens // 2 if shrinks < _SHRINKS else 0
                log.warning("%s refused %d tokens; set BACKSCROLL_CONTEXT_WINDOW lower", policy.model, prompt.tokens)
    if not kept:
        raise StaleError
    return completion


async def store_reply(core: Core, turn: Turn, policy: Policy, made: Generated) -> bool:
    prompt, spare = made.prompt, made.prompt.memory.spare
    count = await core.prepare(turn.state.place.server, made.completion.text)
    grown = prompt.question.tokens + count(made.completion.text) + 3 * MESSAGE_OVERHEAD
    due = spare is not None and grown > spare and "summary" in core.derivations(policy)
    reply = Said("", BOT, made.completion.text, core.clock())
    made.usage.recorded = True  # beforehand, because a write that is cancelled may commit all the same
    try:
        kept = await core.store.turns.keep_reply(
            turn, reply, count, prompt.ids, prompt.sources, prompt.to_json(), made.usage,
            core.jobs_due(["summary"] if due else []),
        )  # fmt: skip
    except Exception:
        made.usage.recorded = False
        raise
    if due:
        core.work_due.set()
    return kept is not None


async def still_fresh(core: Core, state: SessionState, made: Generated) -> bool:
    """In place of storing, where the prompt holds words of a member who has opted out."""
    return await _unchanged(core, state, made.prompt)


async def _unchanged(core: Core, state: SessionState, prompt: Prompt) -> bool:
    return await core.store.turns.unchanged(state, prompt.ids, bool(prompt.memory.summary))
