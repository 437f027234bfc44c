"""Tells which messages an unasked answer may rest on, and which it may be shown."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.domain.messages import APP_MARK, Clock, Message
from bot.domain.places import Place
from bot.domain.transcript import identity
from bot.memory.search.question_forms import asks
from bot.memory.staff import Staff
from bot.settings.policy import Policy
from storage.store import Store

STANDING_SECONDS = 86_400  # A member's words are trusted once they have stood this long.
_FORWARD = re.compile(r"^\[forwarded", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Trust:
    """It answers for this moment, since staff, marks and texts change."""

    store: Store
    staff: Staff
    policy: Policy
    clock: Clock
    question: Message

    @property
    def _server(self) -> str:
        return Place(self.question.session).server

    async def trusted(self, messages: Sequence[Message]) -> set[int]:
        """Returns the ids of knowledge, staff's notes and messages, solutions, and what has stood for a day."""
        notes = [one for one in messages if one.role == "note"]
        found = await self.staff.notes_of_staff(self._server, self.policy, notes)
        found += [one for one in messages if Place(one.session).is_knowledge]
        talk = [one for one in messages if one.role == "user" and not Place(one.session).is_knowledge]
        return {one.id for one in (*found, *await self._trusted_talk(talk))}

    async def withheld(self, ids: Sequence[int]) -> set[int]:
        """Returns all that is not trusted, except the questions that the trusted messages among these answer."""
        messages = await self.store.history.visible(ids)
        trusted = await self.trusted(messages)
        answers = [one for one in messages if one.id in trusted and one.role == "user"]
        others = [one for one in messages if one.id not in trusted and one.role == "user"] if answers else []
        edits = await self.store.reactions.edit_times([one.id for one in others]) if others else {}
        asked = [one.id for one in others if await self._is_answered(one, edits.get(one.id, one.time), answers)]
        return set(ids).difference(trusted, asked, [self.question.id])

    async def _trusted_talk(self, talk: Sequence[Message]) -> list[Message]:
        """An app may pass on anybody's words, so it needs a mark. Staff do not vouch for what they forward."""
        if not talk:
            return []
        store, ids, settled = self.store, [one.id for one in talk], self.clock() - STANDING_SECONDS
        edits, titles = await store.reactions.edit_times(ids), await store.passages.titles(ids)
        solutions = await store.reactions.solutions(ids)
        fresh = {one.id: one.author_id for one in talk if edits.get(one.id, one.time) > settled}
        # Anybody may give a thread's name to an old message, which then begins with it.
        namers = {number: naming.author_id for number, naming in titles.items() if naming.time > settled}
        staff = await self.staff.among(self._server, self.policy, {*fresh.values(), *namers.values()})

        def passes(one: Message) -> bool:
            namer = namers.get(one.id)
            if one.id in solutions:
                return namer in (None, one.author_id) or namer in staff
            if one.speaker.startswith(APP_MARK) or not (namer is None or namer in staff):
                return False
            return one.id not in fresh or (one.author_id in staff and not _FORWARD.search(one.text))

        return list(filter(passes, talk))

    async def _is_answered(self, question: Message, written: float, answers: Collection[Message]) -> bool:
        """An answer is in the question's thread, or replies to it, or comes next. It must postdate the last edit."""
        later = [one for one in answers if one.time >= written and one.author_id != question.author_id]
        if identity(question) == identity(self.question) or not later:
            return False
        homes = Place(question.session).homes(question.external_id)
        if any(one.session in homes and Place(one.session).root_id == question.external_id for one in later):
            return True
        if not (asks(question.text) and (here := [one for one in later if one.session == question.session])):
            return False
        following = await self.store.history.beside(question.session, (question.position, question.id), 1)
        return any(one.reply_to == question.external_id if one.reply_to else one.id in following for one in here)
