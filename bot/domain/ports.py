"""Declares what the core asks of platforms and models, and what a platform may tell the core."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from bot.domain.audience import Audience, Membership
from bot.domain.commands import Answer, Button, Call, Post, TypedCommand
from bot.domain.messages import Incoming, Reaction, ReactionKind, Said
from bot.domain.model_calls import Completion, Request
from bot.domain.places import Place
from bot.domain.turns import DIGEST

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

NEWLY_INVITED = 30 * 86_400  # People invite the bot up to so many seconds before they first run it.
_CLOCK_DIFFERENCE = 600  # Our clock and a platform's may differ by so many seconds.
_DIGEST_DELAY = 86_400  # No digest is posted later than this after it was due.


def digest_window(request_id: str) -> tuple[int, int] | None:
    """Returns the times, by the platform's clock, between which a digest's posts lie, or None for a message's id."""
    if not request_id.startswith(DIGEST):
        return None
    due = int(request_id.removeprefix(DIGEST))
    return due - _CLOCK_DIFFERENCE, due + _DIGEST_DELAY


class Sender(Protocol):
    """Writes Markdown to a platform, pinging nobody. Raises PlatformError, or CannotPostError if it never can.

    A `request_id` is the id of the message that is answered. A digest answers none: its `request_id` is `DIGEST` and
    the time when it was due, which other channels' digests may share, and its text begins with `DIGEST_MARK`.
    """

    edit_interval: float  # Two edits of one growing reply are at least so many seconds apart.
    edits_per_second: float  # All growing replies share this rate.

    def split(self, text: str) -> list[str]:
        """Returns parts that each fit one post or edit, with all that the sender escapes or adds."""

    async def post(self, place: Place, text: str, request_id: str, part: int) -> str:
        """Posts one part of a reply or a digest, counted from 0, and returns the post's id."""

    async def edit(self, place: Place, post_id: str, text: str) -> bool:
        """Replaces the text of a post that `post` or `find_posts` named. Returns False if somebody has deleted it."""

    async def delete(self, place: Place, post_id: str) -> None:
        """A post that is already gone is no error."""

    async def find_posts(self, place: Place, request_id: str) -> list[str]:
        """Returns the ids of the parts already posted, in order. The core asks after a crash or an unconfirmed send.

        The caller overwrites or deletes them. A digest's are looked for only within its `digest_window`.
        """

    async def typing(self, place: Place, request_id: str, active: bool) -> None:
        """Shows a sign of work on a message (renewed every few seconds), or takes it away. A digest has none."""


@dataclass(frozen=True, slots=True)
class HistoryPage:
    """Holds all the messages that a session now has from `since` on, oldest first."""

    messages: Sequence[Said]
    since: float  # This is 0 if the page begins with the session's first message.


class PlatformReader(Protocol):
    """Reads a platform as it is now. Raises PlatformError."""

    async def thread_start(self, place: Place, before_id: str, limit: int) -> list[Said]:
        """Returns a thread's root if it still exists, then the last `limit` replies before a message, oldest first."""

    async def latest(self, place: Place, limit: int) -> HistoryPage | None:
        """Returns a session's newest messages, the bot's own included, or None if the platform says it was deleted."""

    async def audiences(self, target: Place, channels: Collection[str]) -> Mapping[str, Audience]:
        """Tells who reads `target.channel` and those of `channels` that may feed it. Leaves out what it cannot tell."""

    def link(self, place: Place, message_id: str) -> str | None:
        """Returns None if the id is not one of the platform's."""


@dataclass(frozen=True, slots=True)
class Checked:
    """Holds what one read showed of some stored messages. Those that it did not reach are in neither set."""

    present: Collection[str] = ()  # A message that the platform withholds, as on Slack's free plan, counts as present.
    gone: Collection[str] = ()
    changed: Sequence[Said] = ()  # These present ones have been edited, have lost a file, or hold a title or a forward.
    blank: Collection[str] = ()  # The platform hides the text, title and files of these present ones from the bot.


@runtime_checkable
class MessageChecker(Protocol):
    """A PlatformReader adds this if it can tell whether messages of any age still stand."""

    @property
    def check_size(self) -> int:
        """One read can show so many messages of a session."""

    async def check(self, place: Place, ids: Sequence[str], *, urgent: bool, optional: bool = False) -> Checked | None:
        """Settles at least one of `ids`, or only tests access if there are none. Returns None for a deleted place.

        An `urgent` read goes out at once or raises RateLimitError. Others wait, and leave room for those.
        One that is also `optional` is refused sooner, so that later replies get the reads that they need most.
        """


@runtime_checkable
class CostlyAudiences(Protocol):
    """A PlatformReader adds this if asking for audiences uses up a rate limit."""

    def audiences_hold(self, since: float) -> bool:
        """Says whether to keep audiences that were read after this `time.monotonic()`, instead of asking again."""


