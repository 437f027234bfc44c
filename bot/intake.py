"""Decides what becomes of a new message: ignored, stored, refused, or stored and answered."""

import logging
from dataclasses import replace

from bot import limits, notices
from bot.attachments import pictures, with_attachments
from bot.commands.parse import command_words
from bot.core import Core
from bot.delivery import say
from bot.policy import Policy
from bot.scheduler import Scheduler
from bot.turn import Extras
from bot.types import Incoming, Said

log = logging.getLogger(__name__)


async def receive(core: Core, scheduler: Scheduler, incoming: Incoming) -> None:
    said = incoming.said
    situation = await core.store.turns.situation(incoming.place, said.author.id)
    place = situation.place
    policy = core.policy(place, situation.settings)
    follows_up = situation.partner and policy.follow_up == "threads" and not incoming.for_others
    addressed = incoming.addressed or follows_up
    if not policy.respond or not (addressed or policy.listen == "all"):
        return
    if not (incoming.addressed or said.text.strip() or said.attachments or said.forwards):
        return
    if refusal := _refusal(said, addressed and scheduler.is_full(place)):
        if addressed and await core.store.log.refuse(place, said.id):
            refuse(core, incoming, *refusal)
        return
    if not addressed and situation.untold and await core.store.sessions.mark_told(place):
        say(core, place, notices.LISTENING, said.id)
    await _admit(core, scheduler, replace(incoming, place=place, addressed=addressed), policy)


def _refusal(said: Said, busy: bool) -> tuple[str, str] | None:
    """The cause, and the notice."""
    if command_words(said.text) is not None:  # the model might claim to have carried it out
        return "command", notices.MENTION_ME
    if len(said.text) > limits.MESSAGE_CHARACTERS:
        return "size", notices.TOO_LARGE
    return ("busy", notices.BUSY) if busy else None


async def _admit(core: Core, scheduler: Scheduler, incoming: Incoming, policy: Policy) -> None:
    place, addressed, quoted = incoming.place, incoming.addressed, incoming.quoted
    sees = core.model.takes_images(policy.model)
    said = await with_attachments(incoming.said, sees)
    wanted = addressed and quoted and command_words(quoted.text) is None and (quoted.full_text() or quoted.attachments)
    quoted = await with_attachments(quoted, sees) if quoted and wanted else None
    # A turn knows whether a summary is due; an overheard message leaves that to the background.
    kinds = [kind for kind in core.derivations(policy) if kind != "summary" or not addressed]
    incoming = replace(incoming, said=said, quoted=quoted)
    admission, turn = await core.store.turns.admit(
        incoming, core.count, core.clock(), core.wakes(kinds), policy.member_rate, core.process
    )
    if admission == "too-fast":
        refuse(core, incoming, "member-rate", notices.too_fast(policy.member_rate or 0))
    elif addressed and admission in ("stored", "unstored"):
        images = [pictures(one.attachments) if one and sees else [] for one in (said, quoted)]
        extras = Extras(images[0], images[1], incoming if admission == "unstored" else None)
        scheduler.submit(place, said.id, extras, turn)


def refuse(core: Core, incoming: Incoming, cause: str, notice: str) -> None:
    core.metrics.refusals.labels(cause).inc()
    log.info("Refused a message in %s: %s", incoming.place.session, cause)
    say(core, incoming.place, notice, incoming.said.id)
