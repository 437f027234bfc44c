"""The one path by which anything is forgotten, and the platform events that lead to it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from bot.core import Core
from bot.domain.attachments import with_attachments
from bot.domain.commands import command_words
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry, Erased, Selection

_BURST = 0.5  # seconds that rebuilding waits, so that a run of deletes is repaired once
_SCRUB_EVERY = 2  # seconds, while a long purge goes on


async def erase(
    core: Core, selection: Selection, *, thorough: bool, audit_entry: AuditEntry | None = None, new: Said | None = None
) -> Erased:
    """Hides the messages and all that came of them at once; `scrub` then takes the bytes off the disk.

    `thorough` takes every later reply that drew on them. Otherwise only those go that repeat their rare words.
    """
    if thorough and not selection.author_id and selection.before is None:  # whole places
        await core.store.late.note_wipe(selection, core.clock())
    jobs_due = core.jobs_due(("summary", "facts", "vectors") if new else ("summary", "facts"))
    erased = await core.store.eraser.erase(
        selection,
        thorough=thorough,
        jobs_due=tuple((kind, due + _BURST) for kind, due in jobs_due),
        audit_entry=audit_entry,
        rewrite=(new, await core.prepare(selection.server, new.full_text())) if new else None,
    )
    if erased.ids:
        for tell in core.on_erased:
            tell(selection.server, erased)
        core.metrics.erased.inc(len(erased.ids))
        core.scrub_due.set()
    return erased


async def scrub(core: Core, *, always: bool = False) -> bool:
    """False while something, such as another program's long read, keeps erased bytes in the files."""
    due = 0.0
    while await core.store.eraser.purge():
        always = True
        if time.monotonic() >= due:  # the words are blank already, and need not wait for the rest of their rows
            await core.store.database.scrub()
            due = time.monotonic() + _SCRUB_EVERY
    return not always or await core.store.database.scrub()


async def delete_messages(
    core: Core, place: Place, message_ids: Sequence[str], audit_entry: AuditEntry | None = None
) -> Erased:
    selection = await core.store.eraser.tombstone(place, message_ids)
    return await erase(core, selection, thorough=False, audit_entry=audit_entry) if selection else Erased()


async def edit_message(core: Core, place: Place, said: Said) -> None:
    # Noted first, so that a copy which is stored meanwhile is either turned away or found below.
    if not await core.store.late.note_edit(await core.store.sessions.locate(place), said):
        return
    copies = await core.store.history.versions(place, said.id)
    # An event older than the stored text is a late redelivery.
    if not (stale := [message for message, edited in copies if said.edited >= edited]):
        return
    policy = core.policy(place, await core.store.policies.settings(place))
    said = await with_attachments(said, core.model.takes_images(policy.model))
    if sessions := tuple(message.session for message in stale if message.text != said.full_text()):
        selection = Selection(place.server, sessions=sessions, external_ids=(said.id,))
        # Where the new text may not be stored, the edit is a delete.
        wanted = policy.respond and core.config.allows(place) and command_words(said.text) is None
        wanted = wanted and not await core.store.members.opted_out(place.server, said.author.id)
        await erase(core, selection, thorough=False, new=replace(said, attachments=()) if wanted else None)


async def delete_place(core: Core, place: Place) -> None:
    place = await core.store.sessions.locate(place)
    selection = (
        Selection(place.server, sessions=(place.session,))
        if place.parent
        else Selection(place.server, channel=place.session)
    )
    await erase(core, selection, thorough=True)


async def erase_removed_servers(core: Core) -> None:
    for server in await core.store.servers.removed_by(core.clock() - core.config.removal_grace):
        await erase(core, Selection(server), thorough=True)
        await core.store.servers.drop(server)
