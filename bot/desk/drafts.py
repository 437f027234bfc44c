"""Says whether a draft still stands, and builds its post for the staff channel."""

import re
from typing import NamedTuple

from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Button, Post
from bot.domain.drafts import DRAFT_DAYS, Cause, Draft
from bot.domain.errors import PlatformError
from bot.domain.mentions import Mention
from bot.domain.messages import Author, Message, Said
from bot.domain.outbox import Outgoing, Owed
from bot.domain.places import Place
from bot.domain.text.strings import excerpt
from bot.domain.turns import SessionState
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.trust import Trust
from bot.turn.auto_answer import answers
from bot.turn.staff_channel import staff_channel_for

_CHOICES = {  # These follow a mention of whoever chose.
    "posted": "posted this draft",
    "edited": "edited and posted this draft",
    "discarded": "discarded this draft",
}
CAUSES = {
    "erased": "its question or one of its sources has been deleted, edited or erased",
    "answered": "its question has been answered",
    "overruled": "a correction or an official answer has overruled it",
    "untrusted": "it rests on the words of a member who is now ignored, or on a source that is no longer trusted",
    "unreadable": "one of its sources may no longer be shown where the question was asked",
    "expired": f"it has expired, as drafts do after {DRAFT_DAYS} days",
    "failed": "I may not post there, or something changed at the last moment",
}
_SHOWN, _LINKS = 1400, 400  # With its heading, a post of so many characters fits one message.
_LINK = re.compile(r"\[\[\d+\]\]\([^\s)]+\)")
_NEXT = 20  # The next person to write is looked for among so many messages.


class UnconfirmedError(PlatformError):
    """The platform has yet to show that a draft's question and sources are still there, or who may read them."""


class Standing(NamedTuple):
    state: SessionState
    question: Message
    sources: dict[int, Message]


async def check(core: Core, draft: Draft) -> Standing | None:
    """Returns what a waiting draft rests on. One that no longer stands is ended, with the cause."""
    found = await _judge(core, draft)
    if isinstance(found, Standing):
        return found
    await core.store.drafts.end(draft.server, draft.id, found)
    core.posts_due.set()
    core.scrub_due.set()
    return None


async def _judge(core: Core, draft: Draft) -> Standing | Cause:
    store, ids = core.store, draft.source_ids()
    if core.clock() - draft.created > DRAFT_DAYS * 86_400:
        return "expired"
    state = await store.turns.session_state(Place(draft.session))
    policy, question = (
        core.policy(state.place, state.settings),
        await store.history.find(draft.session, draft.question_id),
    )
    if not question:
        return "erased"
    reader = await open_reader(core, state, policy, question.author_id, named=True)
    doubted = await reader.doubted([question.id, *ids])
    if not await store.turns.unchanged(state, [question.id, *ids], False):
        return "erased"
    if doubted:
        raise UnconfirmedError("the question and its sources could not be confirmed yet")
    if await _is_answered(core, state.place, question):
        return "answered"
    sources = {one.id: one for one in await store.history.visible(ids)}
    places = await store.history.places(list({one.session for one in sources.values() if one.role != "note"}))
    if not all(map(reader.reaches, places.values())):
        if state.place.channel not in reader.reach.names:  # A failed look-up must not end the draft.
            raise UnconfirmedError("the channel's permissions could not be read")
        return "unreadable"
    cited = [sources[number] for number in draft.source_ids("cited")]
    shown, ignored = list(sources.values()), reader.reach.ignored
    trusted = await Trust(store, core.staff, policy, core.clock, question).trusted(cited)
    if len(trusted) < len(cited) or (ignored and await store.history.without(shown, ignored) != shown):
        return "untrusted"
    if await _is_overruled(reader, draft, question, cited):
        return "overruled"
    return Standing(state, question, sources)


async def _is_answered(core: Core, place: Place, question: Message) -> bool:
    """In hours a channel moves on, so of its other talk only the next person's message may count as an answer."""
    if question.origin == "addressed" or await core.store.drafts.has_answer(place, question):
        return True
    asked = Said(question.external_id, Author(question.author_id, question.speaker), question.text, question.time)
    if place.parent and not place.kind.thread_in_channel_id:  # A forum's post has no talk around it.
        return False
    later, _ = await core.store.history.page(place.channel, (question.time, 0), _NEXT)
    others = (one for one in later if not one.said.author.is_bot and one.said.author.id != question.author_id)
    return bool((following := next(others, None)) and answers(Place(place.channel), asked, following))


async def _is_overruled(reader: Reader, draft: Draft, question: Message, cited: list[Message]) -> bool:
    if not reader.reach.answers:
        return False
    asked = await reader.store.drafts.first_row(question)
    if await reader.store.drafts.overruled_since(cited, reader.reach.answers, asked):
        return True
    official = await reader.recall.official(question, reader.reach, timezone=reader.timezone)
    newer = {one.answer.id for one in official if one.matches and one.answer.id > asked}
    return not newer.issubset(draft.source_ids())


async def draft_post(core: Core, owed: Owed) -> Outgoing | None:
    draft = await core.store.drafts.get(owed.server, owed.subject)
    if not draft:
        return None
    if draft.state != "waiting":
        return (owed.sent_to, await _ended(core, draft)) if owed.post else None
    if not (standing := await check(core, draft)):
        return None
    place = standing.state.place
    policy = core.policy(place, standing.state.settings)
    if not (target := await staff_channel_for(core, place, policy, strict=True)):
        await core.store.drafts.end(draft.server, draft.id, "unreadable")
        return None
    buttons = (
        Button("Post", f"/knowledge post-draft {draft.id}", "post", "primary"),
        Button("Edit", f"/knowledge edit-draft {draft.id}", "edit", "secondary", form=True),
        Button("Discard", f"/knowledge discard-draft {draft.id}", "discard"),
    )
    heading = f"**A draft** for {_question_link(core, place, draft)}: “{excerpt(standing.question.text, 100)}”"
    return target, Post(f"{heading}\n\n{_shortened(body(draft))}", buttons)


def body(draft: Draft) -> str:
    """Returns the draft with its links, and without the line that marks it as automatic."""
    return notices.unmarked(draft.texts.shown)


def _shortened(text: str) -> str:
    if len(text) <= _SHOWN:
        return text
    start, links = text[: _SHOWN - _LINKS].rsplit(" ", 1)[0], ""
    for link in dict.fromkeys(_LINK.findall(text)):
        links += f" {link}" * (len(links + link) < _LINKS)
    fence = "\n```" * (start.count("```") % 2)
    return f"{start} …{fence}\n\n_Press Edit to read on._{links}"


def _question_link(core: Core, place: Place, draft: Draft) -> str:
    url = core.link(place, draft.question_id)
    return f"[this question]({url})" if url else "a question"


async def _ended(core: Core, draft: Draft) -> Post:
    """It holds nobody's words, so no later erasure need reach it."""
    outcome = _CHOICES.get(draft.state) or f"This draft was not posted, since {CAUSES[draft.state]}"
    if draft.state == "erased":
        return Post(f"{outcome}.")
    link = _question_link(core, await core.store.sessions.locate(Place(draft.session)), draft)
    who = (Mention("member", draft.member),) if draft.state in _CHOICES else ()
    return Post(f"{outcome}. It was for {link}.", pings=who)
