"""Keeps who wrote a message's title and its forwards, so that a member's words can be taken out of others' messages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.domain.messages import APP_MARK, SOME_MEMBER, TEXT_LOST, WITHHELD_FORWARD, Author, Naming, Said
from bot.domain.places import Place
from bot.domain.text.strings import storable
from bot.domain.text.terms import terms
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server
from storage.search import keywords
from storage.tables import members

_UNKNOWN = ("", SOME_MEMBER)
_HEADING = re.compile(r"^\[forwarded(?: from (.*))?\]$", re.MULTILINE)
_QUOTED = re.compile(r"^> (.{1,80}?) wrote: ", re.MULTILINE)  # Schema 4 began a Slack forward this way.
_MOST_FORWARDS = 20  # An attached file may hold any number of headings, so only this many count.
_IN_SERVER = "session IN (SELECT session FROM sessions WHERE server = $1)"


async def record(tx: Tx, server: str, messages: Sequence[tuple[int, Said]]) -> None:
    """Each of `messages` is an id in the log, with what `as_stored` made of that message."""
    found = []
    for message, said in messages:
        if said.naming:
            found.append((message, 0, server, said.naming.author_id, "", said.naming.time, len(said.title)))
        for number, one in enumerate(said.forwards, 1):
            found.append((message, number, server, one.author.id, one.id, one.time, len(one.as_forward())))
    if found:
        await tx.run_many("INSERT INTO passages VALUES ($1, $2, $3, $4, $5, $6, $7)", found)


async def drop(tx: Tx, messages: Sequence[int]) -> None:
    await tx.run("DELETE FROM passages WHERE message IN [$1]", list(messages))


async def _read(tx: Tx, message: int) -> Said:
    """Splits a stored message into its parts. Unrecorded forwards, as from `export`, are found by their headings."""
    sql = "SELECT external_id, author_id, author, speaker, text, time, edited FROM messages WHERE id = $1"
    ((external_id, author_id, name, speaker, text, *times),) = await tx.rows(sql, message)
    said = Said(external_id, Author(author_id, name, speaker.startswith(APP_MARK)), "", *times)
    sql = "SELECT number, author_id, original, time, length FROM passages WHERE message = $1 ORDER BY number DESC"
    recorded, forwards = [*await tx.rows(sql, message)], list[Said]()
    if not any(number for number, *_ in recorded):
        starts = _starts(text)[:_MOST_FORWARDS]
        recorded = [*((1, "", "", 0, end - at - 1) for at, end in pairwise([*starts, len(text) + 1]))][::-1] + recorded
    for number, author_id, original, time, length in recorded:
        if number:
            forwards.insert(0, _forward(text[-length:], author_id, original, time))
            text = text[:-length].removesuffix("\n")
        else:
            said = replace(said, title=text.partition("\n")[0] if length else "", naming=Naming(author_id, time))
    return replace(said, text=text, forwards=tuple(forwards))


def _starts(text: str) -> list[int]:
    """Finds where the forwards begin. Quoted lines count only at the end, where no words of the sender follow."""
    quoted = sum(len(line) + 1 for line in takewhile(lambda line: line.startswith(">"), reversed(text.split("\n"))))
    found = [*_HEADING.finditer(text)] or _QUOTED.finditer(text, len(text) + 1 - quoted)
    return [heading.start() for heading in found]


def _forward(passage: str, author_id: str, original: str, time: float) -> Said:
    if quoted := _QUOTED.match(passage):
        return Said(original, Author(author_id, quoted[1]), passage[quoted.end() :].replace("\n> ", "\n"), time)
    heading = _HEADING.match(passage)
    name, text = (heading[1] or "", passage[heading.end() + 1 :]) if heading else ("", passage)
    return Said(original, Author(author_id, name), text, time)


async def _with_author(tx: Tx, server: str, forward: Said) -> Said:
    """Takes an unknown author from another forward of that message, or from the stored original."""
    if forward.author.id not in _UNKNOWN or not forward.id:
        return forward
    for sql in (
        "SELECT author_id FROM passages WHERE server = $1 AND original = $2 AND original <> '' "
        f"AND author_id NOT IN ('', '{SOME_MEMBER}')",
        # The original may itself be a forward.
        "SELECT coalesce((SELECT author_id FROM passages WHERE message = log.id AND number = 1), author_id) "
        f"FROM log WHERE {_IN_SERVER} AND external_id = $2",
        # An original that was erased or refused may be that of a member who has left.
        f"SELECT '{SOME_MEMBER}' FROM tombstones WHERE {_IN_SERVER} AND external_id = $2",
    ):
        if author_id := await tx.value(f"{sql} LIMIT 1", server, forward.id):
            return replace(forward, author=replace(forward.author, id=author_id))
    return forward


async def _copies(tx: Tx, place: Place, said: Said) -> dict[int, Said]:
    """Returns a message's stored copies by id. A copy whose first line is the title counts as having that title."""
    sql = "SELECT id FROM log WHERE session IN [$1] AND external_id = $2 AND hidden = 0 AND role = 'user'"
    copies = {number: await _read(tx, number) for number in await tx.column(sql, place.homes(said.id), said.id)}
    return {
        number: replace(copy, title=said.title) if said.title and copy.text.partition("\n")[0] == said.title else copy
        for number, copy in copies.items()
    }


