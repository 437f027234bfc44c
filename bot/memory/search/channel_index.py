"""What ranking knows of the messages of one pool or of many: numbers and speakers' names, but no text."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from bot.domain.audience import Filter
from bot.domain.places import KNOWLEDGE
from bot.memory.search import link_keys
from bot.memory.search.authors import Authors
from bot.memory.search.columns import AUTHOR, SESSION, Batch, Columns
from bot.memory.search.link_keys import OWN, REPLY, Keys, KeyTable
from bot.memory.search.links import LINK_SECONDS, resolve
from bot.memory.search.vectors import Ids, Vectors

# A message's offset is its number in the order of the log: session by session, each by position.
Offsets = NDArray[np.intp]
Numbers = NDArray[np.int32]
Flags = NDArray[np.bool_]
_SORTED_ANEW = 32  # All is sorted anew if the new messages are more than one in so many.
_LINKED_AT_ONCE = 50_000  # Linking a long history in one piece would take much memory.


@dataclass(frozen=True, slots=True)
class ChannelIndex:
    """An index never changes, so a ranking on another thread keeps what it began with."""

    columns: Columns = field(default_factory=Columns)
    slots: Numbers = field(default_factory=lambda: np.zeros(0, np.int32))  # This maps an offset to its row.
    offsets: Numbers = field(default_factory=lambda: np.zeros(0, np.int32))  # This maps a row to its offset.
    by_key: KeyTable = field(default_factory=KeyTable)
    authors: Authors = field(default_factory=Authors)
    vectors: Vectors = field(default_factory=Vectors)

    sessions: dict[str, int] = field(default_factory=dict)
    # Sessions start here, and the last entry is the end.
    starts: Offsets = field(default_factory=lambda: np.zeros(1, np.intp))
    roots: Keys = field(default_factory=lambda: np.zeros(0, np.int32))  # Each thread has its first message's key.
    homes: Numbers = field(default_factory=lambda: np.zeros(0, np.int32))  # Each session has its pool's number.
    pools: dict[str, int] = field(default_factory=dict)

    shown: Flags | None = None  # True at each offset in reach. It is None if all are.
    hidden: int = 0  # So many messages are out of reach.

    @property
    def ids(self) -> Ids:
        return self.columns.ids

    @property
    def is_knowledge(self) -> bool:
        return KNOWLEDGE in next(iter(self.pools), "")

    @property
    def count(self) -> int:
        return len(self.ids) - self.hidden

    @property
    def size(self) -> int:
        return 92 * len(self.ids) + 150 * len(self.sessions) + 700 * len(self.authors.ids) + self.vectors.size + 4000

    def with_pools(self, pools: Iterable[str]) -> "ChannelIndex":
        numbers, new = _numbered(self.pools, pools)
        return replace(self, pools=numbers) if new else self

    def joining(self, batches: Sequence[Batch]) -> "ChannelIndex":
        index = self.with_pools(batch.pool for batch in batches)
        pool_of = {session: batch.pool for batch in batches for session in batch.sessions}
        sessions, new = _numbered(self.sessions, pool_of)
        authors, parts = self.authors.including(author for batch in batches for author in batch.authors), []
        for batch in batches:
            details = batch.columns.details.copy()
            details[:, SESSION] = np.array([sessions[name] for name in batch.sessions])[details[:, SESSION]]
            details[:, AUTHOR] = np.array([authors.numbers[one] for one in batch.authors])[details[:, AUTHOR]]
            parts.append(replace(batch.columns, details=details))
        added = parts[0].followed_by(parts[1:]) if parts[1:] else parts[0]
        added = added.taking(added.ids.argsort(kind="stable"))
        lengths = np.bincount(added.details[:, SESSION], minlength=len(sessions))
        lengths[: len(self.sessions)] += self.starts[1:] - self.starts[:-1]
        # Known sessions are set too: a thread changes its pool when it turns private or its channel becomes known.
        homes, roots = (np.append(held, np.zeros(len(new), np.int32)) for held in (self.homes, self.roots))
        numbers = [sessions[name] for name in pool_of]
        homes[numbers] = [index.pools[pool] for pool in pool_of.values()]
        roots[numbers] = link_keys.root_keys((pool, name) for name, pool in pool_of.items())
        return replace(
            index._placing(added),
            authors=authors.counting(added.details[:, AUTHOR], 1),
            sessions=sessions,
            starts=np.append(0, lengths.cumsum()),
            roots=roots,
            homes=homes,
        )._linking(added, shared=len(self.ids))

    def _linking(self, changed: Columns, shared: int) -> "ChannelIndex":
        """Works out the links that these new or erased messages bear on. Older indexes read the first `shared` rows."""
        columns, stale = self.columns, self._affected_by(changed)
        for part in (stale[start : start + _LINKED_AT_ONCE] for start in range(0, len(stale), _LINKED_AT_ONCE)):
            firsts = part[np.append(True, part[1:] - part[:-1] > 1)]
            since = map(self._after, self.details_at(firsts)[:, SESSION], self.times_at(firsts) - LINK_SECONDS - 1)
            context = np.concatenate([part, *map(np.arange, since, firsts)])
            context = ascending([context, self.holding(OWN, self.links_at(context)[:, REPLY])])
            authors, sessions = self.details_at(context).T[[AUTHOR, SESSION]].astype(np.intp)
            own, names = self.links_at(context).T, self.authors.called[authors].T
            found = resolve(sessions, self.times_at(context), authors, own, names).T[context.searchsorted(part)]
            rows, found = self.slots[part], np.append(self.slots[context], -1)[found]
            if ((columns.pointers[rows] != found).any(axis=1) & (rows < shared)).any():
                columns, shared = replace(columns, pointers=columns.pointers.copy(), room=None), 0
            columns.pointers[rows] = found
        return replace(self, columns=columns)

    def _affected_by(self, changed: Columns) -> Offsets:
        """Finds the replies to these messages, and what was said soon after any of them."""
        if len(changed.ids) * _SORTED_ANEW >= len(self.ids):
            return np.arange(len(self.ids))
        replies, spans, end = self.holding(REPLY, changed.links[:, OWN]), [np.zeros(0, np.intp)], 0
        sessions = np.append(changed.details[:, SESSION], self.details_at(replies)[:, SESSION]).tolist()
        for session, time in sorted(zip(sessions, np.append(changed.times, self.times_at(replies)), strict=True)):
            start, end = max(self._after(session, time - 1), end), self._after(session, time + LINK_SECONDS)
            spans.append(np.arange(start, end))
        return np.concatenate(spans)

    def _placing(self, added: Columns) -> "ChannelIndex":
        held, columns = len(self.ids), self.columns.followed_by([added])
        follows = not held or added.ids[0] > self.ids[-1]
        if not follows:
            columns = columns.taking(np.argsort(columns.ids, kind="stable"))
        offsets = np.empty(len(columns.ids), np.int32)
        if follows and len(added.ids) * _SORTED_ANEW < held:
            order = np.lexsort((added.times, added.details[:, SESSION]))
            at = list(map(self._after, added.details[order, SESSION].tolist(), added.times[order].tolist()))
            slots, offsets[:held], moved = np.insert(self.slots, at, order + held), self.offsets, at[0]
        else:
            slots, moved = np.lexsort((columns.times, columns.details[:, SESSION])).astype(np.int32), 0
        offsets[slots[moved:]] = np.arange(moved, len(slots), dtype=np.int32)
        by_key = (self.by_key if follows else KeyTable()).updated(columns.links)
        return replace(self, columns=columns, slots=slots, offsets=offsets, by_key=by_key)

    def _after(self, session: int, position: float) -> int:
        if session >= len(self.sessions):
            return len(self.ids)
        start, end = self.starts[session : session + 2].tolist()
        return bisect_right(self.slots, position, start, end, key=self.columns.times.__getitem__)

    def without(self, ids: Ids) -> "ChannelIndex":
        gone = np.unique(self.find(ids))
        gone, kept = gone[gone >= 0], np.ones(len(self.ids), bool)
        kept[self.slots[gone]] = False
        columns = self.columns.taking(np.flatnonzero(kept))
        slots = (np.cumsum(kept, dtype=np.int32) - 1)[np.delete(self.slots, gone)]
        offsets = np.empty_like(slots)
        offsets[slots] = np.arange(len(slots), dtype=np.int32)
        return replace(
            self,
            columns=columns,
            slots=slots,
            offsets=offsets,
            by_key=KeyTable().updated(columns.links),
            authors=self.authors.counting(self.details_at(gone)[:, AUTHOR], -1),
            vectors=self.vectors.without(ids),
            starts=self.starts - np.searchsorted(gone, self.starts),
        )._linking(self.columns.taking(self.slots[gone]), shared=0)

    def within(self, pools: Collection[str]) -> "ChannelIndex":
        """Returns an index that finds, counts and compares the messages of these pools alone."""
        if (wanted := self.among_pools(pools)).all():
            return self
        shown = np.repeat(wanted[self.homes], self.starts[1:] - self.starts[:-1])
        hidden = len(shown) - int(np.count_nonzero(shown))
        return replace(self, shown=shown, hidden=hidden, vectors=replace(self.vectors, shown=wanted))

    def among_pools(self, pools: Collection[str]) -> Flags:
        wanted = np.zeros(len(self.pools), bool)
        wanted[[self.pools[pool] for pool in pools if pool in self.pools]] = True
        return wanted

    def reached(self) -> Flags:
        """Returns a new array that is True at each offset in reach."""
        return np.ones(len(self.ids), bool) if self.shown is None else self.shown.copy()

    def find(self, ids: Ids) -> Offsets:
        """Returns the offsets of these messages, with -1 for those that are not held or are out of reach."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        at = self.ids.searchsorted(ids)
        offsets = self.offsets.take(at, mode="clip").astype(np.intp)
        held = self.ids.take(at, mode="clip") == ids
        return np.where(held if self.shown is None else held & self.shown[offsets], offsets, -1)

    def ids_at(self, offsets: Offsets | Flags) -> Ids:
        return self.ids.take(self.slots[offsets])

    def times_at(self, offsets: Offsets) -> NDArray[np.float64]:
        return self.columns.times.take(self.slots.take(offsets))

    def details_at(self, offsets: Offsets) -> Numbers:
        return self.columns.details.take(self.slots.take(offsets), axis=0)

    def links_at(self, offsets: Offsets) -> Keys:
        return self.columns.links.take(self.slots.take(offsets), axis=0)

    def holding(self, column: int, keys: Keys) -> Offsets:
        return np.sort(self.offsets[self.by_key.rows(self.columns.links, column, keys)]).astype(np.intp)

    def span(self, session: str, until: float = np.inf) -> range:
        """Returns the offsets of a session's messages, up to and including a position."""
        if (number := self.sessions.get(session)) is None:
            return range(0)
        return range(self.starts[number], self._after(number, until))

    def written(self, authors: Flags) -> NDArray[np.int64]:
        """Counts, for each of these authors, the messages in reach that they wrote."""
        if self.shown is None or not authors.any():
            return self.authors.written * authors
        writers = self.columns.details[:, AUTHOR]
        rows = np.flatnonzero(authors.take(writers))
        return np.bincount(writers[rows[self.shown[self.offsets[rows]]]])

    def count_from(self, id: int) -> int:
        """Counts the messages in reach with this id or a higher one."""
        offsets = self.offsets[self.ids.searchsorted(id) :]
        return len(offsets) if self.shown is None else int(np.count_nonzero(self.shown.take(offsets)))

    def passing(self, only: Filter) -> Flags:
        passes = (self.columns.times >= only.since) & (self.columns.times < only.until)
        if only.author_ids is not None:
            passes &= self.authors.among(only.author_ids).take(self.columns.details[:, AUTHOR])
        return passes.take(self.slots) & self.reached()


def ascending(parts: Sequence[Offsets]) -> Offsets:
    """`np.unique` gives the same, but takes several times as long."""
    offsets = np.sort(np.concatenate(parts))
    return np.concatenate([offsets[:1], offsets[1:][offsets[1:] > offsets[:-1]]])


def _numbered(known: dict[str, int], names: Iterable[str]) -> tuple[dict[str, int], list[str]]:
    """Numbers the new names, and returns them too. The table is copied only if there are any."""
    new = [name for name in dict.fromkeys(names) if name not in known]
    return (known | {name: number for number, name in enumerate(new, len(known))} if new else known), new
