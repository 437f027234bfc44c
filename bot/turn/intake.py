"""Decides what becomes of a new message: ignored, stored, refused, or stored and answered."""

import asyncio
import logging
from dataclasses import replace

from bot.attachments import all_files, pictures, with_attachments
from bot.core import Core
from bot.domain import limits, notices
from bot.domain.commands import command_words
from bot.domain.errors import CannotReadError, PlatformError
from bot.domain.messages import Incoming, Said
from bot.domain.places import Place
from bot.domain.turns import Admission, IntakeState
from bot.settings.policy import Policy
from bot.turn import auto_answer
from bot.turn.context import Shared
from bot.turn.follow_ups import is_for_another, joined_at
from bot.turn.origins import StoredQuestion, UnstoredQuestion
from bot.turn.people import asks_for_person
from bot.turn.question import Extras
from bot.turn.scheduler import Scheduler
from bot.turn.threads import earlier_messages

log = logging.getLogger(__name__)
_REREAD = (100, 1_000)  # An overtaken message is looked for among so many of the newest.
_REREAD_SECONDS = 20
_OFFER_SECONDS = 86_400  # For so long after a question, asking for a person is taken to be about its reply.


async def receive(core: Core, scheduler: Scheduler, incoming: Incoming) -> None:
    said = incoming.said
    if said.edited and core.clock() - said.time > limits.EDIT_SECONDS:
        return
    if said.author.is_self:
        return
    state = await core.store.turns.intake_state(incoming.place, said.author.id)
    place = state.place
    policy = core.policy(place, state.settings)
    scheduler.shared.hear(place, said)
    if state.absent:  # An event from there shows that the bot is back.
        await core.store.lost_access.end(place.server, [place.channel], core.clock())
        core.sweep_due.set()
    if not policy.respond:
        return
    addressed = not said.author.is_bot and (incoming.addressed or await _follows_up(core, incoming, state, policy))
    among_people = incoming.for_others or (state.left_to_people and not addressed)
    if not (said.author.is_bot or place.is_dm or among_people) and asks_for_person(said.text):
        await _offer_a_person(core, place, said)
    if state.left_to_people and addressed:
        await core.store.sessions.call_back(place.session, said.edited or said.time)
    elif state.joins and not (addressed or said.author.is_bot or state.left_to_people):
        await core.store.sessions.leave_to_people(place.session, said.time)
    kept = addressed or policy.listen == "all"
    if state.in_thread and not addressed and (not kept or pictures(all_files(said))):
        await core.store.sessions.mark_unread(place.session, said.time)
    owed = state.needs_listen_notice and (state.learned or (kept and not addressed))
    if owed and await core.store.sessions.mark_listen_notice(place):
        notice = notices.storing(policy.listen == "all", state.learned)
        scheduler.shared.say(place, notice, said.id, beside_reply=True)
    if not kept or not (incoming.addressed or said.full_text().strip() or said.attachments):
        return
    if refusal := _refusal(said, addressed and scheduler.is_full(place)):
        if addressed and await core.store.log.first_sight(place, said.id, refused=True):
            refuse(scheduler.shared, incoming, *refusal)
        return
    # Where the bot does not listen, the event for what somebody else has just written may have yet to come.
    reread = incoming.addressed and policy.listen != "all"
    incoming = replace(incoming, place=place, addressed=addressed)
    if await _admit(core, scheduler, incoming, policy, reread) or not (edited := await _as_edited(core, incoming)):
        return
    if said.addressed and edited.addressed is False:  # The edit took the mention back.
        incoming = replace(incoming, addressed=False, for_others=True)
    if incoming.addressed or policy.listen == "all":
        await _admit(core, scheduler, replace(incoming, said=edited), policy, reread)


