"""The one path by which anything is forgotten, and the platform events that lead to it."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from bot.attachments import with_attachments
from bot.core import Core
from bot.domain.commands import command_words
from bot.domain.documents import Source
from bot.domain.messages import Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry, Erased, Selection

_BURST = 0.5  # Rebuilding waits so many seconds, so that a run of deletes is repaired once.
_PIECES_AT_ONCE, _BLANKED_AT_ONCE = 500, 2000
_SCRUB_EVERY = 2  # A long purge is scrubbed every so many seconds.


async def erase(
    core: Core, selection: Selection, *, thorough: bool, audit_entry: AuditEntry | None = None, new: Said | None = None
) -> Erased:
    """Hides the messages and all that came of them at once; `scrub` then takes the bytes off the disk.

    `thorough` takes every later reply that drew on them. Otherwise only those go that repeat their rare words.
    """
    if wiping := thorough and not selection.author_id and selection.before is None:  # Whole places are wiped.
        await core.store.documents.wipe(selection)
        await core.store.edits_and_wipes.record_wipe(selection, audit_entry.time if audit_entry else core.clock())
        await _blank_removed_sources(core, selection.server)
    async with core.store.eraser.under_way.hold(selection.server) if thorough else nullcontext():
        if selection.author_id:  # This comes first, so that the replies which drew on the passages go too.
            await erase_passages(core, selection.server, selection.author_id, unknown_too=True)
        erased = await core.store.eraser.erase(
            selection,
            thorough=thorough,
            jobs_due=tuple((kind, due + _BURST) for kind, due in core.jobs_due(("summary", "facts", "vectors"))),
            audit_entry=audit_entry,
            rewrite=(new, await core.prepare(selection.server, new.full_text())) if new else None,
            limit=partial(core.heavy.step, selection.server) if thorough else nullcontext,
        )
    _announce(core, selection.server, erased)
    if wiping:
        await erase_removed_sources(core, selection.server)
    return erased


def _announce(core: Core, server: str, erased: Erased) -> None:
    if erased.ids:
        for tell in core.on_erased:
            tell(server, erased)
        core.metrics.erased.inc(len(erased.ids))
        core.scrub_due.set()


async def erase_pieces(core: Core, server: str, ids: Sequence[int], *, tombstones: bool = True) -> None:
    """Only the pieces that a reply was shown take the long way, which finds the replies that repeat them.

    A restore erases pieces again by their `tombstones`. A removed source has one that stands for all its pieces.
    """
    used = list[tuple[str, str]]()
    for at in range(0, len(ids), _PIECES_AT_ONCE):
        async with core.heavy.step(server):
            some = ids[at : at + _PIECES_AT_ONCE]
            hidden, left = await core.store.page_eraser.hide_unused(server, some, tombstones=tombstones)
        _announce(core, server, Erased(frozenset(hidden), frozenset(hidden.values())))
        used += left
    if used:
        sessions, external_ids = (tuple({row[column] for row in used}) for column in (0, 1))
        await erase(core, Selection(server, sessions=sessions, external_ids=external_ids), thorough=False)


async def erase_pages(
    core: Core, source: Source, names: Sequence[str], *, keep_address: bool, tombstones: bool = True
) -> None:
    if not (homes := [source.place(name).session for name in names]):
        return
    await erase_pieces(core, source.server, await core.store.page_eraser.pieces(homes), tombstones=tombstones)
    for at in range(0, len(homes), _PIECES_AT_ONCE):
        await core.store.page_eraser.forget(source.server, homes[at : at + _PIECES_AT_ONCE], keep_address=keep_address)
    core.scrub_due.set()


async def _blank_removed_sources(core: Core, server: str) -> dict[Source, list[int]]:
    """Overwriting text is many times quicker than deleting its rows. Returns the pieces that replies were shown."""
    eraser, shown = core.store.page_eraser, dict[Source, list[int]]()
    for source in await core.store.documents.removed(server):
        names, shown[source] = await eraser.names(source), []
        for first in range(0, len(names), _PIECES_AT_ONCE):
            await eraser.blank_names(source.server, source, some := names[first : first + _PIECES_AT_ONCE])
            ids = await eraser.pieces([source.place(name).session for name in some])
            for at in range(0, len(ids), _BLANKED_AT_ONCE):
                async with core.heavy.step(source.server):
                    shown[source] += await eraser.blank_unused(source.server, ids[at : at + _BLANKED_AT_ONCE])
            await core.store.database.scrub()
    return shown


async def erase_removed_sources(core: Core, server: str = "") -> None:
    for source, shown in (await _blank_removed_sources(core, server)).items():
        await erase_pieces(core, source.server, shown)
        await core.store.database.scrub()
    for source in await core.store.documents.removed(server):
        names = await core.store.page_eraser.names(source)
        await erase_pages(core, source, names, keep_address=False, tombstones=False)
        await core.store.documents.drop(source)
        await core.store.database.scrub()  # A source may have had no piece, so no purge need follow.
        core.documents_due.set()


async def erase_passages(core: Core, server: str, member: str, *, unknown_too: bool = False) -> None:
    """Takes the forwards and thread names of a member who has opted out or left out of others' messages.

    `unknown_too` also takes the forwards from this server whose author could not be found out.
    """
    passages = core.store.passages
    while found := await passages.of_member(server, member, unknown_too):  # An edit may come between.
        for number, said in found.items():
            if session := await passages.mark(server, member, number):
                selection = Selection(server, sessions=(session,), external_ids=(said.id,))
                await erase(core, selection, thorough=False, new=await passages.as_stored(Place(session), said))


async def scrub(core: Core, *, always: bool = False) -> bool:
    """Returns False while something, such as another program's long read, keeps erased bytes in the files."""
    due = 0.0
    while await core.store.eraser.purge():
        always = True
        if time.monotonic() >= due:  # The words are blank already, and need not wait for the rest of their rows.
            await core.store.database.scrub()
            due = time.monotonic() + _SCRUB_EVERY
    return not always or await core.store.database.scrub()


