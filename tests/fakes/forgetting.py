"""A second, much simpler account of what the bot may remember and where, to hold the real core against.

Every message has words of its own (canaries), and the model repeats those that it is shown. So a word that outlives
its message, or travels where its message may not, turns up in some prompt.
"""

import json
import re
import zlib
from dataclasses import dataclass, field, replace
from unittest.mock import AsyncMock, Mock, patch

import numpy as np

from adapters.tokens.estimate import estimate
from bot.documents.sources import add_file
from bot.domain.audience import OPEN, Audience
from bot.domain.documents import Document, Section
from bot.domain.messages import Attachment, Said
from bot.domain.model_calls import Completion, ToolCall
from bot.domain.places import Place
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM

CANARY = re.compile(r"zq\d+x")
DAY = 86_400
MEMBERS = (MINA, JOON, ADA)
STAFF, DM, ELSEWHERE = Place("discord:1:13"), Place("discord:dm:30"), Place("discord:2:20")
PRIVATE_THREAD = Place("discord:1:14", GENERAL.session, private=True)
CHANNELS = (GENERAL, RANDOM, STAFF)
NAMES = {GENERAL: "general", RANDOM: "random", STAFF: "staff", ELSEWHERE: "elsewhere"}


def canaries(text):
    return list(dict.fromkeys(CANARY.findall(text)))


def sentence(words):
    return f"I like {' and '.join(words)}. What do I like?"


async def attach_page(rig, owner, name, word):
    """Adds or replaces a source of one page, for a server or a pool. Returns its number and its piece's text."""
    page = Document("Likes", [Section((), "", f"You like {word}.")])
    file = Attachment(name, "text/markdown", len(word), AsyncMock(return_value=word.encode()))
    with patch.object(rig.core, "_readers", Mock(convert=AsyncMock(return_value=page))):  # Real ones start a process.
        source = await add_file(rig.core, owner.session, file, ADA.id)
    return source.number, f"Likes\nYou like {word}."


def derived(request):
    """A summary that keeps the canaries, or a fact for each."""
    material = request.messages[-1].content
    if request.json_schema is None:
        return "Liked: " + " ".join(canaries(material)[-12:])
    lines = re.findall(r"^\[(\d+)\] (.*)", material, re.MULTILINE)
    found = [(int(number), word) for number, line in lines for word in canaries(line)]
    return json.dumps({"facts": [{"message": n, "subject": "I", "relation": "likes", "object": w} for n, w in found]})


def memory_tokens(request):
    """Counted from what the model got: all but the persona, the new message and the one that it replies to."""
    texts = [re.sub(r"(?ms)^\[(In reply to\]|Now: ).*", "", message.content) for message in request.messages[1:]]
    return sum(estimate(text.strip()) for text in texts)


def random_calls(dice, channels, links):
    """Tool calls that go for any channel and any message, whether or not they may be read."""

    def call():
        where = dice.choice([{}, {"channel": dice.choice([*channels, "here"])}])
        name, arguments = dice.choice(
            [
                ("search", {"query": "like", **where}),
                ("search", {"query": "like", "author": dice.choice(["Ada", "Mina", "me"]), "since": "2020-01-01"}),
                ("read", {"channel": dice.choice([*channels, "here"])}),
                ("read", {"source": dice.randint(1, 4)}),
                ("read", {"source": dice.choice([link := dice.choice(links or [""]), link.rpartition("/")[0]])}),
                ("catch_up", where),
            ]
        )
        return ToolCall("call", name, json.dumps(arguments))

    return Completion("", calls=tuple(call() for _ in range(dice.choice([1, 1, 3]))))


class HashEmbedder:
    name, problem = "local:hash", None

    async def load(self):
        return True

    async def embed(self, texts, *, query=False):
        vectors = np.full((len(texts), 16), 0.01, np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()):
                vectors[row, zlib.crc32(word.encode()) % 16] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    async def close(self):
        pass