async def _follows_up(core: Core, incoming: Incoming, state: IntakeState, policy: Policy) -> bool:
    if not state.partner or state.left_to_people or policy.follow_up != "threads" or incoming.for_others:
        return False
    place, said = state.place, incoming.said
    earlier = await earlier_messages(core, place, said.id) if state.unread else None
    if joined := joined_at(earlier or (), said.author.id):
        await core.store.sessions.leave_to_people(place.session, joined)
        return False
    writers = [one.author for one in earlier or ()]
    writers = writers or await core.store.history.writers(place.session, limits.THREAD_REPLIES)
    names = {author.name for author in writers if author.id != said.author.id and not author.is_bot}
    return not is_for_another(said.text, names - {said.author.name})


async def _offer_a_person(core: Core, place: Place, said: Said) -> None:
    if await core.store.desk.offer(place, said.author.id, said.time - _OFFER_SECONDS, core.clock()):
        core.posts_due.set()


def _refusal(said: Said, busy: bool) -> tuple[str, str] | None:
    """Returns the cause and the notice."""
    if command_words(said.text) is not None:  # The model might claim to have carried it out.
        return "command", notices.MENTION_ME
    if len(said.full_text()) > limits.MESSAGE_CHARACTERS:
        return "size", notices.TOO_LARGE
    return ("busy", notices.BUSY) if busy else None


async def _admit(core: Core, scheduler: Scheduler, incoming: Incoming, policy: Policy, reread: bool) -> bool:
    """Returns False if an edit has overtaken the message."""
    place, addressed, quoted = incoming.place, incoming.addressed, incoming.quoted
    sees = core.model.takes_images(policy.model)
    said = await with_attachments(incoming.said, sees)
    wanted = addressed and quoted and command_words(quoted.text) is None and (quoted.full_text() or quoted.attachments)
    quoted = await with_attachments(quoted, sees) if quoted and wanted else None
    forwards = said.forwards if addressed else ()
    withheld = await core.store.passages.withheld_forwards(place.server, forwards) if forwards else []
    # A turn knows whether a summary is due; an overheard message leaves that to the background.
    kinds = [kind for kind in core.derivations(policy) if kind != "summary" or not addressed]
    incoming = replace(incoming, said=said, quoted=quoted)
    count = await core.prepare(place.server, *(one.full_text() for one in (said, quoted) if one))
    admission, turn = await core.store.turns.admit(
        incoming, count, core.clock(), core.jobs_due(kinds), policy.member_rate, scheduler.shared.process
    )
    if admission is Admission.RATE_LIMITED:
        refuse(scheduler.shared, incoming, "member-rate", notices.too_fast(policy.member_rate or 0))
    elif addressed and admission in (Admission.STORED, Admission.UNSTORED):
        images = [pictures(all_files(one)) if one and sees else [] for one in (said, quoted)]
        extras = Extras(images[0], images[1], withheld, reread)
        origin = StoredQuestion(extras) if admission is Admission.STORED else UnstoredQuestion(extras, incoming)
        scheduler.submit(place, said.id, origin, turn)
    elif admission is Admission.STORED:
        auto_answer.consider(scheduler, incoming, policy)
    return admission is not Admission.OUTDATED


async def _as_edited(core: Core, incoming: Incoming) -> Said | None:
    """Reads the message as it stands now, since the text of its edit came before anything said that it was wanted.

    Raises PlatformError if the read may work later, so that the event is not acknowledged.
    """
    place = incoming.place
    try:
        async with asyncio.timeout(_REREAD_SECONDS):
            for limit in _REREAD:
                if not (page := await core.platforms[place.platform].reader.latest(place, limit)):
                    break
                if found := next((said for said in page.messages if said.id == incoming.said.id), None):
                    return None if _refusal(found, busy=False) else found
                if page.since < incoming.said.time:  # The message has been deleted.
                    break
    except CannotReadError as error:
        log.warning("An edited message in %s cannot be read: %s", place.session, error)
    except TimeoutError:
        raise PlatformError("reading an edited message took too long") from None
    return None


def refuse(shared: Shared, incoming: Incoming, cause: str, notice: str) -> None:
    shared.core.metrics.refusals.labels(cause).inc()
    log.info("Refused a message in %s: %s", incoming.place.session, cause)
    shared.say(incoming.place, notice, incoming.said.id)
