"""The steps from a prompt to a stored reply. Each that finds a source erased raises StaleError."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

from bot.concurrency.threads import off_loop
from bot.core import Core
from bot.domain.citations import with_links, without_numbers
from bot.domain.conversations import Conversation
from bot.domain.errors import ContextOverflowError, StaleError
from bot.domain.link_targets import LinkTargets
from bot.domain.messages import Author, Message, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.domain.records import CallUsage
from bot.domain.text.strings import plain
from bot.domain.transcript import BOT_SPEAKER, MESSAGE_OVERHEAD, day, identity, minute
from bot.domain.turns import UNSENT, Turn
from bot.forgetting.erase import delete_messages
from bot.memory.prompt.layout import Prompt
from bot.settings.policy import NAME
from bot.turn.context import OpenTurn
from bot.turn.recheck import recheck

log = logging.getLogger(__name__)
BOT = Author(BOT_SPEAKER, NAME, is_bot=True, is_self=True)
_SHRINKS = 6  # The memory is halved this often before it is left out altogether.


class ShortenedError(Exception):
    """The prompt was too long for the server, and the turn now has a lower limit on memory."""


async def call_model(turn: OpenTurn, prompt: Prompt, usage: CallUsage) -> Completion:
    policy = turn.policy
    link = partial(_linked, turn.core, policy.timezone, dict(prompt.sources.numbered), prompt.question.text)
    turn.linked = linked = lru_cache(1)(link)  # The last text is linked once, though it is both stored and posted.
    turn.origin.expect(lambda text: linked(text)[0], partial(recheck, turn, prompt.sources))
    on_text = partial(turn.origin.show_draft, turn) if policy.stream else None
    request = Request(
        policy.model,
        prompt.messages,
        policy.temperature,
        tools=prompt.tools,
        steps=prompt.steps,
        must_answer=prompt.must_answer,
    )
    try:
        completion = await turn.core.model.complete(usage.metered(request), on_text)
    except ContextOverflowError:
        if not (prompt.memory_tokens or prompt.tools) or turn.memory_limit == 0:
            raise
        log.warning("%s refused %d tokens; set BACKSCROLL_CONTEXT_WINDOW lower", policy.model, prompt.tokens)
        turn.shrinks += 1
        turn.memory_limit = prompt.memory_tokens // 2 if turn.shrinks <= _SHRINKS else 0
        raise ShortenedError from None
    usage.settle(completion, turn.core.count)
    return completion


def _linked(
    core: Core, timezone: str, numbered: Mapping[int, Conversation], asked: str, text: str
) -> tuple[str, list[Message]]:
    """Returns the text with links that are numbered from 1, and the cited messages in that order."""
    targets, numbers, sections = LinkTargets(asked), itertools.count(1), dict[str, str]()
    cited: dict[object, tuple[str, Message]] = {}

    def link(number: int, sentence: str) -> str:
        conversation = numbered[number]
        message, place = targets.of(conversation, sentence), conversation.label.place
        key: object = message.id if place.is_knowledge else identity(message)
        if key not in cited:
            home = place if message.session == place.session else Place(message.session)
            if conversation.is_official:
                shown = f"(official answer, {day(message.time, timezone)})"
            elif conversation.is_document:
                section = conversation.link(message)  # Pieces of one section share a number.
                if section and section not in sections:
                    sections[section] = f"[[{next(numbers)}]]({section})"
                shown = sections.get(section) or f"({plain(conversation.title)})"
            elif message.role != "note" and (url := core.link(home, message.external_id)):
                shown = f"[[{next(numbers)}]]({url})"
            else:  # A note or an imported line has no link.
                shown = f"({plain(conversation.channel() + minute(message.position, timezone))})"
            cited[key] = shown, message
        return cited[key][0]

    return with_links(text, numbered, link), [message for _, message in cited.values()]


async def stored_and_shown(turn: OpenTurn, prompt: Prompt, completion: Completion) -> tuple[str, str]:
    """Returns the text without its numbers and with its links, and adds what it cites to the prompt's sources."""
    written, sources = completion.text, prompt.sources
    text, _ = await off_loop(len(written), without_numbers, written, sources.numbered)
    shown, cited = await off_loop(len(written), turn.linked, written)
    sources.add("cited", cited)
    return text, shown


def own_reply(core: Core, place: Place, text: str) -> Said:
    return Said("", replace(BOT, name=core.own_name(place)), text, core.clock())


@contextmanager
def charged_by_write(usage: CallUsage) -> Iterator[None]:
    usage.recorded = True  # This is set first, because a write that is cancelled may commit all the same.
    try:
        yield
    except Exception:
        usage.recorded = False
        raise


async def store_reply(turn: OpenTurn, row: Turn, prompt: Prompt, completion: Completion, usage: CallUsage) -> None:
    core, sources, spare = turn.core, prompt.sources, prompt.memory.spare
    text, _ = await stored_and_shown(turn, prompt, completion)
    count = await core.prepare(turn.place.server, text)
    summary_due = (
        spare is not None
        and "summary" in core.derivations(turn.policy)
        and prompt.question.tokens + count(text) + 3 * MESSAGE_OVERHEAD > spare
    )
    reply, jobs_due = own_reply(core, turn.place, text), core.jobs_due(["summary"] if summary_due else [])
    with charged_by_write(usage):
        kept = await core.store.turns.keep_reply(
            row, reply, count, sources.ids, sources.to_store(), prompt.to_json(), usage, jobs_due
        )
    if summary_due:
        core.work_due.set()
    if not kept:
        raise StaleError


async def erase_unseen_reply(turn: OpenTurn) -> None:
    await delete_messages(turn.core, turn.place, [UNSENT + turn.origin.request_id])
