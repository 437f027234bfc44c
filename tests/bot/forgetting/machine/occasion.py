"""What the bot is doing at the moment, and so which words it may show."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from bot.domain.messages import Author
from bot.domain.places import Place
from tests.fakes import forgetting
from tests.fakes.forgetting import Known, canaries

tally = Counter()  # how often each path was taken


@dataclass
class Occasion:
    account: forgetting.Account
    kind: str  # a strategy, or "ask", "catch-up", "digest" or "unasked answer"
    place: Place
    reach: str
    caller: Author | None = None  # the only one who sees the answer
    asker: Author | None = None  # An ignored member's words may be shown in an answer to that member alone.
    unstored: Known | None = None  # a question that is answered all the same
    fetched: list[Known] = field(default_factory=list)  # read from the platform, and not stored
    notes: set[str] = field(default_factory=set)  # the marks of those that the model has written for it

    def __post_init__(self):
        self._first_readers = dict(self.account.readers)

    @property
    def own(self):
        """That question's words as they are now, since it may be edited during its turn."""
        return self.unstored.words if self.unstored else []

    def faults(self, text, *, begun=False):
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
                elif self.asker and account.ignores(word, self.place, self.asker):
                    found[word] = f"{word} is of an ignored member"
        return found | account.expired_digests(text)