def _may_hold_removed_words(said: Said, copies: Sequence[Said]) -> bool:
    """Discord suggests a message's first words as its thread's name, and the name keeps them after an edit."""
    if not (said.naming and said.naming.before_edit):
        return False
    if copies:  # A name that only repeats the first words was left out of the copies.
        return not any(copy.title for copy in copies)
    return said.title.endswith(("...", "…")) or said.title.split()[:1] == said.with_title("").text.split()[:1]


async def _with_naming(tx: Tx, place: Place, said: Said) -> Said:
    """Settles whose the title is. Discord says who renamed a thread only at that moment, so the later record wins."""
    copies = list((await _copies(tx, place, said)).values())
    naming = said.naming or Naming(said.author.id, said.time)
    for copy in copies:
        if copy.naming and copy.naming.time > naming.time and copy.title in ("", said.title):
            naming = copy.naming
    if await members.withheld(tx, place.server, [Said("", Author(naming.author_id, ""), "", naming.time)]):
        return replace(said.with_title(""), naming=naming)
    if _may_hold_removed_words(said, copies):
        return replace(said.with_title(""), naming=None)
    return replace(said, naming=naming)


def _storable(said: Said) -> Said:
    if all(storable(text) == text for text in (said.author.name, said.text, said.title)):
        return said  # A copy would be searched for secrets again.
    author = replace(said.author, name=storable(said.author.name))
    return replace(said, author=author, text=storable(said.text), title=storable(said.title))


async def as_stored(tx: Tx, place: Place, said: Said) -> Said:
    """Removes from a message any title or forward whose author wants nothing stored."""
    said = _storable(said)
    if said.title:
        said = await _with_naming(tx, place, said)
    if not said.forwards:
        return said
    forwards = [_storable(await _with_author(tx, place.server, forward)) for forward in said.forwards]
    withheld = await members.withheld(tx, place.server, forwards)
    return replace(said, forwards=tuple(replace(f, text=WITHHELD_FORWARD) if f in withheld else f for f in forwards))


async def _candidates(tx: Tx, server: str, member: str) -> list[int]:
    """Finds others' messages with a title or a forward whose author is the member or is unknown."""
    sql = "SELECT message FROM passages WHERE server = $1 AND author_id IN [$2]"
    return await tx.column(
        "SELECT id FROM messages m WHERE (id IN [$1] OR id IN [$2] "
        "AND NOT EXISTS (SELECT 1 FROM passages WHERE message = m.id AND number > 0) "
        "AND (text LIKE '%[forwarded%' OR text LIKE '%> % wrote: %')) "
        "AND hidden = 0 AND role = 'user' AND author_id <> $3",
        await tx.column(sql, server, [member, *_UNKNOWN]),
        [id for term in terms("forwarded wrote") for id in await keywords.holders_of_all(tx, server, [term], 0)],
        member,
    )


async def _own_words(tx: Tx, server: str, member: str, texts: Sequence[str]) -> tuple[set[str], set[str]]:
    """Returns the member's names, and those of the texts that are stored messages of theirs."""
    sql = "SELECT (SELECT body FROM texts WHERE id = author_slot) FROM speakers WHERE server = $1 AND author_id = $2"
    names = {" ".join(name.split()) for name in await tx.column(sql, server, member)}
    sql = "SELECT text FROM messages WHERE server = $1 AND author_id = $2 AND role <> 'assistant' AND text IN [$3]"
    return names, set(await tx.column(sql, server, member, list(texts)) if texts else ())


