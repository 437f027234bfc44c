"""The steps from a question to a prompt."""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace

from bot.attachments import read_images
from bot.core import Core
from bot.domain.messages import WITHHELD_FORWARD, Attachment, Author, Message, Said
from bot.domain.places import Place
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.domain.transcript import line
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.prompt.build import build
from bot.memory.prompt.layout import Prompt, Question, guide, trust_guide
from bot.memory.reach import hides_past
from bot.memory.strategies import STRATEGIES
from bot.memory.strategies.recall import matches_alone
from bot.memory.trust import Trust
from bot.settings.policy import Policy
from bot.turn.context import OpenTurn
from bot.turn.threads import find_message, read_thread


@dataclass(frozen=True, slots=True)
class Extras:
    """The parts of a question that are never stored."""

    images: Sequence[Attachment] = ()
    quoted_images: Sequence[Attachment] = ()
    withheld: Sequence[Said] = ()  # These are its forwards from members who have opted out.
    reread: bool = False  # If set, its thread is read even if the bot knows of nothing new there.


async def unstored(core: Core, place: Place, author: Author, text: str) -> Message:
    """Makes a question that is not in the log, and so comes after all of it."""
    speaker, text = await core.store.turns.speaker(place.server, author), masked(storable(text))
    tokens, now, last = core.count(line(speaker, text)), core.clock(), float("inf")
    return Message(0, place.session, "", "user", "addressed", author.id, speaker, text, tokens, now, last, None, None)


async def read_question(turn: OpenTurn, extras: Extras) -> Question:
    """Reads the question with the message that it replies to, its thread and its images."""
    if turn.question:
        return turn.question
    core, place, request, root, earlier = turn.core, turn.place, turn.request, None, list[Attachment]()
    assert request
    if place.parent and not hides_past(core.platforms, place):
        root, earlier = await read_thread(core, turn.state, turn.policy, request, turn.origin.request_id, extras.reread)
    quoted = await find_message(core, place, request.reply_to) if request.reply_to else None
    for forward in extras.withheld:
        shown = replace(forward, text="", forwards=(forward,)).full_text()
        request = request._replace(text=request.text.replace(WITHHELD_FORWARD, storable(shown), 1))
    images = await read_images([*extras.images, *(extras.quoted_images if quoted else ()), *earlier])
    turn.question = Question(request, quoted, root, tuple(dict.fromkeys(images)))  # The quote may be the root.
    return turn.question


async def build_prompt(
    core: Core,
    state: SessionState,
    policy: Policy,
    question: Question,
    most: int | None = None,
    *,
    private: bool = False,
    unasked: str = "",
) -> Prompt:
    """`most` caps the memory further, for a server that has refused a longer prompt.

    `unasked` is the guide for an answer that must cite its sources, and is shown only trusted ones.
    """
    asker, strategy = question.message.author_id, STRATEGIES[policy.strategy]
    strategy = replace(strategy, select=matches_alone, official=True) if unasked else strategy
    recalls = "vectors" in strategy.derives
    named = recalls and "#" in question.message.text
    reader = await open_reader(core, state, policy, asker, wide=strategy.reaches, named=named, private=private)
    if unasked:
        reader = replace(reader, untrusted=Trust(core.store, core.staff, policy, core.clock, question.message).withheld)
    if not core.config.embedded:  # The embedded model cannot follow a guide.
        policy = replace(policy, persona=f"{policy.persona}\n\n{trust_guide(reader.reach)}{unasked or guide(recalls)}")
    window = core.model.context_window(policy.model)

    def build_with(reader: Reader) -> Awaitable[Prompt]:
        return build(reader, state, policy, question, window, core.count, most, strategy)

    # Only what gets into the prompt is worth asking the platform about, so it is first built without doubts.
    deadline = time.monotonic() + reader.patience
    while True:
        prompt = await build_with(replace(reader, doubtful=None))
        if await _is_confirmed(reader, prompt):
            return prompt
        reader = replace(reader, patience=max(deadline - time.monotonic(), 0), after_erasure=True)
        # What was found deleted leaves room for other messages, which are worth asking about in their turn.
        if not reader.patience or await core.store.history.all_visible([one.id for one in prompt.sources.shown]):
            return await build_with(replace(reader, patience=0))


async def _is_confirmed(reader: Reader, prompt: Prompt) -> bool:
    here = [one.id for one in reversed(prompt.sources.shown) if one.kind in ("recent", "quoted")]
    doubts = reader.doubted(
        [prompt.question.id, *here, *(one.id for one in prompt.memory.recalled), *prompt.sources.ids]
    )
    if not prompt.sources.summarised:
        return not await doubts
    doubted, summary_stands = await asyncio.gather(doubts, reader.has_confirmed_summary(prompt.question.session))
    return summary_stands and not doubted
