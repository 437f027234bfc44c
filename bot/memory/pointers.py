"""What a question points at, whatever its words: a pasted link, a channel that it names, or the talk just above it."""

import re
from collections.abc import Mapping
from itertools import islice, pairwise, takewhile, zip_longest

from bot.domain.audience import Filter, Reach
from bot.domain.conversations import GAP
from bot.domain.links import message_links
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.memory.pages import linked_pages, pieces_for
from bot.memory.reach import within
from storage.store import Store

_LINKS, _CHANNELS = 5, 3  # One question may point at so many.
_BEFORE, _AFTER, _IN_THREAD = 2, 4, 20  # So many messages come with a linked one.
_ABOVE = 12
_PIECES = 4  # So many pieces of linked pages come before all else.
_GOES_ON = re.compile(r"[a-z0-9_]|-\w")  # Korean and Chinese words follow a name without a space.
_DECORATION = re.compile(r"^\W+")
_BEGUN = re.compile(r"[\w-]")
_UNSTORED_ROOT = 60  # A question within so many seconds of a thread's start is taken to have begun it.
_READ = 4000  # Channels are looked for in so many characters of a question.


async def linked(store: Store, reach: Reach, here: Place, text: str) -> tuple[list[Message], list[Message]]:
    """Returns the messages that are linked to, and those around them, nearest first. A page gives its pieces."""
    targets, around = [], []
    history = store.history
    for link in islice(message_links(text, here), _LINKS):
        held = [one for session in link.sessions if (one := await history.find(session, link.message_id))]
        places = list((await history.places(link.sessions)).values())
        for message in (await allowed(store, reach, [one.id for one in held]))[:1]:
            targets.append(message)
            around += await history.beside(message.session, (message.position, message.id), _AFTER)
            around += await history.beside(message.session, (message.position, message.id), -_BEFORE)
        for place in places if held or not link.message_id else ():
            around += (await history.openings([place])).values() if place.parent else ()
            if place.parent or not link.message_id:  # A thread's end holds its outcome.
                around += await history.beside(place.session, (float("inf"), 0), -_IN_THREAD)
    pages = [await pieces_for(store, reach, page, text) for page in await linked_pages(store, reach, text)]
    pieces = [one for level in zip_longest(*pages) for one in level if one]
    return [*targets, *pieces[:_PIECES]], [*await allowed(store, reach, around), *pieces[_PIECES:]]


async def linked_sessions(store: Store, reach: Reach, here: Place, text: str) -> list[str]:
    """Returns the sessions in reach that are linked to as a whole."""
    sessions = [
        one for link in islice(message_links(text, here), _LINKS) if not link.message_id for one in link.sessions
    ]
    return [session for session, place in (await store.history.places(sessions)).items() if within(reach, place)]


def pools_named(reach: Reach, here: Place, name: str) -> set[str]:
    """A channel out of reach looks like none. In a private thread, its channel's name includes the thread."""
    found = {session for session, known in reach.names.items() if known and name.casefold() in spellings(known)}
    if not found and name.casefold() == "here":
        found = {here.channel, here.pool} & {*reach.pools}
    return found | {here.pool} if here.channel in found else found


def named_channels(text: str, names: Mapping[str, str]) -> list[str]:
    """Finds the channels that a text names as in "#news" or "the news channel"."""
    text = text[:_READ].casefold()
    if "#" not in text and "channel" not in text:
        return []
    return [session for session, name in names.items() if any(_names(text, one) for one in spellings(name))][:_CHANNELS]


def spellings(name: str) -> set[str]:
    """A channel's name may begin with an emoji, which nobody types."""
    return {name.casefold(), _DECORATION.sub("", name.casefold())}


def _names(text: str, name: str) -> bool:
    marked = text.split(f"#{name}")[1:] if name else []
    worded = text.split(f"{name} channel")[:-1] if name else []
    return any(not _GOES_ON.match(after) for after in marked) or any(not _BEGUN.match(before[-1:]) for before in worded)


async def newest(store: Store, reach: Reach, only: Filter, limit: int) -> list[Message]:
    return await allowed(store, reach, await store.history.newest_in(reach, only, limit))


async def just_above(store: Store, reach: Reach, here: Place, question: Message) -> list[Message]:
    """Where a mention is answered in a thread of its own, the talk that led up to it stays in the channel."""
    if not (here.parent and here.kind.thread_in_channel_id) or here.is_dm:
        return []
    root = await store.history.find(here.session, here.root_id)
    if not (root or question.id) and question.time - float(here.root_id) < _UNSTORED_ROOT:  # Its author has opted out.
        root = question._replace(position=float(here.root_id))
    if not root or root.origin != "addressed":
        return []
    before = await allowed(store, reach, await store.history.beside(here.channel, (root.position, root.id), -_ABOVE))
    steps = takewhile(lambda pair: pair[0].position - pair[1].position <= GAP, pairwise([root, *before]))
    return [earlier for _, earlier in steps]


async def allowed(store: Store, reach: Reach, ids: list[int]) -> list[Message]:
    """Returns the messages that are in reach, in the order given."""
    found = {message.id: message for message in await store.search.in_reach(ids, reach)} if ids else {}
    return [found[number] for number in dict.fromkeys(ids) if number in found]