class Passages(Tables):
    as_stored = reads(as_method(as_stored))

    @reads
    async def titles(self, tx: Tx, messages: Sequence[int]) -> dict[int, Naming]:
        sql = "SELECT message, author_id, time FROM passages WHERE message IN [$1] AND number = 0 AND length > 0"
        return {number: Naming(author_id, time) for number, author_id, time in await tx.rows(sql, list(messages))}

    @reads
    async def withheld_forwards(self, tx: Tx, server: str, forwards: Sequence[Said]) -> list[Said]:
        return [one for one in forwards if await members.withheld(tx, server, [await _with_author(tx, server, one)])]

    @writes_to_server
    async def attribute(self, tx: Tx, place: Place, said: Said) -> bool:
        """Records the authors that a platform's message names. Returns True if its stored text must change."""
        changed, titled = False, await _with_naming(tx, place, said) if said.title else None
        for number, copy in (await _copies(tx, place, said)).items():
            if copy.title and copy.title == said.title and titled:
                copy = replace(copy, naming=titled.naming)
            if len(copy.forwards) == len(said.forwards):
                forwards = [
                    replace(old, id=new.id, author=replace(old.author, id=new.author.id), time=new.time)
                    if old.author.id in _UNKNOWN and new.author.id != SOME_MEMBER
                    else old
                    for old, new in zip(copy.forwards, said.forwards, strict=True)
                ]
                copy = replace(copy, forwards=tuple(forwards))
            # The recorded lengths must be those of the stored text, which an older layout would not give.
            is_exact = await tx.value("SELECT 1 FROM messages WHERE id = $1 AND text = $2", number, copy.full_text())
            if is_exact and copy != await _read(tx, number):
                await drop(tx, [number])
                await record(tx, place.server, [(number, copy)])
            shown = [one for one in copy.forwards if one.text != WITHHELD_FORWARD and one.author.id not in _UNKNOWN]
            changed |= bool((titled and titled.title != copy.title) or await members.withheld(tx, place.server, shown))
            changed |= copy.text == TEXT_LOST  # The loss of a title or a forward leaves no time of an edit.
        return changed

    @reads
    async def untitled(self, tx: Tx, channel: Place, root_id: str) -> Said | None:
        """Returns a thread's root without its title, or None if the channel's copy has no title."""
        sql = "SELECT id FROM log WHERE session = $1 AND external_id = $2 AND hidden = 0"
        root = await _read(tx, number) if (number := await tx.value(sql, channel.session, root_id)) else None
        return replace(root.with_title(""), naming=None) if root and root.title else None

    @reads
    async def of_member(self, tx: Tx, server: str, member: str, unknown_too: bool) -> dict[int, Said]:
        """Finds others' messages that hold words of a member who has left, and marks those words as the member's.

        A forward with no author is theirs if it has their name or the text of one of their messages.
        """
        messages = {number: await _read(tx, number) for number in await _candidates(tx, server, member)}
        known = {one: await _with_author(tx, server, one) for said in messages.values() for one in said.forwards}
        unknown = [one for one in known.values() if one.author.id in _UNKNOWN]
        names, texts = await _own_words(tx, server, member, [one.text for one in unknown])
        theirs = {
            one: replace(one, author=replace(one.author, id=member))
            for one in unknown
            if one.author.name in names or one.text in texts or (unknown_too and one.author.id == SOME_MEMBER)
        }
        found = {}
        for number, said in messages.items():
            said = replace(said, forwards=tuple(theirs.get(known[one], known[one]) for one in said.forwards))
            parts = [one for one in said.forwards if one.text != WITHHELD_FORWARD]
            if said.title and said.naming:
                parts.append(Said("", Author(said.naming.author_id, ""), said.title, said.naming.time))
            if await members.withheld(tx, server, [one for one in parts if one.author.id == member]):
                found[number] = said
        return found

    @writes_to_server
    async def mark(self, tx: Tx, server: str, member: str, number: int) -> str | None:
        """Lets `forget-me` follow a message that is about to lose the member's words. Returns its session."""
        session: str | None = await tx.value("SELECT session FROM log WHERE id = $1 AND hidden = 0", number)
        if session:
            sql = "INSERT INTO erased_messages VALUES ($1, $2, $3, $4, 0) ON CONFLICT DO NOTHING"
            await tx.run(sql, server, member, number, session)
        return session
