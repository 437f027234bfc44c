"""A second, much simpler account of what the bot may remember and where, to hold the real core against.

Every message has words of its own (canaries), and the model repeats those that it is shown. So a word that outlives
its message, or travels where its message may not, turns up in some prompt.
"""

import json
import re
import zlib
from dataclasses import dataclass, field

import numpy as np

from adapters.tokens.estimate import estimate
from bot.domain.audience import OPEN, Audience
from bot.domain.messages import Said
from bot.domain.places import Place
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM

CANARY = re.compile(r"zq\d+x")
DAY = 86_400
MEMBERS = (MINA, JOON, ADA)
STAFF, DM, ELSEWHERE = Place("discord:1:13"), Place("discord:dm:30"), Place("discord:2:20")
PRIVATE_THREAD = Place("discord:1:14", GENERAL.session, private=True)
CHANNELS = (GENERAL, RANDOM, STAFF)


def canaries(text):
    return list(dict.fromkeys(CANARY.findall(text)))


def sentence(words):
    return f"I like {' and '.join(words)}. What do I like?"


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
    texts = [re.sub(r"(?m)^\[(In reply to\]|Now: ).*", "", message.content) for message in request.messages[1:]]
    return sum(estimate(text.strip()) for text in texts)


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
    was_stored: bool = False  # when it was said; otherwise its own prompt alone may show it
    expired: bool = False  # so its rows may wait for the next sweep
    copies: set[Place] = field(default_factory=set)  # the root of a thread is stored twice
    barred: set[Place] = field(default_factory=set)


@dataclass(eq=False)
class Reply:
    id: str
    place: Place
    request: Known
    words: list[str]
    must_stay: bool = True


class Account:
    def __init__(self):
        self.places = [GENERAL, RANDOM, STAFF, PRIVATE_THREAD, DM, ELSEWHERE]
        self.known, self.replies, self.joined = [], [], set()
        self.owner = {}  # by canary
        self.repeated_in = {}  # by canary: where a reply has shown it to all who read there
        self.readers = dict.fromkeys(place.session for place in CHANNELS)  # None: everybody
        self.settings = {}
        self.opted_out, self.silent_until, self.wipes = set(), {}, {}

    def setting(self, place, name):
        default = {"strategy": "hybrid", "tokens": "2000", "reach": "channel", "listen": "addressed"}.get(name)
        return self.settings.get((place.channel, name, "channel"), self.settings.get((place.server, name), default))

    def audiences(self):
        return {
            channel: OPEN if readers is None else Audience(members=dict.fromkeys(readers, frozenset()))
            for channel, readers in self.readers.items()
        }

    # What is held

    def add(self, known):
        self.known.append(known)
        self.owner |= dict.fromkeys(known.words, known)
        return known

    def store(self, known, place):
        member = (place.server, known.said.author.id)
        if place in known.copies or known.barred:
            return
        if member in self.opted_out or known.said.time <= self.silent_until.get(member, 0):
            known.barred.add(place)
        else:
            known.copies.add(place)

    def wiped_since(self, known, place):
        scopes = (("server", place.server), ("channel", place.channel), ("here", place.session))
        return any(known.said.time <= self.wipes.get(scope, 0) for scope in scopes)

    def erase(self, known, places=None):
        gone = known.copies & set(places) if places else set(known.copies)
        known.copies -= gone
        known.barred |= gone
        if gone:
            self.excuse(known, known.words)

    def excuse(self, request, words):
        """A direct reply may go, and so may one that repeats these words. No other may."""
        for reply in self.replies:
            reply.must_stay &= reply.request is not request and not set(words) & set(reply.words)

    def erase_thoroughly(self, server, chosen):
        for known in self.known:
            if known.place.server == server and (places := chosen(known)):
                self.erase(known, places)
        for reply in self.replies:
            reply.must_stay &= reply.place.server != server

    def expire(self, now):
        for known in self.known:
            if known.copies and known.said.time < now - DAY and self.setting(known.place, "retention") == "1d":
                self.erase(known)
                known.expired = True

    def is_held(self, word):
        return bool(self.owner[word].copies) and word in self.owner[word].words

    def holders(self, word):
        return self.owner[word].copies | self.repeated_in.get(word, set())

    # Who may hear it

    def may_feed(self, source, target, reach):
        if source == target:
            return True
        if source.server != target.server or source.private or reach == "session":
            return False
        if source.channel == target.channel:
            return True
        theirs, ours = self.readers[source.channel], self.readers[target.channel]
        return reach == "server" and (theirs is None or (ours is not None and ours <= theirs))

    def fault(self, word, place, reach):
        """Why a word may not be shown in a place, if it may not."""
        known = self.owner[word]
        if not self.is_held(word):
            return f"{word} was erased, or was never to be stored"
        pinned = known.note and known.place.session in (place.session, place.channel)
        root = place.session == f"{place.server}:{known.said.id}"
        if not (pinned or root or any(self.may_feed(home, place, reach) for home in self.holders(word))):
            return f"{word} from {known.place.session} is forbidden in {place.session}"
        return None
