"""A question's subject is found whatever day it names and whatever was asked before it."""

import pytest

from tests.bot.memory.search.chat import BOT, DAY, JOON, NOW, question


@pytest.mark.parametrize(
    ("asked", "opener"),
    [
        ("What exists for offline maps today?", "I am looking for offline maps"),
        ("오늘날 오프라인 지도는 뭐가 있어?", "오프라인 지도 찾고 있어요"),
        ("今天有哪些离线地图？", "我在找离线地图"),
        ("O que é bom para mapas offline hoje?", "Procuro mapas offline"),
    ],
)
async def test_a_busy_day_with_nothing_on_the_subject_does_not_hide_the_answer(memory, asked, opener):
    await memory.say(opener, by=JOON, ago=90 * DAY)
    answers = [
        f"Try {app}, which keeps a whole country on the phone" for app in ("Osmand", "Organic", "Locus", "Sygic")
    ]
    await memory.say(*answers, ago=90 * DAY - 60)
    await memory.chatter(60, ago=7200)
    assert set((await memory.ask(asked))[:5]) == {opener, *answers}


@pytest.mark.parametrize("asked", ["What did we decide today?", "Which soup is there today?", "오늘 뭐 결정했어?"])
async def test_today_still_names_the_day(memory, asked):
    for day in range(1, 9):
        await memory.say(f"We decided on soup {day}", ago=day * 9 * DAY)
    await memory.chatter(60)
    await memory.say(answer := "We decided on leek soup, then", ago=7200)
    assert (await memory.ask(asked))[0] == answer


@pytest.mark.parametrize(
    ("before", "reply", "asked", "said", "name", "other"),
    [
        ("What is Inkwell?", "An editor.", "Is there a Windows version?", "{}: Windows version", "Inkwell", "Tool{}"),
        ("Which editor do we use?", "Inkwell.", "Any Debian packages?", "{} is in Debian", "Inkwell", "Tool{}"),
        ("잉크웰이 뭐야?", "편집기입니다.", "윈도우 버전도 있어?", "{} 윈도우 버전 나왔어요", "잉크웰", "도구{}"),
        ("墨池是什么？", "一个编辑器。", "支持苹果电脑吗？", "{}支持苹果电脑", "墨池", "工具{}"),
    ],
)  # fmt: skip
async def test_a_short_question_keeps_the_last_topic_and_a_new_subject_does_not(
    memory, before, reply, asked, said, name, other
):
    await memory.say(answer := said.format(name), ago=200 * DAY)
    for day in range(20):
        await memory.say(said.format(other.format(day)), by=JOON, ago=(150 - day) * DAY)
    await memory.say(printer := "The plotter is in room 4", ago=5 * DAY)
    newest = [question(before)._replace(time=NOW - 60), question(reply, BOT)._replace(role="assistant", time=NOW - 50)]
    assert (await memory.ask(asked, newest=newest))[0] == answer
    for changed in ("Where is the plotter?", "Is there a plotter?"):
        assert await memory.ask(changed, newest=newest) == [printer]


async def test_a_date_is_searched_as_words_too_but_the_subject_comes_first(memory):
    await memory.say(named := "The March 2023 meeting is in the annex", ago=500 * DAY)
    await memory.say("The May 2023 meeting is in the attic", ago=490 * DAY)
    await memory.say("Newsletter, March 2023", ago=370 * DAY)
    await memory.say(subject := "The boiler was replaced", ago=365 * DAY)
    await memory.chatter(60)
    assert named in (await memory.ask("Where was the March 2023 meeting?"))[:3]
    assert (await memory.ask("What happened to the boiler in March 2023?"))[0] == subject
