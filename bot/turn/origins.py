"""Where turns come from, and where their answers go."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from bot.domain import limits, notices
from bot.domain.drafts import DRAFT_DAYS, Draft
from bot.domain.errors import DisconnectedError, StaleError, StorageError
from bot.domain.messages import Author, Incoming
from bot.domain.model_calls import Completion
from bot.domain.records import CallUsage
from bot.domain.turns import DIGEST, Turn
from bot.forgetting.erase import delete_messages
from bot.memory.prompt.layout import Prompt, Question
from bot.memory.sources import Sources
from bot.settings.policy import Policy
from bot.turn.context import OpenTurn, Origin, TakenOverError
from bot.turn.delivery import Delivery
from bot.turn.generate import erase_unseen_reply, store_reply
from bot.turn.kinds import Kind
from bot.turn.question import Extras, read_question, unstored

EXPIRY = 15 * 60  # A question that is found unanswered after so many seconds gets a notice instead.


@dataclass
class PrivateAnswer(Origin):
    """A command's question is not stored, and only the asker sees the answer."""

    asker: Author
    text: str
    private = True

    async def reload(self, turn: OpenTurn) -> None:
        request = await unstored(turn.core, turn.place, self.asker, self.text)
        turn.load(await turn.core.store.turns.session_state(turn.place), request)


class Posted(Origin):
    """An answer that is posted in its session's order. The scheduler calls `open` before each try."""

    refusal: str | None = notices.NOT_ALLOWED  # This is posted if the platform will not take the answer.
    patience: float = 24 * 3600  # A platform that takes no post at all is tried for so many seconds.

    def open(self, turn: OpenTurn, request_id: str, created: float, *, resumed: bool) -> None:
        """Set `resumed` if an earlier try may have posted something."""
        self.request_id, self.created, self.resumed = request_id, created, resumed
        sender = turn.core.platforms[turn.place.platform].sender
        self.delivery = Delivery(sender, turn.shared.pacer, turn.place, request_id, resumed)

    def expect(self, render: Callable[[str], str], check: Callable[[], Awaitable[None]]) -> None:
        self.delivery.render, self.delivery.check = render, check

    def show_draft(self, turn: OpenTurn, text: str) -> None:
        if turn.policy.stream:
            self.delivery.grow(text)

    async def deliver(self, turn: OpenTurn, text: str | None) -> str | None:
        if not await self.delivery.finish_or(text, self.refusal):
            await erase_unseen_reply(turn)
        return text

    def storage_notice(self, error: StorageError) -> str | None:
        return None

    async def close(self, turn: OpenTurn) -> Turn | None:
        """Returns the session's next turn."""
        core, posts = turn.core, self.delivery.post_ids
        following = await core.store.turns.close(turn.place, self.request_id, posts)
        if self.delivery.withdrawn:
            await delete_messages(core, turn.place, posts)
        core.metrics.turn_seconds.observe(core.clock() - self.created)
        return following


@dataclass
class _Asked(Posted):
    """A member has addressed the bot, and waits for its reply."""

    extras: Extras = field(default_factory=Extras)
    overrides: ClassVar[Mapping[str, Any]] = {}

    async def question(self, turn: OpenTurn) -> Question:
        return await read_question(turn, self.extras)