async def delete_messages(
    core: Core, place: Place, message_ids: Sequence[str], audit_entry: AuditEntry | None = None
) -> Erased:
    selection = await core.store.eraser.tombstone(place, message_ids)
    return await erase(core, selection, thorough=False, audit_entry=audit_entry) if selection else Erased()


async def edit_message(core: Core, place: Place, said: Said) -> None:
    # The edit is recorded first, so that a copy which is stored meanwhile is either turned away or found below.
    store, home = core.store, await core.store.sessions.locate(place)
    if not await store.edits_and_wipes.record_edit(home, said):
        return
    # An event older than the stored text is a late redelivery.
    copies = await store.history.versions(place, said.id)
    if not (stale := {message: edited for message, edited in copies if said.edited >= edited}):
        return
    policy = await core.policy_at(place)
    withdrawn = said.addressed is False and await store.turns.withdraw(place, said.id)
    if said.title or said.forwards:
        await store.passages.attribute(home, said)
    said = await with_attachments(said, core.model.takes_images(policy.model))
    said = await store.passages.as_stored(home, said)
    if withdrawn and policy.listen != "all":
        said = replace(said, text="", title="", forwards=())
    if sessions := tuple(message.session for message in stale if withdrawn or message.text != said.full_text()):
        selection = Selection(place.server, sessions=sessions, external_ids=(said.id,))
        # Where the new text may not be stored, the edit is a delete.
        wanted = policy.respond and core.config.allows(place) and command_words(said.text) is None
        if wanted and said.edited > min(stale.values()):
            wanted = not await store.members.opted_out(place.server, said.author.id)
        await erase(core, selection, thorough=False, new=replace(said, attachments=()) if wanted else None)


async def delete_place(core: Core, place: Place) -> None:
    place = await core.store.sessions.locate(place)
    selection = (
        Selection(place.server, sessions=(place.session,))
        if place.parent
        else Selection(place.server, channel=place.session)
    )
    await erase(core, selection, thorough=True)
    await erase_title(core, place)


async def erase_title(core: Core, place: Place) -> None:
    """Takes a deleted thread's name off its root, which stays in the channel."""
    if place.parent:
        await remove_title(core, Place(place.parent), place.root_id)


async def remove_title(core: Core, place: Place, message_id: str) -> None:
    """Rewrites a message without the thread's name that it carries."""
    if root := await core.store.passages.untitled(place, message_id):
        selection = Selection(place.server, sessions=(place.session,), external_ids=(root.id,))
        await erase(core, selection, thorough=False, new=root)


async def erase_replaced_answers(core: Core, server: str = "") -> None:
    for session in await core.store.official_answers.replaced(server):
        await erase(core, Selection(Place(session).server, sessions=(session,)), thorough=False)


async def erase_removed_servers(core: Core) -> None:
    for server in await core.store.servers.removed_by(core.clock() - core.config.removal_grace):
        await erase(core, Selection(server), thorough=True)
        await core.store.servers.drop(server)
