from functools import cache

import pytest

from adapters.tokens.estimate import estimate
from adapters.tokens.tokenizer import Tokenizer
from bot.domain.conversations import Label
from bot.domain.messages import STAFF_MARK, Message
from bot.domain.places import Place
from bot.domain.transcript import line
from bot.memory.prompt.recalled import fill
from storage.tables.rows import LEFT_OUT

THREAD = Place("terminal:town:news/1", "terminal:town:news")
TEXTS = [
    "The locker code is 4821.",
    "two\nlines?",
    "see https://docs.invalid/a1?b=2 ",
    '"""quoted',
    "it’s [staff] only",
]


@pytest.mark.parametrize(
    ("changed", "among"),
    [
        ({}, ()),
        ({"speaker": f"{STAFF_MARK}Mina", "tokens": 1}, range(30, 61)),
        ({"text": f"{LEFT_OUT}\n{LEFT_OUT}", "tokens": 1}, range(30, 61)),
        ({"text": "Alguém sabe quando vai ser a próxima reunião?", "tokens": 9}, range(40)),
        ({"text": "Alguém sabe quando vai ser a próxima reunião?", "tokens": 9}, range(30, 61)),
    ],
    ids=["as stored", "marked", "abridged", "counted in another vocabulary", "only the later ones"],
)
async def test_recalled_messages_take_no_more_tokens_than_they_are_said_to(changed, among, vocabulary):
    tokenizer = Tokenizer("gpt-4o")
    await tokenizer.ready()
    check(cache(tokenizer.count), changed, among)


def test_the_estimate_keeps_to_the_limit_too():
    check(estimate, {}, ())


def check(count, changed, among):
    matches = []
    for number, text in enumerate(TEXTS * 12, 1):
        session, time = (THREAD.session, THREAD.channel)[number % 2], 1.7e9 + number**3
        tokens = count(line("Mina", text) + "\n")
        said = Message(number, session, str(number), "user", "imported", "1", "Mina", text, tokens, time, time, None, 0)
        matches.append(said._replace(**changed) if number in among else said)
    labels = {THREAD.session: Label(THREAD, "news", True, matches[0]._replace(external_id="root"))}
    for limit in (100, 300, 1000):
        recalled = fill(matches, labels, limit, "Asia/Kathmandu", count, first=995)
        assert limit / 2 < recalled.tokens <= limit
        assert count(recalled.text + "\n") <= recalled.tokens
