"""Answers a new question unasked, if a trusted source answers it and no person is quicker."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.core import Core
from bot.domain import limits, notices
from bot.domain.citations import with_links
from bot.domain.conversations import Conversation, is_document
from bot.domain.link_targets import LinkTargets
from bot.domain.messages import Entry, Incoming, Message, Said
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import AUTO_ANSWER, AUTO_ANSWER_UNPOSTED, CallUsage
from bot.domain.turns import SessionState, Turn
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.catch_up.points import NOTHING, says_nothing
from bot.memory.prompt.layout import OF_CHANGE, Prompt
from bot.memory.search.likely_answer import may_ask
from bot.memory.trust import Trust
from bot.settings.policy import Policy
from bot.turn.catch_up import framed
from bot.turn.context import OpenTurn
from bot.turn.drafting import DraftForStaff, can_send_draft
from bot.turn.kinds import Kind, MakePrompt, NothingToSayError
from bot.turn.origins import UnaskedPost
from bot.turn.question import build_prompt
from bot.turn.scheduler import Scheduler

_BUSY = 200  # Questions are left to people while so many side tasks are under way.
_LATER = 100  # An answer is looked for among so many messages after a question.
_GUIDE = (
    "The last message was not addressed to you. Answer it only if one of the numbered sources, which are from "
    "other times or places, answers that very question. Then be brief, write in its language, and cite the "
    "source by its number in square brackets. Go by what was answered there, never by what a question suggests. "
    f"{OF_CHANGE}In any other case, or if you are unsure, answer {NOTHING}."
)


class AutoAnswer(Kind):
    purpose = AUTO_ANSWER_UNPOSTED  # The call is billed as unposted until `review` accepts the answer.

    def __init__(self, incoming: Incoming, heard: Sequence[Entry]) -> None:
        """`heard` grows with the channel's later messages, of which the log lacks those of members who opted out."""
        self._place, self._said, self._heard = incoming.place, incoming.said, heard
        self._asked: Message | None = None
        self._cited: dict[Message, Conversation] = {}

    async def prepare(self, turn: OpenTurn) -> MakePrompt:
        self._cited = {}
        if not await self.is_wanted(core := turn.core):
            raise NothingToSayError
        question = await turn.origin.question(turn)
        self._asked, turn.trust = question.message, _trust(core, turn.policy, question.message)

        async def make_prompt() -> Prompt:
            prompt = await build_prompt(core, turn.state, turn.policy, question, turn.memory_limit, unasked=_GUIDE)
            if not prompt.sources.numbered:
                raise NothingToSayError
            return prompt

        return make_prompt

    async def review(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> Completion:
        text = completion.text[: limits.MESSAGE_CHARACTERS]
        self._cited = _cited(text, prompt)
        if completion.truncated or says_nothing(text) or not self._cited:
            raise NothingToSayError
        if not await self._is_backed(turn.core, turn.policy):
            raise NothingToSayError
        usage.purpose = AUTO_ANSWER
        return framed(completion, [], [_last_line(self._cited.values())])

    async def is_wanted(self, core: Core) -> bool:
        """Nobody has answered the question, its author has not put it to the bot since, and the answer may stand."""
        history, place, said = core.store.history, self._place, self._said
        later = list(self._heard)
        for session in place.homes(said.id)[: 1 if place.parent else None]:  # Other processes store messages too.
            later += (await history.page(session, (said.time, 0), _LATER))[0]
        stored = [await history.find(session, said.id) for session in place.homes(said.id)]
        return not (
            any(one and one.origin == "addressed" for one in stored)
            or any(answers(place, said, entry) for entry in later)
            or not _is_on(policy := await core.policy_at(place))
            or not await self._is_backed(core, policy)
        )

    async def _is_backed(self, core: Core, policy: Policy) -> bool:
        """Every link leads to a trusted message, and nothing in its conversation has lost its trust since."""
        if not (self._asked and self._cited):
            return True
        trust, ids = _trust(core, policy, self._asked), {one.id for one in self._cited}
        beside = [one.id for conversation in self._cited.values() for one in conversation.messages]
        return await trust.trusted(await core.store.history.visible([*ids])) == ids and not await trust.withheld(beside)


def _last_line(cited: Collection[Conversation]) -> str:
    kinds = {
        "an official answer": any(one.is_official for one in cited),
        "the documentation": any(one.is_document for one in cited),
        "earlier messages": not all(one.is_official or one.is_document for one in cited),
    }
    return notices.AUTOMATIC.format(" and ".join(kind for kind, is_cited in kinds.items() if is_cited))


def _trust(core: Core, policy: Policy, question: Message) -> Trust:
    return Trust(core.store, core.staff, policy, core.clock, question)


def _cited(text: str, prompt: Prompt) -> dict[Message, Conversation]:
    """Returns the messages that the links will lead to. A question that stands alone backs nothing."""
    numbered, targets, cited = prompt.sources.numbered, LinkTargets(prompt.question.text), {}

    def note(number: int, sentence: str) -> str:
        first, *others = numbered[number].messages
        if others or first.role == "note" or is_document(first) or not first.text.rstrip().endswith(("?", "？")):
            cited[targets.of(numbered[number], sentence)] = numbered[number]
        return ""

    with_links(text, numbered, note)
    return cited


def consider(scheduler: Scheduler, incoming: Incoming, policy: Policy) -> None:
    """Starts an answer to an overheard message that has just been stored, if it may be a question."""
    place, said, shared = incoming.place, incoming.said, scheduler.shared
    opens_post = bool(place.parent) and said.id == place.root_id
    to_the_room = not (said.author.is_bot or said.reply_to or incoming.for_others) and (opens_post or not place.parent)
    is_new = shared.core.clock() - said.time <= limits.ANSWER_SECONDS
    can_cite = not shared.core.config.embedded and len(shared.tasks) < _BUSY
    if _is_on(policy) and to_the_room and is_new and can_cite and may_ask(said.text, opens_post=opens_post):
        heard = shared.listen(place.channel)
        shared.tasks.spawn(f"An automatic answer in {place.session}", _try(scheduler, incoming, heard))


def _is_on(policy: Policy) -> bool:
    return policy.auto_answer and policy.listen == "all" and policy.respond


async def _try(scheduler: Scheduler, incoming: Incoming, heard: Sequence[Entry]) -> None:
    core, place, said = scheduler.shared.core, incoming.place, incoming.said
    state, question = await core.store.turns.session_state(place), await core.store.history.find(place.session, said.id)
    policy = core.policy(place, state.settings)
    review = policy.auto_answer == "review"
    if not question or (review and not await can_send_draft(core, place, policy)):
        return
    reader = await open_reader(core, state, policy, said.author.id)
    # A thread that is opened on a question, as some apps do at once, lends it a name that need not be about it.
    named = not place.parent and "\n" in question.text and await core.store.passages.titles([question.id])
    words = question._replace(text=question.text.partition("\n")[2]) if named else question
    if not await _may_know(replace(reader, untrusted=_trust(core, policy, question).withheld), words):
        return
    if policy.member_rate and not await core.store.members.spare(
        place.server, said.author.id, policy.member_rate, core.clock()
    ):
        return
    if place.kind.thread_in_channel_id and not place.parent:
        state, question = await _in_its_thread(core, place, said)
    if question:
        turn = Turn(state, said.id, question.position, core.clock(), scheduler.shared.process, question, None, True)
        await scheduler.speak_unasked(turn, AutoAnswer(incoming, heard), DraftForStaff if review else UnaskedPost)


async def _may_know(reader: Reader, question: Message) -> bool:
    """An official answer, a note of staff or a page is enough, whatever the chat holds."""
    official = await reader.recall.official(question, reader.reach, timezone=reader.timezone)
    is_known = any(one.matches for one in official) or await reader.notes(question, reader.reach.pools)
    if is_known or await reader.is_documented(question):
        return not await reader.recall.calls_a_member(question, reader.reach)
    return await reader.holds_answer(question)


async def _in_its_thread(core: Core, channel: Place, said: Said) -> tuple[SessionState, Message | None]:
    """The thread gets a copy of its root, so that the reply is erased with it."""
    thread = Place(channel.homes(said.id)[1], channel.session)
    stored = await core.store.history.find(channel.session, said.id)
    if stored:  # The stored text has that of its files, and lacks the forwards that are withheld.
        copy = Said(said.id, said.author, stored.text, said.time, said.edited)
        await core.store.log.fetched(thread, [copy], await core.prepare(thread.server, copy.text), ())
        stored = await core.store.history.find(thread.session, said.id)
    return await core.store.turns.session_state(thread), stored


def answers(place: Place, question: Said, later: Entry) -> bool:
    """A doubtful message counts as an answer, since a needless post annoys more than a missing one."""
    said = later.said
    if said.author.is_bot or said.author.id == question.author.id or later.note:
        return False
    if later.place.parent or place.parent:
        return later.place.root_id == question.id
    if said.reply_to:
        return said.reply_to == question.id
    names_asker = question.author.name.casefold() in said.text[:200].casefold()
    return names_asker or not (said.text.startswith("@") or may_ask(said.text, opens_post=False))