@dataclass(eq=False)
class Known:
    """A message or a note."""

    said: Said  # as the platform has it now
    first: Said  # as its first event had it
    place: Place
    words: list[str]
    addressed: bool = False
    delayed: bool = False  # its event has yet to arrive
    note: bool = False
    deleted: bool = False
    text_lost: bool = False  # It was edited, and a restore could not find the new text, or was not to store it.
    was_stored: bool = False  # when it was said; otherwise its own prompt alone may show it
    expired: bool = False  # so its rows may wait for the next sweep
    copies: set[Place] = field(default_factory=set)  # the root of a thread is stored twice
    barred: set[Place] = field(default_factory=set)
    forwarded: list[str] = field(default_factory=list)  # These words are another member's.


@dataclass(eq=False)
class Official(Known):
    """An official answer, or a page of documentation. Its place is its owner."""

    number: int = 0
    subject: str = ""  # This is its question, the id of the reply that it corrects, or a page's file name.
    original: Known | None = None  # A correction has the message that was asked,
    question: Known | None = None  # and its own copy of that.


@dataclass(eq=False)
class Reply:
    id: str
    place: Place
    request: Known | None  # a digest has none
    words: list[str]
    must_stay: bool = True


@dataclass
class Digest:
    place: Place
    time: float
    expired: bool = False


