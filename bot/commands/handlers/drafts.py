"""The buttons of a draft: `post`, `edit` and `discard`."""

from bot.commands.handlers.correct import may_read, question_of
from bot.commands.invocation import Invocation
from bot.commands.official_answers import put_in_force
from bot.commands.spec import Command, Option
from bot.desk.drafts import CAUSES, Standing, UnconfirmedError, body, check
from bot.domain import limits
from bot.domain.commands import Answer, Rank
from bot.domain.drafts import Draft
from bot.domain.errors import InputError
from bot.domain.messages import Said
from bot.domain.official_answers import ANSWER, check_text
from bot.domain.places import Place
from bot.domain.turns import Turn
from bot.memory.overruled import find_overruled
from bot.memory.sources import Shown, Sources
from bot.turn.generate import own_reply
from storage.tables.corrected_replies import Correcting

_DRAFT = Option("draft", "Which draft")
_TEXT = Option("text", "The answer to post")


@Command("post-draft", "Post a draft", (_DRAFT,), slash="knowledge", rank=Rank.STAFF, hidden=True)
async def post(use: Invocation) -> Answer:
    """I post it under its question, if it still stands."""
    core, (draft, standing) = use.core, await _standing(use)
    shown = [Shown(kind, standing.sources[number].session, number) for kind, number in draft.sources]
    turn, count = _turn(use, standing), await core.prepare(draft.server, draft.texts.stored)
    if not await core.store.draft_turns.post(
        draft, turn, own_reply(core, turn.state.place, draft.texts.stored), count,
        Sources(standing.question, shown=shown).to_store(), use.audit_entry("post a draft", draft.session),
    ):  # fmt: skip
        raise await _too_late(use)
    _send(use, turn)
    return Answer("I am posting it under the question.")


async def _fill(use: Invocation) -> Answer:
    draft, _ = await _standing(use)
    return Answer("", filled={"text": body(draft)[: limits.OFFICIAL_ANSWER_CHARACTERS]})


@Command(
    "edit-draft", "Edit and post a draft", (_DRAFT, _TEXT), slash="knowledge", rank=Rank.STAFF, hidden=True, fill=_fill
)
async def edit(use: Invocation) -> Answer:
    """I post your text instead, and it becomes the official answer for those who can read the question."""
    check_text("answer", text := use.text("text"))
    core, (draft, standing) = use.core, await _standing(use)
    turn, asked = _turn(use, standing), [standing.question]
    written, question = standing.question._replace(id=0, text=draft.texts.stored), question_of(asked)
    cited = [standing.sources[number] for number in draft.source_ids("cited")]
    overruled = await find_overruled(core.store, written, question, text, cited)
    change = Correcting(written, asked, question, Said(ANSWER, use.call.caller, text, use.time), overruled)
    reply, count = own_reply(core, turn.state.place, written.text), await core.prepare(draft.server, text)
    if not (added := await core.store.draft_turns.post_edited(draft, turn, reply, count, change)):
        raise await _too_late(use)
    _send(use, turn)
    await put_in_force(core, added)
    return Answer(
        f"I am posting your text under the question. It is now official answer {added.number}, for those who can read "
        f"that question. `/knowledge remove {added.number}`, typed there, erases it."
    )


@Command("discard-draft", "Discard a draft", (_DRAFT,), slash="knowledge", rank=Rank.STAFF, hidden=True)
async def discard(use: Invocation) -> Answer:
    """I post nothing, and erase the draft."""
    draft = await _waiting(use)
    entry = use.audit_entry("discard a draft", draft.session)
    if not await use.core.store.drafts.end(draft.server, draft.id, "discarded", entry):
        raise await _too_late(use)
    use.core.posts_due.set()
    use.core.scrub_due.set()
    return Answer("I have discarded that draft.")


async def _waiting(use: Invocation) -> Draft:
    draft = await use.core.store.drafts.get(use.place.server, use.text("draft"))
    if not draft or draft.state != "waiting":
        raise await _too_late(use)
    return draft


async def _too_late(use: Invocation) -> InputError:
    draft = await use.core.store.drafts.get(use.place.server, use.text("draft"))
    state = draft.state if draft else "expired"
    if state in CAUSES:
        return InputError(f"that draft was not posted, since {CAUSES[state]}")
    return InputError(f"that draft has already been {'edited and posted' if state == 'edited' else state}")


async def _standing(use: Invocation) -> tuple[Draft, Standing]:
    core, draft = use.core, await _waiting(use)
    place = await core.store.sessions.locate(Place(draft.session))
    if not await may_read(use, place):
        raise InputError("I cannot tell that you can read the channel of that question, so the draft still waits")
    policy = await core.policy_at(place)
    if not (core.config.allows(place) and policy.respond and policy.auto_answer):
        raise InputError("automatic answers are now off in the channel of that question, so the draft still waits")
    try:
        standing = await check(core, draft)
    except UnconfirmedError as error:
        raise InputError(f"{error}, so press again in a minute") from None
    if not standing:
        raise await _too_late(use)
    return draft, standing


def _turn(use: Invocation, standing: Standing) -> Turn:
    assert use.shared
    question = standing.question
    return Turn(
        standing.state, question.external_id, question.position, use.time, use.shared.process, question, None, True
    )


def _send(use: Invocation, turn: Turn) -> None:
    assert use.shared
    use.shared.queue_post(turn.state.place, turn.request_id)
    use.core.posts_due.set()
    use.core.scrub_due.set()
