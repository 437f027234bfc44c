"""Finds the topics that members ask about again and again, and that no document or official answer covers."""

import asyncio
import heapq
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.core import Core
from bot.domain.audience import ANY
from bot.domain.messages import Message
from bot.domain.report import Quote, Topic
from bot.memory import pointers
from bot.memory.api import Reader
from bot.monitoring.spending import Account
from bot.report import topics_names
from bot.report.topics_grouping import SAMPLE, Groups

_TOPICS, _EXAMPLES = 8, 3
_CENTRAL = 6  # So many of a topic's most central questions stand for it.
_PAGE = 500
_USUAL = 200  # If the questions are fewer, so many of the newest messages tell what vectors are usual here.
_DAY = 86_400


@dataclass(slots=True)
class _Group:
    # A member who repeats a question on the same day counts once. The value is True if nobody answered any of them.
    asked: dict[tuple[str, float], bool] = field(default_factory=dict)
    central: dict[str, tuple[float, int]] = field(default_factory=dict)  # Each asker has a similarity and an id.

    def add(self, question: Message, similarity: float, unanswered: bool) -> None:
        asker, key = question.author_id, (question.author_id, question.time // _DAY)
        self.asked[key] = unanswered and self.asked.get(key, True)
        self.central[asker] = max(self.central.get(asker, (0, 0)), (similarity, question.id))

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
    groups = list[_Group]()
    for group in await _groups(core, reader, asked):
        if len(groups) < _TOPICS and not await _is_covered(core, reader, group):
            groups.append(group)
    shown = await _standing(reader, groups)
    names = dict[int, str]()
    if shown and account and not core.config.embedded:
        given = await topics_names.by_model(core, account, [*shown.values()])
        sent, shown = shown, await _standing(reader, groups)
        # A name may repeat the words of a question that was erased while the model wrote it.
        names = {at: name for at, name in zip(sent, given, strict=True) if {*sent[at]} <= {*shown.get(at, ())}}
    places = await core.store.history.places(list({one.session for group in shown.values() for one in group}))

    def quote(one: Message) -> Quote:
        place, text = places[one.session], topics_names.one_line(one.text, 200)
        return Quote(text, one.time, core.link(place, one.external_id) or "", reader.reach.names.get(place.channel, ""))

    return tuple(
        Topic(
            names.get(at) or topics_names.by_words(questions),
            len(groups[at].asked),
            groups[at].unanswered,
            tuple(quote(one) for one in questions[:_EXAMPLES] if one.session in places),
        )
        for at, questions in shown.items()
    )


async def _groups(core: Core, reader: Reader, asked: Mapping[int, bool]) -> list[_Group]:
    """Returns the groups that several members asked about, best first. An unanswered question counts twice."""
    ids = list(asked)
    if len(ids) < 2:
        return []
    sample, vectors = await _read(core, reader, sorted(random.Random(0).sample(ids, min(len(ids), SAMPLE))))  # noqa: S311
    usual = dict[int, bytes]()
    if vectors and len(vectors) < _USUAL:
        newest = await core.store.history.newest_in(reader.reach, ANY, _USUAL)
        usual = (await _read(core, reader, [id for id in newest if id not in vectors]))[1]
    if not (sample and (groups := await asyncio.to_thread(Groups.among, sample, vectors, [*usual.values()]))):
        return []
    found = defaultdict[int, _Group](_Group)
    for start in range(0, len(ids), _PAGE):
        page, vectors = await _read(core, reader, ids[start : start + _PAGE])
        for question, number, similarity in await asyncio.to_thread(groups.nearest, page, vectors) if page else ():
            found[number].add(question, similarity, asked[question.id])
    shared = (one for one in found.values() if len(one.central) > 1)
    return sorted(shared, key=lambda one: -len(one.asked) - one.unanswered)


async def _read(core: Core, reader: Reader, ids: list[int]) -> tuple[list[Message], dict[int, bytes]]:
    questions, vectors = list[Message](), dict[int, bytes]()
    for start in range(0, len(ids), _PAGE):
        async with core.heavy.step(reader.reach.server):
            questions += (page := await pointers.allowed(core.store, reader.reach, ids[start : start + _PAGE]))
            if core.embedder and page:
                vectors.update(await core.store.search.vectors_of(core.embedder.name, [one.id for one in page]))
    return questions, vectors


async def _is_covered(core: Core, reader: Reader, group: _Group) -> bool:
    """A topic is covered if most of its examples are. One page that touches on one of them is not enough."""
    if not reader.reach.knowledge:
        return False
    examples, covered = await pointers.allowed(core.store, reader.reach, group.ids[:_EXAMPLES]), 0
    for one in await reader.confirmed(examples) if core.embedder else examples:
        question = one._replace(author_id="")  # Its asker does not pay for a report's search.
        official = await reader.recall.official(question, reader.reach, timezone=reader.timezone)
        covered += any(answer.matches for answer in official) or await reader.is_documented(question)
    return 2 * covered >= len(examples)


async def _standing(reader: Reader, groups: Sequence[_Group]) -> dict[int, list[Message]]:
    """Returns, by each group's place in the list, its central questions that are confirmed and not erased."""
    central = [group.ids for group in groups]
    ids = [id for own in central for id in own]
    doubted = await reader.doubted(ids)
    left = await pointers.allowed(reader.store, reader.reach, [id for id in ids if id not in doubted])
    found = {at: [one for one in left if one.id in own] for at, own in enumerate(central)}
    return {at: questions for at, questions in found.items() if len(questions) > 1}