class StoredQuestion(_Asked):
    row: Turn

    async def begin(self, turn: OpenTurn) -> str | None:
        turn.load(self.row.state, self.row.request, self.row.reply)
        if self.resumed and turn.request and not turn.reply and turn.core.clock() - self.created > EXPIRY:
            return notices.EXPIRED
        turn.shared.tasks.spawn("A typing sign", self.delivery.show_typing())
        return None

    async def reload(self, turn: OpenTurn) -> None:
        row = await turn.core.store.turns.next(turn.place.session, self.request_id)
        if not row or row.owner != self.row.owner:
            raise TakenOverError
        self.row = row
        turn.load(row.state, row.request, row.reply)

    async def check(self, turn: OpenTurn, sources: Sources) -> None:
        if self.extras.withheld or turn.shared.in_flight.may_have_missed(turn.state.read_at):
            await super().check(turn, sources)

    async def keep(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> None:
        """Stores nothing if the question forwards the words of a member who has opted out."""
        if self.extras.withheld:
            return await super().keep(turn, prompt, completion, usage)
        return await store_reply(turn, self.row, prompt, completion, usage)

    def storage_notice(self, error: StorageError) -> str | None:
        """Without a connection to the database, another process may have taken the turn."""
        return None if isinstance(error, DisconnectedError) else notices.DATABASE_DOWN


class UnstoredQuestion(_Asked):
    """The question of a member who has opted out lives only here, so edits and deletes are applied to this object."""

    patience = float("-inf")

    def __init__(self, extras: Extras, incoming: Incoming) -> None:
        self.extras, self.incoming, self.deleted = extras, incoming, False

    async def begin(self, turn: OpenTurn) -> str | None:
        turn.shared.tasks.spawn("A typing sign", self.delivery.show_typing())
        return await super().begin(turn)

    async def reload(self, turn: OpenTurn) -> None:
        self._read = said = self.incoming.said
        request = await unstored(turn.core, turn.place, said.author, said.full_text())
        state = await turn.core.store.turns.session_state(turn.place)
        turn.load(state, None if self.deleted else request._replace(reply_to=said.reply_to))

    async def check(self, turn: OpenTurn, sources: Sources) -> None:
        await super().check(turn, sources)
        if self.deleted or self.incoming.said is not self._read:
            raise StaleError

    def storage_notice(self, error: StorageError) -> str | None:
        return notices.FAULT


class _Unasked(Origin):
    """Nobody waits for a digest or an automatic answer, so nobody is owed a notice."""

    kind: Kind
    reviewed = False  # True if staff see the post first, or have seen it.

    async def is_wanted(self, turn: OpenTurn, policy: Policy) -> bool:
        may_answer = policy.auto_answer and (self.reviewed or policy.auto_answer != "review")
        is_on = policy.digest if self.request_id.startswith(DIGEST) else may_answer
        return bool(is_on) and await self.kind.is_wanted(turn.core)

    def fail(self, turn: OpenTurn, error: Exception) -> str:
        raise error


class UnaskedPost(_Unasked):
    """It is written beside the session's queue, so that no question waits for it, and then joins the queue."""

    def __init__(self, row: Turn, kind: Kind, submit: Callable[[Posted], None]) -> None:
        self.row, self.request_id, self.kind, self._submit, self._kept = row, row.request_id, kind, submit, False

    async def begin(self, turn: OpenTurn) -> None:
        turn.load(self.row.state, self.row.request)

    async def reload(self, turn: OpenTurn) -> None:
        """A question that was edited is left to people. One that only gained the name of its new thread is not."""
        store, asked = turn.core.store, turn.request
        if asked and asked.id and not await store.history.all_visible([asked.id]):
            now = await store.history.find(asked.session, self.request_id)
            titled = now and now.text.partition("\n")[2] == asked.text and await store.passages.titles([now.id])
            asked = now if titled else None
            self.row = replace(self.row, request=asked)
        turn.load(await store.turns.session_state(turn.place), asked)

    async def keep(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> None:
        await store_reply(turn, replace(self.row, state=turn.state), prompt, completion, usage)
        self._kept = True

    def count(self, turn: OpenTurn, outcome: str) -> None:
        """The turn is counted when it is posted."""

    async def deliver(self, turn: OpenTurn, text: str | None) -> str | None:
        if (text := await super().deliver(turn, text)) and self._kept:
            self._submit(QueuedPost(self.kind, text))
        return text


class QueuedPost(_Unasked, Posted):
    """An unasked post that is stored, and has only to go up."""

    row: Turn
    refusal = None
    _draft: Draft | None = None

    def __init__(self, kind: Kind, written: str = "") -> None:
        self.kind, self.written = kind, written

    def open(self, turn: OpenTurn, request_id: str, created: float, *, resumed: bool) -> None:
        super().open(turn, request_id, created, resumed=resumed)
        if not request_id.startswith(DIGEST):
            self.delivery.buttons = (notices.SOLVED_BUTTON, notices.HELP_BUTTON)

    async def begin(self, turn: OpenTurn) -> None:
        """After a long outage the post is dropped, unless a part of it is up already."""
        row, sender = self.row, turn.core.platforms[turn.place.platform].sender
        late = limits.DIGEST_LATE_SECONDS if self.request_id.startswith(DIGEST) else limits.ANSWER_SECONDS
        self._draft = await turn.core.store.drafts.approved(turn.place.session, self.request_id)
        if self._draft:
            self.reviewed, self.written, late = True, self._draft.texts.shown, DRAFT_DAYS * 86_400
        if turn.core.clock() - row.created <= late or await sender.find_posts(turn.place, self.request_id):
            return turn.load(row.state, row.reply and row.request, row.reply)
        await erase_unseen_reply(turn)
        return turn.load(row.state, None)

    async def reload(self, turn: OpenTurn) -> None:
        """A post that has gone stale is not written again."""
        turn.load(turn.state, None)

    async def close(self, turn: OpenTurn) -> Turn | None:
        if self._draft:
            await turn.core.store.drafts.finish(self._draft.server, self._draft.id, bool(self.delivery.post_ids))
            turn.core.scrub_due.set()
        return await super().close(turn)
