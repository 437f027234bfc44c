"""The newest word on a topic is shown, however much was said before it."""

import pytest

from bot.domain.audience import Reach
from bot.domain.messages import Author
from bot.domain.places import Place
from tests.bot.memory.search.chat import DAY, ELSEWHERE, HERE, JOON

APP = Author("7", "Nightly", True)


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        (
            "Which room is the choir rehearsal in?",
            "Choir rehearsal is in room B, week {}",
            "Rehearsal moves to the chapel",
        ),
        ("Where do we host the wiki now?", "We host the wiki on the lab server, page {}", "The wiki lives on Codeberg"),
        ("读书会在哪里举行？", "第{}期读书会在图书馆举行", "读书会改到咖啡馆了"),
    ],
)
async def test_one_change_is_shown_among_many_repeats_of_the_old_fact(memory, question, old, new):
    for week in range(40):
        await memory.say(old.format(week), by=JOON, ago=(400 - 7 * week) * DAY)
    await memory.say(new, ago=60 * DAY)
    await memory.chatter(30)
    assert new in (await memory.ask(question))[:6]


@pytest.mark.parametrize(("word", "number"), [("first", 0), ("last", 29)])
async def test_the_first_and_the_last_of_a_series_lead(memory, word, number):
    for week in range(30):
        await memory.say(f"Hike {week} goes up the ridge", by=JOON, ago=(400 - 7 * week) * DAY)
    assert (await memory.ask(f"Where was the {word} hike?"))[0] == f"Hike {number} goes up the ridge"


async def test_a_channels_name_counts_as_words_of_its_messages(memory, monkeypatch):
    monkeypatch.setattr("bot.memory.search.recall.ROWS", 200)
    await memory.chatter(300)
    await memory.say("Desk lamp, hardly used", at=ELSEWHERE, ago=90 * DAY)
    await memory.say("Blue bicycle, 40 euros", at=ELSEWHERE, ago=40 * DAY)
    reach = Reach(HERE.server, (HERE.pool, ELSEWHERE.pool), names={ELSEWHERE.pool: "for-sale"})
    assert (await memory.ask("What is the latest thing for sale?", reach=reach))[0] == "Blue bicycle, 40 euros"


async def test_an_apps_notice_is_shown_once_and_its_other_news_stays(memory):
    for day in range(1, 60):
        await memory.say(f"The backup of the mail server finished in {day} minutes", by=APP, ago=day * DAY)
    await memory.say(failure := "Backup aborted: the disk is full", by=APP, ago=70 * DAY)
    assert set(await memory.ask("How is the backup going?")) == {
        "The backup of the mail server finished in 1 minutes",
        failure,
    }


async def test_the_latest_in_a_forum_is_its_newest_post(memory, monkeypatch):
    monkeypatch.setattr("bot.memory.search.recall.ROWS", 200)
    await memory.chatter(300)
    for number, text in enumerate(["Desk lamp, hardly used", "Oak table", "Blue bicycle, 40 euros"]):
        post = Place(f"discord:1:{20 + number}", ELSEWHERE.session)
        await memory.say(text, at=post, ago=(90 - number) * DAY)
    reach = Reach(HERE.server, (HERE.pool, ELSEWHERE.pool), names={ELSEWHERE.pool: "for-sale"})
    assert (await memory.ask("What is the latest thing for sale?", reach=reach))[0] == "Blue bicycle, 40 euros"


@pytest.mark.parametrize(
    ("question", "said", "mention"),
    [
        ("What broke on the boiler in June 2023?", "The boiler leaks", "Boiler invoice {} for June 2023 is paid"),
        ("2023年6月锅炉怎么了？", "锅炉漏水", "2023年6月的锅炉账单{}已付"),
    ],
)
async def test_what_was_said_in_a_month_comes_before_what_only_mentions_it(memory, question, said, mention):
    await memory.say(said, ago=270 * DAY)
    for week in range(8):
        await memory.say(mention.format(week + 20), by=JOON, ago=(100 - 7 * week) * DAY)
    await memory.chatter(30)
    assert (await memory.ask(question))[0] == said
