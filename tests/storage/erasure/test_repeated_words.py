"""Which later replies go with a message, and which stay."""

import pytest

from bot.domain.messages import Author, Entry
from bot.import_export import seed
from storage.erasure.numbers_in_text import codes
from storage.search import keywords
from tests.bot.forgetting.test_rules import exchange, stored
from tests.fakes.forgetting import DAY
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, Rig, text_of

SECRET = "The wifi password is pineapple"
BOT = Author("0", "Backscroll", is_bot=True, is_self=True)


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target, default_strategy="window", default_k=5) as rig:
        yield rig


async def chatter(rig, text, place, times=5):
    for number in range(times):
        await exchange(rig, f"{text} ({number})", "Fine", place, JOON)


async def later(rig, request, reply):
    """A reply that is not its session's last, since that one is always read."""
    await exchange(rig, request, reply, by=JOON)
    await exchange(rig, "Bye", "Bye", by=JOON)


@pytest.mark.parametrize("cause", ["delete", "edit", "forget", "retention"])
@pytest.mark.parametrize(
    ("secret", "reply"), [(SECRET, "It is pineapple"), ("The door code is 4821-7730", "Try 48217730")]
)
async def test_every_cause_takes_a_reply_that_gives_it_away(rig, cause, secret, reply):
    await chatter(rig, "Pineapple on pizza, 48217730 times", RANDOM)
    said = await exchange(rig, secret, "Fine")
    rig.now += 2 * DAY
    await later(rig, "Remind me?", reply)
    await later(rig, "Lunch?", "Noodles")
    await {
        "delete": lambda: rig.service.deleted(GENERAL, [said.id]),
        "edit": lambda: rig.edit(said, "Never mind"),
        "forget": lambda: rig.command(f"forget {secret}", by=MINA),
        "retention": lambda: rig.command("set retention 1d channel confirm"),
    }[cause]()
    left = await stored(rig)
    assert reply not in left and "Noodles" in left


async def test_messages_that_a_reply_was_not_given_make_no_word_common(rig):
    await chatter(rig, "Pineapple on pizza", GENERAL)
    await chatter(rig, "Rain again", GENERAL)
    said = await exchange(rig, SECRET, "Fine")
    await later(rig, "Remind me?", "It is pineapple")
    await chatter(rig, "Rain again", GENERAL, 3)
    await later(rig, "Once more?", "Still pineapple")  # it was given only the reply before
    await rig.service.deleted(GENERAL, [said.id])
    assert "pineapple" not in await stored(rig)


async def test_a_reply_that_was_given_only_another_reply_can_repeat_only_what_that_held(rig):
    await chatter(rig, "The wifi is slow", RANDOM)
    await rig.command("k 2")
    said = await exchange(rig, SECRET, "Fine")
    await later(rig, "Remind me?", "It is pineapple")
    await later(rig, "Why is it slow?", "Restart the wifi")
    await rig.service.deleted(GENERAL, [said.id])
    left = await stored(rig)
    assert "pineapple" not in left and "Restart the wifi" in left


@pytest.mark.parametrize(("request_", "goes"), [("What is the wifi password?", True), ("Best topping?", False)])
async def test_a_word_that_is_common_in_the_prompt_is_telling_only_in_answer_to_the_message(rig, request_, goes):
    await chatter(rig, "Pineapple on pizza", GENERAL, 3)
    said = await exchange(rig, SECRET, "Fine")
    await later(rig, request_, "It is pineapple")
    await rig.service.deleted(GENERAL, [said.id])
    assert ("It is pineapple" not in await stored(rig)) == goes


@pytest.mark.parametrize("reply", ["It is pineapple", "Try 48 21 77 30"])
@pytest.mark.parametrize("way", ["summary", "import"])
async def test_a_reply_that_had_it_from_a_summary_or_was_imported_goes_too(rig, way, reply):
    await seed(rig.core, [Entry(RANDOM, rig.said("Pineapple on pizza", JOON)) for _ in range(50)])
    await rig.command("strategy summary")
    await rig.command("tokens 100")
    said = await exchange(rig, f"{SECRET} or 48217730", "Fine")
    await chatter(rig, "It rained, so we stayed in", GENERAL, 6)
    await rig.work()
    if way == "summary":
        await later(rig, "Remind me?", reply)
        assert "wifi" not in text_of(rig.model.replies[-2])
    else:
        await seed(rig.core, [Entry(GENERAL, rig.said(reply, BOT))])
    await rig.service.deleted(GENERAL, [said.id])
    assert reply not in await stored(rig)


