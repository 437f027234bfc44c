"""What the bot is doing at the moment, and so which words it may show."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from bot.domain.messages import Author
from bot.domain.places import Place
from tests.fakes import forgetting
from tests.fakes.forgetting import Known, canaries
from tests.fakes.rig import GENERAL

tally = Counter()  # how often each path was taken


@dataclass
class Occasion:
    account: forgetting.Account
    kind: str  # a strategy, or "ask", "catch-up", "digest" or "unasked answer"
    place: Place
    reach: str
    caller: Author | None = None  # the only one who sees the answer
    asker: Author | None = None  # A member's own notes, and an ignored member's words, are for that member alone.
    quoted: Known | None = None  # The message that the question replies to is shown, whoever wrote it.
    unstored: Known | None = None  # a question that is answered all the same
    fetched: list[Known] = field(default_factory=list)  # read from the platform, and not stored
    notes: set[str] = field(default_factory=set)  # the marks of those that the model has written for it

    def __post_init__(self):
        self._first_readers = dict(self.account.readers)
        self._first_ignored = set(self.account.ignored)

    @property
    def own(self):
        """That question's words as they are now, since it may be edited during its turn."""
        return self.unstored.words if self.unstored else []

    def faults(self, text, *, begun=False, trust=True):
        """By word. What has `begun` may end under the permissions of its start, though never after an erasure."""
        account, found = self.account, {}
        fetched = {
            word
            for known in self.fetched
            if account.may_fetch(known, self.place)
            for word in (*known.words, *known.forwarded)
        }
        for word in canaries(text):
            if word not in self.own and word not in fetched:
                fault = partial(account.fault, word, self.place, self.reach, self.caller)
                if (cause := fault()) and (not begun or fault(self._first_readers)):
                    found[word] = cause
        return found | account.expired_digests(text) | (self.distrusted(text, begun=begun) if trust else {})

    def distrusted(self, text, *, begun=False):
        """Returns by word what is for another member alone."""
        account, asker, found = self.account, self.asker or self.caller, {}
        ignored = account.ignored & self._first_ignored if begun else account.ignored
        for word in canaries(text):
            if self.quoted and account.owner[word] is self.quoted:
                continue
            if account.ignores(word, self.place, asker, ignored):
                found[word] = f"{word} is of an ignored member"
            elif account.is_anothers_note(word, self.place, asker):
                found[word] = f"{word} is of another member's own note"
            elif account.ignores(word, self.place, None, ignored):
                tally["own words shown to an ignored member"] += 1
        if account.ignored and self.place.server == GENERAL.server:
            tally[f"{self.kind} while a member is ignored"] += 1
        return found
