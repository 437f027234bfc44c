"""Gets the model's answer to one question, and stores it unless its sources were erased meanwhile."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.core import Core
from bot.errors import ContextOverflowError
from bot.interrupts import StaleError
from bot.memory.budget import MESSAGE_OVERHEAD
from bot.memory.prompt import Prompt, Question
from bot.memory.transcript import BOT_SPEAKER
from bot.meter import Tab
from bot.policy import Policy
from bot.prompting import build_prompt
from bot.records import Scene, Turn
from bot.types import Author, Completion, Request, Said

log = logging.getLogger(__name__)
BOT = Author(BOT_SPEAKER, "Backscroll", is_bot=True, is_self=True)
_SHRINKS = 6  # halvings of the memory before it is left out altogether


@dataclass(frozen=True, slots=True)
class Generated:
    prompt: Prompt
    completion: Completion
    tab: Tab


async def generate(
    core: Core,
    scene: Scene,
    policy: Policy,
    question: Question,
    on_text: Callable[[str], None] | None,
    keep: Callable[[Generated], Awaitable[bool]],
    request_changed: Callable[[], bool] = bool,
) -> Completion:
    """Raises StaleError if something in the prompt is erased before `keep` has stored the answer."""
    place, most = scene.place, None
    account = core.account(place, scene.settings, question.message.author_id)
    async with core.gate.enter(place.server), core.interrupts.watching(place.server) as watch:
        for shrinks in range(_SHRINKS + 2):
            prompt = await build_prompt(core, scene, policy, question, most)
            watch.depend_on(prompt.ids, place.session if prompt.memory.summary else "")
            # The request, its quote and the notes were read before the wait for the gate.
            if core.interrupts.may_have_missed(scene.read_at) and not await _unchanged(core, scene, prompt):
                raise StaleError
            if request_changed():  # one that is not stored cannot be erased
                raise StaleError
            try:
                async with account.spending("reply", policy.model, prompt.tokens) as tab:
                    request = Request(policy.model, prompt.messages, policy.temperature)
                    completion = await core.model.complete(request, on_text if policy.stream else None)
                    tab.settle(completion, core.count)
                    kept = await keep(Generated(prompt, completion, tab))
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
    count = await core.prepare(turn.scene.place.server, made.completion.text)
    grown = prompt.question.tokens + count(made.completion.text) + 3 * MESSAGE_OVERHEAD
    due = spare is not None and grown > spare and "summary" in core.derivations(policy)
    reply = Said("", BOT, made.completion.text, core.clock())
    made.tab.recorded = True  # beforehand, because a write that is cancelled may commit all the same
    try:
        kept = await core.store.turns.keep_reply(
            turn, reply, count, prompt.ids, prompt.sources, prompt.to_json(), made.tab,
            core.wakes(["summary"] if due else []),
        )  # fmt: skip
    except Exception:
        made.tab.recorded = False
        raise
    if due:
        core.work_due.set()
    return kept is not None


async def still_fresh(core: Core, scene: Scene, made: Generated) -> bool:
    """In place of storing, where the prompt holds words of a member who has opted out."""
    return await _unchanged(core, scene, made.prompt)


async def _unchanged(core: Core, scene: Scene, prompt: Prompt) -> bool:
    return await core.store.turns.unchanged(scene, prompt.ids, bool(prompt.memory.summary))
