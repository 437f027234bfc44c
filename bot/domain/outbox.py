"""A post that the bot owes, and that answers no question."""

from hashlib import sha256
from typing import Literal, NamedTuple

from bot.domain.commands import Post
from bot.domain.places import Place

State = Literal["waiting", "sent", "dropped", "failed"]
Outgoing = tuple[Place, Post]
# These kinds of post call a person, tell staff about a reply, and offer a member to call a person.
CALL, NOTE, OFFER = "help", "note", "offer"
GREETING = "greeting"  # Its subject is the channel that it goes to.


class Owed(NamedTuple):
    """Holds a row of the outbox. Its first four fields name it."""

    server: str
    kind: str
    session: str
    subject: str
    created: float
    member: str = ""
    state: State = "waiting"
    target: str = ""  # Once this is set, the post may have been sent there.
    parent: str = ""
    post: str = ""
    version: int = 0
    failures: int = 0

    @property
    def key(self) -> str:
        """The session is left out, since a channel's id can change."""
        return sha256(repr((self.server, self.kind, self.subject, float(self.created))).encode()).hexdigest()[:24]

    @property
    def sent_to(self) -> Place:
        return Place(self.target, self.parent or None)
