"""Which messages the report counts as questions, and who answered each."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pytest

from adapters.tokens.estimate import estimate
from bot.concurrency.heavy import HeavyWork
from bot.domain.audience import Reach
from bot.domain.messages import Author, Entry, Reaction, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from bot.domain.turns import UNSENT
from bot.report import questions
from storage.store import Store
from storage.tables import log
from storage.tables.reactions import Mark

ROOM = Place("discord:1:2")
THREAD = Place("discord:1:10", ROOM.session)
REACH = Reach(ROOM.server, (ROOM.session,), has_solutions=True)
ASKED = "How do I export a chart as SVG?"
START = 1_700_000_000
IN_MEMORY = pytest.mark.parametrize("target_and_key", ["memory"], indirect=True)


def line(number: int, name: str, text: str, place: Place = ROOM, reply_to: str | None = None) -> Entry:
    """The message has this id, and is written so many minutes after the start."""
    author = Author(name, name, is_bot=name == "Feed")
    return Entry(place, Said(str(number), author, text, START + number * 60, reply_to=reply_to))


async def found(
    store: Store, entries: Sequence[Entry], reach: Reach = REACH, until: float = math.inf
) -> list[tuple[int, str | None, float | None]]:
    await store.log.seed(entries, estimate, START)
    return [
        (int(one.external_id), one.answered_by, one.answered_at and (one.answered_at - START) / 60)
        for one in await questions.find_questions(store, HeavyWork(), reach, START, until)
    ]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(questions, "_PAGE", 2)


@IN_MEMORY
async def test_requests_for_help_are_questions_with_or_without_a_mark(store: Store) -> None:
    asking = [
        ASKED,
        "my build fails with exit code 2",
        "não consigo instalar o editor",
        "로그인이 안 돼요",
        "安装时报错",
    ]
    others = ["hi all, how are you?", "!help export?", "Guess what? We shipped the new editor", "The build is green"]
    entries = [line(2000 * at, f"member{at}", text) for at, text in enumerate([*asking, *others])]
    entries += [line(30_000, "Feed", ASKED), line(40_000, "Ada", "SVG export", Place("discord:1:40000", ROOM.session))]
    assert [number for number, *_ in await found(store, entries)] == [0, 2000, 4000, 6000, 8000, 40_000]


@IN_MEMORY
@pytest.mark.parametrize(
    ("later", "minute"),
    [
        ([line(10, "Mina", ASKED, THREAD), line(900, "Joon", "Which version do you run?", THREAD)], 900),
        ([line(5000, "Joon", "Under File", reply_to="10")], 5000),
        ([line(11, "Mina", "It is a pie"), line(5000, "Joon", "Under File", reply_to="11")], 5000),
        ([line(600, "Joon", "@Mina it is under File")], 600),
        ([line(12, "Joon", "Under File")], 12),
        ([line(11, "Joon", "yes", THREAD)], 11),
        ([line(600, "Joon", "Lunch is here")], None),
        ([line(9, "Ada", "Lunch is here"), line(11, "Joon", "The sales chart for March looks better than ever")], None),
        ([line(9, "Ada", "Lunch is here"), line(11, "Joon", "File, Export, SVG")], 11),
        (
            [line(11, "Joon", "+1"), line(12, "Ada", "Same problem here, and it has been so since the update", THREAD)],
            None,
        ),
        ([line(11, "Feed", "A new chart was exported", THREAD)], None),
        ([line(20, "Mina", "bump", THREAD), line(30, "Mina", "anyone?"), line(300, "Mina", ASKED)], None),
        ([line(300, "Mina", ASKED), line(5000, "Joon", "Under File", reply_to="300")], 5000),
    ],
)
async def test_a_question_counts_once_with_its_first_answer(
    store: Store, later: list[Entry], minute: int | None
) -> None:
    assert await found(store, [line(10, "Mina", ASKED), *later]) == [(10, minute and "person", minute)]


async def test_an_answer_after_the_period_counts_but_not_an_ignored_members(store: Store) -> None:
    entries = [line(10, "Mina", ASKED), line(900, "Joon", "Under File", THREAD), line(2000, "Ada", ASKED)]
    assert await found(store, entries, until=START + 1200) == [(10, "person", 900)]
    assert await found(store, [], replace(REACH, ignored=frozenset({"Joon", "Ada"}))) == [(10, None, None)]
    assert await found(store, [], replace(REACH, pools=("discord:1:3",))) == []


async def test_a_marked_solution_answers_however_late(store: Store) -> None:
    assert await found(store, [line(10, "Mina", ASKED), line(900, "Joon", "Under File")]) == [(10, None, None)]
    answer = await store.history.find(ROOM.session, "900")
    assert answer
    mark, entry = Mark([answer.id], Reaction("solution", "Mina")), AuditEntry(answer.time, "Mina", "mark", "")
    await store.reactions.add(ROOM.server, mark, entry)
    assert await found(store, []) == [(10, "person", 900)]


@pytest.mark.parametrize(("post", "answer"), [("11", ("bot", 11)), (f"{UNSENT}10", ("person", 12))])
async def test_the_bot_has_answered_only_once_its_reply_is_posted(
    store: Store, post: str, answer: tuple[str, int]
) -> None:
    await found(store, [line(10, "Mina", ASKED), line(10, "Mina", ASKED, THREAD), line(12, "Joon", "Yes", THREAD)])
    reply = replace(line(11, "bot", "Under File", reply_to="10").said, id=post)
    await store.database.write(
        lambda tx: log.append(tx, THREAD, [(reply, "assistant")], "own", estimate, position=START + 600)
    )
    assert await found(store, []) == [(10, *answer)]
