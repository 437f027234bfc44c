"""Shows one reply: a typing sign, drafts that grow in place, then the final parts, each posted exactly once."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from bot.concurrency.tasks import report
from bot.concurrency.threads import off_loop
from bot.domain.commands import Button
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.places import Place
from bot.domain.ports import PostSender, Sender

log = logging.getLogger(__name__)
_FIRST_DRAFT = 0.3  # A reply that takes fewer seconds is posted whole.
_TYPING_LASTS = 8
_BURST = 5
_RETRY_PAUSES = (0.5, 2)


class Pacer:
    """Keeps all growing replies together within a platform's edit limit."""

    def __init__(self) -> None:
        self._growing: Counter[Sender] = Counter()
        self._free_at: dict[Sender, float] = {}

    @contextmanager
    def growing(self, sender: Sender) -> Iterator[None]:
        self._growing[sender] += 1
        try:
            yield
        finally:
            self._growing[sender] -= 1

    def interval(self, sender: Sender) -> float:
        """The more replies grow at once, the less often each does."""
        return max(sender.edit_interval, self._growing[sender] / sender.edits_per_second)

    def allows(self, sender: Sender, edits: int) -> bool:
        """A draft that is refused is skipped, never queued, so that finished replies do not wait behind drafts."""
        now, gap = time.monotonic(), 1 / sender.edits_per_second
        free_at = max(self._free_at.get(sender, now), now)
        if free_at - now > _BURST * gap:
            return False
        self._free_at[sender] = free_at + edits * gap
        return True


class Delivery:
    """`may_have_posted` says that an earlier attempt may have posted something: that is then found and edited."""

    def __init__(self, sender: Sender, pacer: Pacer, place: Place, request_id: str, may_have_posted: bool) -> None:
        self._sender, self._pacer, self._place, self._request_id = sender, pacer, place, request_id
        self._may_have_posted = may_have_posted
        self._shown: list[str | None] = []
        self._draft = ""
        self._grower: asyncio.Task[None] | None = None
        self._sending = False
        self._ended = asyncio.Event()
        self.post_ids: list[str] = []
        self.withdrawn = False  # True if somebody deleted the reply while it grew.
        self.render: Callable[[str], str] = str  # This turns the model's text into what members see.
        self.check: Callable[[], Awaitable[None]] | None = None  # It must pass before a new answer's first draft.
        self.buttons: Sequence[Button] = ()  # The last part gets these. Such a reply never grows.

    async def show_typing(self) -> None:
        with suppress(PlatformError):
            try:
                while not (self._ended.is_set() or self.post_ids):
                    await self._sender.typing(self._place, self._request_id, True)
                    await self._pause(_TYPING_LASTS)
            finally:
                await self._sender.typing(self._place, self._request_id, False)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ended.wait()

    def grow(self, text: str) -> None:
        self._draft = text
        if not self._grower:
            self._grower = asyncio.create_task(self._grow())

    async def _grow(self) -> None:
        pacer, sender = self._pacer, self._sender
        await asyncio.sleep(_FIRST_DRAFT)
        with pacer.growing(sender), suppress(Exception):  # The final send deals with what went wrong.
            while not (self._ended.is_set() or self.withdrawn):
                parts, check = await self._split(self._draft), self.check
                # A first draft commits the reply to one more edit, at its end.
                if parts and parts != self._shown and pacer.allows(sender, 1 if self.post_ids else 2):
                    if check:
                        await check()
                        if self.check is not check:  # Another attempt has begun meanwhile.
                            continue
                        self.check = None
                    self._sending = True
                    await self._sync(parts)
                    self._sending = False
                await self._pause(pacer.interval(sender))

    def _stop_growing(self) -> None:
        self._ended.set()
        if self._grower:
            self._grower.cancel()
            self._grower = None

    def close(self) -> None:
        """Lets go of the turn, whose sources would otherwise stay in memory until cycles are next collected."""
        self._stop_growing()
        self.render, self.check = str, None

    async def finish(self, text: str | None) -> None:
        """Shows the final text in place of any draft; None takes the drafts away. Raises PlatformError."""
        self._ended.set()
        if self._grower and self._sending:  # A send that is cut off could still arrive.
            await self._grower
        self._stop_growing()
        parts = await self._split(text)
        for pause in _RETRY_PAUSES:
            try:
                return await self._sync(parts)
            except CannotPostError:
                raise
            except PlatformError:
                await asyncio.sleep(pause)
        return await self._sync(parts)

    async def finish_or(self, text: str | None, notice: str | None) -> bool:
        """Shows the text or, if the platform will not take that, any notice. Returns whether the text went up.

        Raises PlatformError only in an outage, when the notice fails too in a way that may pass.
        """
        try:
            await self.finish(text)
            return True
        except Exception as error:
            report(f"Posting a reply in {self._place.session}", error)
            may_pass = isinstance(error, PlatformError) and not isinstance(error, CannotPostError)
            if notice is None and may_pass:
                raise
        if notice is None:
            with suppress(PlatformError):
                await self._sync([])  # The text goes up whole or not at all.
            return False
        try:
            await self._show_notice(notice)
        except CannotPostError:
            return False
        if may_pass:  # The platform is up, so it has just come back, or it fails on this text.
            with suppress(PlatformError):
                await self._sync(await self._split(text))
                return True
            with suppress(PlatformError):
                await self._sync([notice])
        return False

    async def _split(self, text: str | None) -> list[str]:
        if not (text and text.strip()):
            return []
        text = await off_loop(len(text), self.render, text)
        return await off_loop(len(text), self._sender.split, text)

    async def _show_notice(self, notice: str) -> None:
        try:
            await self._sync([notice])
        except CannotPostError:
            if not self.post_ids:
                raise
            # The draft may no longer be edited, so the notice is a new post.
            self.post_ids.append(await self._sender.post(self._place, notice, self._request_id, len(self.post_ids)))
            self._shown.append(notice)

    async def _sync(self, parts: list[str]) -> None:
        sender, place = self._sender, self._place
        if self._may_have_posted:
            await self._adopt()
        if self.buttons and 0 < len(parts) <= len(self.post_ids):
            return  # It is up whole, and an edit would take its buttons away.
        for index, part in enumerate(parts):
            if self.withdrawn:
                break
            if index == len(self.post_ids):
                self._may_have_posted = True  # This holds until the platform has answered.
                self.post_ids.append(await self._post(part, index, self.buttons if index == len(parts) - 1 else ()))
                self._shown.append(part)
                self._may_have_posted = False
            elif self._shown[index] != part:
                self._shown[index] = None
                self.withdrawn = not await sender.edit(place, self.post_ids[index], part)
                self._shown[index] = part
        while len(self.post_ids) > len(parts):
            await sender.delete(place, self.post_ids[-1])
            del self.post_ids[-1], self._shown[-1]

    async def _post(self, part: str, index: int, buttons: Sequence[Button]) -> str:
        if buttons and isinstance(self._sender, PostSender):
            return await self._sender.post_with_buttons(self._place, part, self._request_id, index, buttons)
        return await self._sender.post(self._place, part, self._request_id, index)

    async def _adopt(self) -> None:
        try:
            found = await self._sender.find_posts(self._place, self._request_id)
        except CannotPostError as error:  # The bot may be allowed to write here, and yet not to read.
            log.info("Earlier posts in %s cannot be looked for: %s", self._place.session, error)
            found = []
        for post_id in found:
            if post_id not in self.post_ids:
                self.post_ids.append(post_id)
                self._shown.append(None)
        self._may_have_posted = False