@pytest.mark.parametrize(("others", "goes"), [(2, True), (3, False)])
async def test_a_words_uses_in_a_session_are_counted_without_reading_the_servers(rig, monkeypatch, others, goes):
    async def counted(*arguments):
        read.append(len(found := await holders(*arguments)))
        return found

    read, holders = [], keywords.holders
    monkeypatch.setattr(keywords, "holders", counted)
    for place, times in ((RANDOM, 100), (GENERAL, others)):
        await seed(rig.core, [Entry(place, rig.said("Pineapple on pizza", JOON)) for _ in range(times)])
    said = await exchange(rig, SECRET, "Fine")
    await seed(rig.core, [Entry(GENERAL, rig.said("It is pineapple", BOT))])
    await rig.service.deleted(GENERAL, [said.id])
    assert ("It is pineapple" not in await stored(rig)) == goes
    assert 0 < max(read) < 100


async def test_replies_that_share_only_ordinary_words_stay(rig):
    await chatter(rig, "I think we need this one, and time to deploy in 2026 at 10:30", RANDOM)
    await chatter(rig, "The sprint goes on", GENERAL, 3)
    await rig.command("k 20")
    said = await exchange(rig, "I think this sprint needs more time. E-mail this one: zq1x, deploy 2026", "Fine")
    replies = {
        "Lunch?": "I think you need noodles, if there is time",
        "And then?": "Back to the sprint, this one",
        "When do we deploy?": "Deploy on Friday",
        "How do I reach you?": "By email, or call 20 265",
    }
    for request, reply in replies.items():
        await later(rig, request, reply)
    await rig.service.deleted(GENERAL, [said.id])
    left = await stored(rig)
    assert [reply for reply in replies.values() if reply not in left] == []


SPELLINGS = [
    ("4821-7730", "4821 7730", "48217730", "48 21 77 30", "48,217,730", "４８２１７７３０", "٤٨٢١٧٧٣٠", "12 48217730"),
    ("4821", "4,821", "48.21", "4-8-2-1", "**48** 21", "４，８２１", "four eight two one", "ZQ4821"),
    ("AB12-CD34", "ab12cd34", "AB12 CD34", "AB-12-CD-34", "ＡＢ１２ＣＤ３４"),
    ("hunter2", "Hunter 2", "hunter-2"),
    ("pineapple", "pine-apple", "P-I-N-E-A-P-P-L-E"),
]


@pytest.mark.parametrize("spellings", SPELLINGS, ids=lambda spellings: spellings[0])
async def test_a_code_is_known_in_any_spelling(spellings):
    for number, secret in enumerate(spellings):
        async with Rig(default_strategy="buffer") as rig:
            said = await exchange(rig, f"Mine is {secret}.", "Fine")
            for other in (*spellings[:number], *spellings[number + 1 :]):
                await later(rig, "Remind me?", f"Try {other}!")
            await rig.service.deleted(GENERAL, [said.id])
            assert [line for line in (await stored(rig)).split("\n") if line.startswith("Try")] == [], secret


async def test_an_edit_that_keeps_a_code_keeps_the_replies_that_regroup_it(rig):
    said = await exchange(rig, "Mine is 48217730, tomorow", "Fine")
    await later(rig, "Remind me?", "Try 4821 7730")
    await rig.edit(said, "Mine is 48217730, tomorrow")
    assert "Try 4821 7730" in await stored(rig)


def test_the_codes_of_a_text_grow_no_faster_than_it():
    text = " ".join(str(number) for number in range(5_000))
    assert sum(len(groups) for _, groups in codes(text)) < 5 * len(text)
