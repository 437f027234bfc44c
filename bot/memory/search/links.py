"""Who answers what: by reply links, by threads, and by who is addressed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bot.memory.search.link_keys import NAMED, OWN, REPLY, Keys, among
from bot.memory.search.vectors import Rows

ANSWER_SECONDS = 1800  # A name addresses a member who spoke within this time.
_GOES_ON_SECONDS = 120  # For this long, a member still speaks to the one whom they addressed.
LINK_SECONDS = ANSWER_SECONDS + _GOES_ON_SECONDS  # Only a reply link depends on what was said longer ago.
_EPISODE_SECONDS = 900
_PARENTS = 4
PARENT, STATED, EARLIER = range(3)  # `resolve` gives these of each message, as in `Links`, with -1 for none.


@dataclass(frozen=True, slots=True)
class Links:
    parent: Rows  # It is the message replied to, or the newest of the member who is addressed, or else `root`.
    root: Rows  # The thread, or the chain of replies, began with this message.
    stated: NDArray[np.bool_]  # True if the message itself points to its parent.
    certain: NDArray[np.bool_]  # True if it points there by a reply link or by its thread.
    earlier: Rows  # This is the author's message before it, if that is recent.
    opener: Rows  # This message begins its episode: a run of one member's messages with no long pause.

    def parents(self) -> Rows:
        """Returns rows for the parent, for what its author said just before it, and for the root."""
        chain, earlier = [self.parent], np.append(self.earlier, -1)
        for _ in range(_PARENTS - 1):
            chain.append(earlier.take(chain[-1]))
        return np.array([*chain, self.root])


def among_candidates(stored: Rows, times: NDArray[np.float64], own: Keys, roots: Keys) -> Links:
    """Adds threads to what `resolve` gave. They are left until now, as a root may be held twice or be out of reach."""
    rows, parent, earlier = np.arange(len(times)), stored[PARENT], stored[EARLIER]
    opener = _follow(np.where(_within(earlier, times, _EPISODE_SECONDS) >= 0, earlier, rows))
    root, replies = np.full(len(rows), -1), (parent >= 0) & (own[REPLY] != 0)
    if len(inside := ((roots != 0) & (own[OWN] != roots)).nonzero()[0]):
        pairs = np.sort((own[OWN].astype(np.int64) << 32) + rows)
        found = pairs.take(pairs.searchsorted(roots[inside].astype(np.int64) << 32), mode="clip")
        root[inside] = np.where(found >> 32 == roots[inside], found & 0xFFFFFFFF, -1)
    to_root = (parent < 0) & (root >= 0)
    if replies.any():
        root = np.where((root < 0) & replies, _follow(np.where(replies, parent, rows)), root)
    stated = (stored[STATED] >= 0) | to_root
    return Links(np.where(to_root, root, parent), root, stated, replies | to_root, earlier, opener)


def resolve(sessions: Rows, times: NDArray[np.float64], authors: Rows, own: Keys, names: Keys) -> Rows:
    """Messages come in log order. `own` is `message_keys` transposed, and `names` is `speaker_keys` transposed."""
    rows = np.arange(len(times))
    speakers = _Latest(((sessions << 24) + authors)[None], sessions)
    earlier = _within(speakers.before(speakers.keys[0]), times, ANSWER_SECONDS)
    parent = _Latest(own[OWN, None], sessions).before(own[REPLY]) if own[REPLY].any() else np.full(len(rows), -1)
    if (addresses := among(own[NAMED].ravel(), names.ravel()).reshape(-1, len(rows)) & (own[REPLY] == 0)).any():
        by_name = _Latest(names, sessions)
        for named, likely in zip(own[NAMED], addresses, strict=True):
            found = _within(by_name.before(named, likely), times, ANSWER_SECONDS)
            parent = np.where((parent < 0) & (authors[found] != authors), found, parent)
    if not (stated := parent >= 0).any():
        return np.array([parent, parent, earlier])
    last_stated = _follow(np.where(stated | (earlier < 0), rows, earlier))
    goes_on = ~stated & stated[last_stated] & (times - times[last_stated] <= _GOES_ON_SECONDS) & (own[REPLY] == 0)
    addressee = parent[last_stated]
    newest = _within(speakers.before(speakers.keys[0][addressee], goes_on), times, ANSWER_SECONDS)
    return np.array([np.where(goes_on, np.where(newest >= 0, newest, addressee), parent), parent, earlier])


class _Latest:
    """Finds, for each message, the latest one before it in its session that has a key."""

    def __init__(self, keys: NDArray[np.integer], sessions: NDArray[np.int64]) -> None:
        if keys.dtype == np.int64:  # Keys are renumbered to leave room for the row.
            keys = np.sort(keys, axis=None).searchsorted(keys) + 1
        self.keys, self._sessions = keys, sessions
        self._sorted = np.sort((keys.astype(np.int64) << 32) + np.arange(len(sessions)), axis=None)

    def before(self, keys: NDArray[np.integer], likely: NDArray[np.bool_] | None = None) -> Rows:
        """Only the messages that are `likely` to have one are looked up."""
        result, asked = np.full(len(keys), -1), np.flatnonzero(keys != 0 if likely is None else likely)
        at = self._sorted.searchsorted((keys[asked].astype(np.int64) << 32) + asked) - 1
        found = self._sorted.take(at)
        rows = found & 0xFFFFFFFF
        same = (at >= 0) & (found >> 32 == keys[asked]) & (self._sessions.take(rows) == self._sessions.take(asked))
        result[asked[same]] = rows[same]
        return result


def _within(rows: Rows, times: NDArray[np.float64], seconds: float) -> Rows:
    return np.where(times - times[rows] <= seconds, rows, -1)


def _follow(steps: Rows) -> Rows:
    """Follows each row's steps to their end."""
    while (further := steps.take(steps)).tobytes() != steps.tobytes():
        steps = further
    return steps
