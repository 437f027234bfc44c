"""Finds the topics that members ask about again and again, and that no document or official answer covers."""

import asyncio
import heapq
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core import Core
from bot.domain.audience import ANY
from bot.domain.messages import Message
from bot.domain.report import Topic
from bot.memory import pointers
from bot.memory.api import Reader
from bot.monitoring.spending import Account
from bot.report import topics_names
from bot.report.quotes import quotes
from bot.report.topics_grouping import SAMPLE, Groups

_TOPICS, _EXAMPLES = 8, 3
_CENTRAL = 6  # So many of a topic's most central questions stand for it.
_PAGE = 500
_USUAL = 200  # If the questions are fewer, so many of the newest messages tell what vectors are usual here.
_MANY = 150  # Among so many questions, two are alike by chance, so a topic needs three members.
_DAY = 86_400


@dataclass(slots=True)
class _Group:
    # A member who repeats a question on the same day counts once. The value is True if nobody answered any of them.
    asked: dict[tuple[str, float], bool] = field(default_factory=dict)
    central: dict[str, tuple[float, int]] = field(default_factory=dict)  # Each asker has a best example: worth, id.

    def add(self, question: Message, worth: float, unanswered: bool) -> None:
        asker, key = question.author_id, (question.author_id, question.time // _DAY)
        self.asked[key] = unanswered and self.asked.get(key, True)
        self.central[asker] = max(self.central.get(asker, (0, 0)), (worth, question.id))

    @property
    def unanswered(self) -> int:
        return sum(self.asked.values())

    @property
    def ids(self) -> list[int]:
        return [id for _, id in heapq.nlargest(_CENTRAL, self.central.values())]


async def find_topics(
    core: Core, reader: Reader, asked: Mapping[int, bool], account: Account | None
) -> tuple[Topic, ...]:
    """`asked` has the questions' ids, with True for the unanswered. With no `account`, no chat model is called."""
    (found, commonplace), groups = await _groups(core, reader, asked), list[_Group]()
    if found and reader.reach.knowledge and core.embedder:
        await core.embedder.load()  # A search would only start the loading, and go by words meanwhile.
    for at, questions in (await _standing(reader, found)).items():
        if len(groups) < _TOPICS and not await _is_covered(reader, questions, commonplace):
            groups.append(found[at])
    reader = replace(reader, patience=0)  # The platform has had its time to confirm them.
    shown = await _standing(reader, groups)
    names = dict[int, str]()
    if shown and account and not core.config.embedded:
        given = await topics_names.by_model(core, account, [*shown.values()])
        sent, shown = shown, await _standing(reader, groups)
        # Any name may repeat the words of a question that was erased while the model wrote it.
        if all({*sent[at]} <= {*shown.get(at, ())} for at in sent):
            names = dict(zip(sent, given, strict=True))
    quoted = await quotes(core, reader, [one for questions in shown.values() for one in questions])

    def topic(at: int, questions: Sequence[Message]) -> Topic:
        examples = {quoted[one.id].text: quoted[one.id] for one in questions if one.id in quoted}
        name, group = names.get(at) or topics_names.by_words(questions, commonplace), groups[at]
        return Topic(name, len(group.asked), group.unanswered, tuple(examples.values())[:_EXAMPLES])

    return await asyncio.to_thread(lambda: tuple(topic(at, questions) for at, questions in shown.items()))


async def _groups(core: Core, reader: Reader, asked: Mapping[int, bool]) -> tuple[list[_Group], set[str]]:
    """Returns the groups that several members asked about, best first, and the words that tell none from another."""
    ids = list(asked)
    if len(ids) < 2:
        return [], set()
    sample, vectors = await _read(core, reader, sorted(random.Random(0).sample(ids, min(len(ids), SAMPLE))))
    usual = dict[int, bytes]()
    if vectors and len(vectors) < _USUAL:
        newest = await core.store.history.newest_in(reader.reach, ANY, _USUAL)
        usual = (await _read(core, reader, [id for id in newest if id not in vectors]))[1]
    if not (sample and (groups := await asyncio.to_thread(Groups.among, sample, vectors, [*usual.values()]))):
        return [], set()
    found = defaultdict[int, _Group](_Group)
    for start in range(0, len(ids), _PAGE):
        page, vectors = await _read(core, reader, ids[start : start + _PAGE])
        for question, number, worth in await asyncio.to_thread(groups.nearest, page, vectors) if page else ():
            found[number].add(question, worth, asked[question.id])
    shared = (one for one in found.values() if len(one.central) >= (2 if len(ids) < _MANY else 3))
    return sorted(shared, key=lambda one: -len(one.asked) - one.unanswered), groups.space.commonplace


async def _read(core: Core, reader: Reader, ids: list[int]) -> tuple[list[Message], dict[int, bytes]]:
    questions, vectors = list[Message](), dict[int, bytes]()
    for start in range(0, len(ids), _PAGE):
        async with core.heavy.step(reader.reach.server):
            questions += (page := await pointers.allowed(core.store, reader.reach, ids[start : start + _PAGE]))
            if core.embedder and page:
                vectors.update(await core.store.search.vectors_of(core.embedder.name, [one.id for one in page]))
    return questions, vectors


async def _is_covered(reader: Reader, questions: Sequence[Message], commonplace: set[str]) -> bool:
    """Half of the examples must be covered, or else the words that they share and any one of the questions.

    Members bury a question in their own details, so a good page on their topic matches few of them.
    """
    if not reader.reach.knowledge:
        return False
    words = await asyncio.to_thread(topics_names.by_words, questions, commonplace)
    on_topic = await _is_known(reader, questions[0]._replace(text=words))
    known = [await _is_known(reader, one) for one in questions[: None if on_topic else _EXAMPLES]]
    return any(known) if on_topic else 2 * sum(known) >= len(known)


async def _is_known(reader: Reader, question: Message) -> bool:
    question = question._replace(author_id="")  # Its asker does not pay for a report's search.
    official = await reader.recall.official(question, reader.reach, timezone=reader.timezone)
    return any(one.matches for one in official) or await reader.is_documented(question)


async def _standing(reader: Reader, groups: Sequence[_Group]) -> dict[int, list[Message]]:
    """Returns, by each group's place in the list, its central questions that are confirmed and not erased."""
    central = [group.ids for group in groups]
    ids = [id for own in central for id in own]
    doubted = await reader.doubted(ids)
    left = await pointers.allowed(reader.store, reader.reach, [id for id in ids if id not in doubted])
    found = {at: [one for one in left if one.id in own] for at, own in enumerate(central)}
    return {at: questions for at, questions in found.items() if len(questions) > 1}