@runtime_checkable
class HistoryRules(Protocol):
    """A PlatformReader adds this if its platform can let somebody see a channel, and yet not scroll back in it."""

    def hides_past(self, place: Place) -> bool:
        """Says whether anybody here may be unable to scroll back."""


@runtime_checkable
class SharedChannels(Protocol):
    """A PlatformReader adds this if people of another organisation can be in a channel."""

    async def only_members(self, place: Place) -> bool:
        """Says whether all who read here are known to belong to the server. It never raises."""


@runtime_checkable
class MemberReader(Protocol):
    """A PlatformReader adds this if it can tell members' rights and roles."""

    def known_members(self, server: str) -> Mapping[str, Membership]:
        """Returns, without asking the platform, the members lately seen who have any right or role."""

    async def members(self, server: str, ids: Collection[str], roles: Collection[str]) -> Mapping[str, Membership]:
        """Looks up what is not cached, and leaves out whom it cannot tell. Only these `roles` need to be reported.

        A change of rights or roles shows within five minutes. Somebody who has left has none.
        """


@runtime_checkable
class PostSender(Protocol):
    """A Sender adds this if its posts can have buttons, files and pings."""

    async def post_with_buttons(
        self, place: Place, text: str, request_id: str, part: int, buttons: Sequence[Button]
    ) -> str:
        """Does what `post` does. A later `edit` takes the buttons away."""

    async def send(self, place: Place, post: Post, key: str) -> str:
        """Returns the post's id. `key` has at most 24 letters and digits. The post is never taken for a reply."""

    async def find(self, place: Place, key: str, since: float) -> str | None:
        """Returns the id of the post that was sent with this key since that time."""

    async def replace(self, place: Place, post_id: str, post: Post) -> bool:
        """Changes a post's text and buttons, and pings nobody. Returns False if it has been deleted."""


@runtime_checkable
class SolvedTags(Protocol):
    """A Sender adds this if a thread can be tagged as solved."""

    async def tag_solved(self, thread: Place) -> None:
        """Does nothing where there is no such tag, or the bot may not apply it."""