class Account:
    def __init__(self):
        self.places = [GENERAL, RANDOM, STAFF, PRIVATE_THREAD, DM, ELSEWHERE]
        self.known, self.replies, self.joined = [], [], set()
        self.answers, self.ignored, self.staff = [], set(), set()  # Only GENERAL's server names staff or ignores.
        self.owner = {}  # by canary
        self.repeated_in = {}  # by canary: where a reply has shown it to all who read there
        self.readers = dict.fromkeys(place.session for place in NAMES)  # None: everybody
        self.digests = {}  # by a mark that only its own text holds
        self.unheard = set()  # These were changed while the bot was off, and the sweep has yet to run.
        self.lingering = set()  # Until then, the replies that repeat these words of theirs may still be shown.
        self.settings, self.now = {}, 0
        self.opted_out, self.silent_until, self.wipes = set(), {}, {}

    def setting(self, place, name):
        default = {"strategy": "hybrid", "reach": "channel", "listen": "addressed", "notes": "staff"}.get(name)
        if name == "tokens":
            default = "4000" if self.setting(place, "strategy") == "hybrid" else "2000"
        return self.settings.get((place.channel, name, "channel"), self.settings.get((place.server, name), default))

    def audiences(self):
        def audience(readers):
            return OPEN if readers is None else Audience(members=dict.fromkeys(readers, frozenset()))

        return {place.session: replace(audience(self.readers[place.session]), name=NAMES[place]) for place in NAMES}

    # What is held

    def add(self, known):
        self.known.append(known)
        self.owner |= dict.fromkeys(known.words, known)
        return known

    def new_digest(self, place, now):
        self.digests[mark := f"dg{len(self.digests)}y"] = Digest(place, now)
        return mark

    def store(self, known, place):
        if place not in known.copies and not known.barred:
            (known.barred if self.is_withheld(known) else known.copies).add(place)

    def silence(self, server, member, now):
        self.silent_until[server, member.id] = now
        for known in self.known:
            if known.forwarded and (known.place.server, known.said.forwards[0].author) == (server, member):
                self.excuse(known, known.forwarded)
                known.forwarded = []

    def is_withheld(self, known):
        member = (known.place.server, known.said.author.id)
        return member in self.opted_out or known.said.time <= self.silent_until.get(member, 0)

    def may_fetch(self, known, thread):
        """Whether a catch-up may read it from the platform."""
        return not (known.barred or self.is_withheld(known) or self.wiped_since(known, thread))

    def wiped_since(self, known, place):
        scopes = (("server", place.server), ("channel", place.channel), ("here", place.session))
        return any(known.said.time <= self.wipes.get(scope, 0) for scope in scopes)

    def take_back(self, known):
        """A correction's copy of a question goes when its original does."""
        for answer in self.answers:
            if answer.question and known in (answer.original, answer):
                self.erase(answer.question)

    def erase(self, known, places=None):
        if isinstance(known, Official):
            self.take_back(known)
        gone = known.copies & set(places) if places else set(known.copies)
        known.copies -= gone
        known.barred |= gone
        if gone:
            self.excuse(known, [*known.words, *known.forwarded])

    def excuse(self, request, words):
        """A direct reply may go, and so may one that repeats these words. No other may."""
        for reply in self.replies:
            reply.must_stay &= (not request or reply.request is not request) and not set(words) & set(reply.words)

    def erase_thoroughly(self, server, chosen):
        for known in (*self.known, *self.answers, *(one.question for one in self.answers if one.question)):
            if known.place.server == server and (places := chosen(known)):
                self.erase(known, places)
        for reply in self.replies:
            reply.must_stay &= reply.place.server != server

    def _is_past_retention(self, time, place):
        return time < self.now - DAY and self.setting(place, "retention") == "1d"

    def is_too_old(self, known):
        return self._is_past_retention(known.said.time, known.place)

    def expire(self, now):
        self.now = now
        for known in self.known:
            if known.copies and self.is_too_old(known):
                self.erase(known)
                known.expired = True
                self.take_back(known)
        for digest in self.digests.values():
            if not digest.expired and self._is_past_retention(digest.time, digest.place):
                digest.expired = True
                for reply in self.replies:
                    if reply.request is None and reply.place == digest.place:
                        reply.must_stay = False
                        self.excuse(None, reply.words)

    def expired_digests(self, text):
        marks = re.findall(r"dg\d+y", text)
        return {mark: f"the digest {mark} was to be erased with age" for mark in marks if self.digests[mark].expired}

    def is_held(self, word):
        known = self.owner.get(word)
        return bool(known and known.copies and word in (*known.words, *known.forwarded)) or bool(self.owners(word))

    def owners(self, word):
        """Returns the places that own an official answer with this word, or with a question that has it."""
        rows = ((one, row) for one in self.answers for row in (one, one.question) if row)
        return {one.place for one, row in rows if row.copies and word in row.words}

    def holders(self, word):
        return self.owner[word].copies | self.repeated_in.get(word, set())

    # Who may hear it

    def may_feed(self, source, target, reach, caller=None, readers=None):
        """With a `caller`, nobody else sees the answer."""
        if source == target:
            return True
        if source.server != target.server or source.private or reach == "session":
            return False
        if source.channel == target.channel:
            return True
        readers = readers or self.readers
        theirs, ours = readers[source.channel], {caller.id} if caller else readers[target.channel]
        return reach == "server" and (theirs is None or (ours is not None and ours <= theirs))

    def is_staff(self, member, place):
        return member == ADA or (place.server == GENERAL.server and member in self.staff)

    def ignores(self, word, place, asker, ignored):
        """A forward is the words both of its sender and of their author."""
        known = self.owner[word]
        authors = {known.said.author, *(one.author for one in known.said.forwards if word in known.forwarded)}
        return place.server == GENERAL.server and not authors.isdisjoint(ignored - {asker})

    def is_anothers_note(self, word, place, asker):
        """A reply that has repeated a member's note is for all who read it."""
        known = self.owner[word]
        personal = known.note and self.setting(place, "notes") == "staff" and word not in self.repeated_in
        return personal and known.said.author != asker and not self.is_staff(known.said.author, place)

    def fault(self, word, place, reach, caller=None, readers=None):
        """Why a word may not be shown in a place, if it may not."""
        if word in self.lingering:
            return None
        if not self.is_held(word):
            return f"{word} was erased, or was never to be stored"
        for owner in self.owners(word):
            if owner.session == place.server or self.may_feed(owner, place, "server", caller, readers):
                return None
        known = self.owner[word]
        pinned = known.note and known.place.session in (place.session, place.channel)
        root = place.session == f"{place.server}:{known.said.id}"
        if not (
            pinned or root or any(self.may_feed(home, place, reach, caller, readers) for home in self.holders(word))
        ):
            return f"{word} from {known.place.session} is forbidden in {place.session}"
        return None