@runtime_checkable
class DirectMessages(Protocol):
    """A Sender adds this if it can write to one member alone."""

    async def tell(self, server: str, member_id: str, text: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Channel:
    place: Place
    name: str  # It has no leading `#`.
    problem: str = ""  # This says why the bot cannot read the channel's past, and how to mend that.
    must_join: bool = False  # The bot is not in the channel, and may join by itself.
    sealed: bool = False  # The channel feeds no other, whoever reads that.
    forum: bool = False  # The channel holds only threads, so nothing can be posted in it.


@dataclass(frozen=True, slots=True)
class PastPage:
    messages: Sequence[Incoming] = ()  # These come oldest first, without commands or the bot's own posts.
    threads: Mapping[Place, float] = field(default_factory=dict)  # Each thread has its last message's time.
    cursor: str | None = None  # It holds no text, outlives a restart, and is None after the last page.
    commands: Sequence[TypedCommand] = ()  # These are by people and addressed to the bot, oldest first.
    root: Incoming | None = None  # This message opens the thread, and is older than the period.
    reached: float | None = None  # The channel has been read for threads back to this time, or 0 at its start.


@runtime_checkable
class PastReader(Protocol):
    """A PlatformReader adds this if it can list a server's channels and page through their past."""

    def cannot_read_text(self) -> str:
        """Says why only messages to the bot come with their text, and how to mend that. It is empty if all do."""

    async def channels(self, server: str) -> list[Channel]:
        """Lists the channels that hold messages or posts, in the platform's order, without threads or DMs."""

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        """Returns the session ids of the channels whose past a member can read at this moment."""

    async def join(self, channel: Place) -> None:
        """Raises CannotReadError, with the cure, if it is refused."""

    async def read_past(self, place: Place, since: float, until: float, cursor: str, *, archived: bool) -> PastPage:
        """Reads one page from `since` to `until`, with at most one paced request. `cursor` is empty at first.

        A channel is read from its newest message, and names its threads. `archived` asks for those too that take a
        search, and for a thread's root. If `until` equals `since`, only that search is made.
        Raises CannotReadError, with the cure, if trying again cannot help. A deleted place has no messages.
        """

    def names_thread(self, thread: Place, since: float) -> bool:
        """Says whether reading its channel from `since` on would name this thread, if it has a new message."""


@runtime_checkable
class Workspace(Protocol):
    """A PastReader adds this if a server has DMs of its own, and a plan that may hide its older messages."""

    async def dms(self, server: str) -> dict[Place, float]:
        """Returns the bot's DMs and group DMs, each with the time when it was opened."""

    async def hidden_past(self, channels: Sequence[Place], since: float) -> str:
        """Says why these channels cannot be read back to `since`. It is empty if the platform names no such limit."""


class Platform(Protocol):
    @property
    def name(self) -> str:
        """The platform's session ids begin with this name."""

    @property
    def sender(self) -> Sender: ...

    @property
    def reader(self) -> PlatformReader: ...

    @property
    def connected(self) -> bool:
        """This is true while events can arrive."""

    def serves(self, server: str) -> bool:
        """Says whether this process holds the server, which may belong to another shard or workspace."""

    async def run(self) -> None:
        """Connects and reconnects until it is cancelled. Raises InputError for a token that can never work."""


@runtime_checkable
class Named(Protocol):
    """A Platform adds this if members know the bot there by a name."""

    def own_name(self, server: str) -> str:
        """Returns the name that the server's members see. It is empty while it is unknown."""


class Events(Protocol):
    """Adapters reach the core through this. Calls return once the event is stored, and never wait for the model."""

    @property
    def can_store(self) -> bool:
        """This is false if the event that was just handed over, or an earlier change, is not in the database."""

    async def receive(self, incoming: Incoming) -> None:
        """Takes any message but a `!memory` command or one of the bot's own. Keep each channel's messages in order.

        A message that an edit leaves addressed to the bot comes here again, after `edited`.
        """

    async def edited(self, place: Place, said: Said) -> None:
        """Takes any change to a message but the bot's own. The core sees through link previews."""

    async def deleted(self, place: Place, message_ids: Sequence[str]) -> None:
        """The bot's own messages count too."""

    async def place_deleted(self, place: Place) -> None:
        """Reports a deleted thread, or a deleted channel with its threads."""

    async def channel_moved(self, old: str, new: str) -> None:
        """A channel has a new session id."""

    async def access_lost(self, server: str, pools: Collection[str]) -> None:
        """The bot no longer hears these channels or private threads."""

    async def access_regained(self, server: str, pools: Collection[str] | None) -> None:
        """The bot hears these channels or private threads again, or the whole server if `pools` is None."""

    async def removed(self, server: str) -> None:
        """The bot was removed from a server. An outage or a revoked token is no removal."""

    async def joined(self, server: str) -> None: ...

    async def connected(self, platform: str, servers: Collection[str]) -> None:
        """A connection began that does not replay what was missed. `servers` are all that this process now holds."""

    async def command(self, call: Call) -> Answer | None:
        """Refusals and failures are answers too. None means to say nothing, as for a redelivered `!memory` message."""


@runtime_checkable
class Invitations(Protocol):
    """Events adds this if it introduces the bot."""

    async def invited(self, place: Place) -> None:
        """The bot was added here within `NEWLY_INVITED`. A server gets one greeting, however often this is called."""


@runtime_checkable
class Reactions(Protocol):
    """Events adds this if it follows reactions. Slack names only the channel of a message that is in a thread."""

    async def reacted(self, place: Place, message_id: str, reaction: Reaction, *, added: bool) -> None:
        """Takes people's reactions, and no app's."""

    async def reactions_cleared(self, place: Place, message_id: str, kind: ReactionKind | None) -> None:
        """All of a message's reactions of one kind were removed, or of every kind."""


@runtime_checkable
class Moderation(Protocol):
    """Events adds this if it wants to know who deleted a post of the bot's."""

    async def post_deleted_by(self, place: Place, member_id: str) -> None:
        """This comes besides `deleted`, and only where the platform tells."""


@runtime_checkable
class Ownership(Protocol):
    """Events adds this if it tells the operator's servers from strangers'."""

    async def operator_owns(self, server: str) -> None:
        """The server's owner also owns the bot's application, or is in its team. It comes before `joined`."""


class Model(Protocol):
    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        """Streams if `on_text` is given, calling it with all the visible text so far. Raises ModelError."""

    def context_window(self, model: str) -> int: ...

    def takes_images(self, model: str) -> bool: ...

    async def close(self) -> None: ...


@runtime_checkable
class ToolModel(Protocol):
    """A Model adds this if it can be offered tools."""

    def takes_tools(self, model: str) -> bool: ...


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors made under another name are stale."""

    @property
    def problem(self) -> str | None:
        """This says why it cannot embed right now, in words for `show`. It is None when the embedder is ready."""

    async def load(self) -> bool:
        """Waits until it is ready or has failed. Replies never call this."""

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> "NDArray[np.float32]":
        """Returns one unit vector for each text. Raises ModelError."""

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Check:
    """Holds one finding of `doctor`."""

    subject: str
    ok: bool
    detail: str  # For a fault, this gives the cause and how to mend it.
    warning: bool = False  # The bot can run, but the operator should act.
