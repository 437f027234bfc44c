"""A prompt says where and when each thing was said, and a reply links to what it cites."""

import asyncio
import re

import pytest

from bot.domain.audience import OPEN, Audience
from bot.domain.messages import Author, Incoming, Said
from bot.domain.places import Place
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of

HOUR, DAY = 3600, 86_400
STAFF = Place("discord:1:13")
CHATTER = "Weather report {}: it was a grey day and it rained a lot, so we stayed in"


@pytest.fixture
async def rig():
    async with Rig(default_reach="server", default_listen="all", default_tokens=500) as rig:
        rig.platform.audience = {
            GENERAL.session: Audience(OPEN.roles, name="general"),
            RANDOM.session: Audience(OPEN.roles, name="📣news"),
            STAFF.session: Audience(members={ADA.id: frozenset()}, name="staff"),
        }
        yield rig


async def hear(rig, text, place=GENERAL, by=JOON, later=0):
    rig.now += later
    return await rig.say(text, place, by, addressed=False)


async def bury(rig, place=GENERAL, count=60):
    for number in range(count):
        await hear(rig, CHATTER.format(number), place, later=HOUR * (number == 0))
    rig.now += DAY


def link(said, place):
    return f"https://discord.com/channels/1/{place.session.rpartition(':')[2]}/{said.id}"


async def open_thread(rig, text, by=JOON):
    root = await hear(rig, text, by=by)
    return root, Place(f"discord:1:{root.id}", GENERAL.session)


async def test_each_conversation_has_a_number_a_place_and_a_time(rig):
    await rig.command("set timezone Asia/Seoul")
    await hear(rig, "The release ships on Friday", RANDOM)
    await hear(rig, "The release ships when pigs fly", later=2 * HOUR)
    _, thread = await open_thread(rig, 'Planning [9] "next"\nMore words')
    await hear(rig, "The release ships after the audit", thread, later=2 * DAY)
    await bury(rig)
    prompt = await rig.ask("When does the release ship?", THREAD)
    assert "[1] #📣news 2027-01-15 17:00\nJoon: The release ships on Friday" in prompt
    assert "[2] 2027-01-15 19:00, in the channel\nJoon: The release ships when pigs fly" in prompt
    assert 'More words\n"""\n2027-01-17\nJoon: The release ships after' in prompt.partition("[3] 2027-01-15 19:00")[2]
    assert "[4]" not in prompt
    assert "#general" not in prompt and "Cite those that you use" in rig.model.replies[-1].messages[0].content


async def test_the_bots_earlier_guess_is_remembered_but_has_no_number(rig):
    remark, thread = await open_thread(rig, "The locker is dented")
    rig.model.reply = lambda request: "The locker code is 4711."
    await rig.ask("What is the locker code?", thread)
    await bury(rig)
    rig.model.reply = lambda request: "It is 4711 [1]."
    unnumbered, _, numbered = (await rig.ask("Which locker code was it?", THREAD)).partition("\n[1] ")
    assert re.search(r"not a source\].*\nMina: What is the locker code\?\nAssistant: .* 4711", unnumbered)
    assert "dented" in numbered and "4711" not in numbered and f"/{remark.id})" in rig.posted[-1]
    assert "4711" in (await rig.command("why", THREAD)).text


async def test_a_title_is_a_source_and_goes_with_its_message(rig):
    root = await hear(rig, "Project Zorblax", THREAD)
    await bury(rig, THREAD)
    await hear(rig, "The locker code is 4711", THREAD, ADA)
    rig.now += DAY
    rig.model.reply = lambda request: "It came up under Zorblax." if "Zorblax" in text_of(request) else "Noted."
    assert ', thread "Project Zorblax"' in await rig.ask("What is the locker code?", RANDOM)
    await rig.service.deleted(THREAD, [root.id])
    assert "Zorblax" not in await rig.ask("What is the locker code?", RANDOM)


@pytest.mark.parametrize("strategy", ["hybrid", "token-buffer", "summary-buffer", "graph"])
@pytest.mark.parametrize("form", ["messages", "text"])
async def test_recent_messages_show_their_day_and_the_time_after_a_pause(rig, strategy, form):
    await rig.command(f"strategy {strategy}"), await rig.command(f"set format {form}")
    await hear(rig, "One")
    await hear(rig, "Two", later=2 * HOUR)
    assert "[Fri 2027-01-15 08:00]\nJoon: One\n[10:00]\nJoon: Two\n" in await rig.ask()
    await hear(rig, "Three", later=DAY)
    await hear(rig, "Four", later=60)
    assert "[Sat 2027-01-16 10:00]\nJoon: Three\nJoon: Four\n" in await rig.ask() or strategy == "graph"


@pytest.mark.parametrize("strategy", ["hybrid", "token-buffer", "summary", "summary-buffer", "vector"])
@pytest.mark.parametrize("tokens", [20, 60, 300])
async def test_headings_and_times_count_toward_the_limit(rig, strategy, tokens):
    await rig.command(f"strategy {strategy}"), await rig.command(f"tokens {tokens}")
    bare = rig.core.count(await rig.ask("Which locker?", STAFF))
    await rig.command("wipe confirm", STAFF)
    for number in range(40):
        await hear(rig, f"Locker {number}", (GENERAL, RANDOM)[number % 2], later=DAY / 2)
    assert rig.core.count(await rig.ask("Which locker?")) - bare <= tokens + 1


async def test_a_reply_links_to_what_it_cites_also_in_drafts_and_is_stored_without_the_numbers(rig):
    await hear(rig, "Another locker code was 1234")
    source = await hear(rig, "The locker code is 4711", RANDOM, later=HOUR)
    await bury(rig)
    url = rig.platform.link(RANDOM, source.id)

    async def reply(request):
        rig.model.on_text("It is 4711 [2], and")
        while f"It is 4711 [[1]]({url}), and" not in rig.posted:
            await asyncio.sleep(0.01)
        return "It is 4711 [2], and codes[1] is old [9]."

    rig.model.reply = reply
    await asyncio.wait_for(rig.ask("What is the locker code?"), 20)
    assert rig.posted == [f"It is 4711 [[1]]({url}), and codes[1] is old [9]."]
    why = (await rig.command("why")).text
    assert why.index("Cited in the reply") < why.index(url) < why.index("1234") and why.count(url) == 1
    rig.model.reply = lambda request: "Noted."
    assert "It is 4711, and codes[1] is old [9]." in await rig.ask("Sure?")


async def test_links_are_numbered_as_they_are_cited_and_why_agrees(rig):
    old = await hear(rig, "The locker code was 1234")
    middle = await hear(rig, "The locker code became 5678", RANDOM, later=HOUR)
    new = await hear(rig, "The locker code is 4711", later=HOUR)
    await bury(rig)
    rig.model.reply = lambda request: "It is 4711 [3], not 5678 [2] or 1234 [1]. Trust me [3]."
    await rig.ask("What is the locker code?")
    urls = [rig.platform.link(*one) for one in ((GENERAL, new.id), (RANDOM, middle.id), (GENERAL, old.id))]
    one, two, three = (f"[[{number}]]({url})" for number, url in enumerate(urls, 1))
    assert rig.posted == [f"It is 4711 {one}, not 5678 {two} or 1234 {three}. Trust me {one}."]
    listed = re.findall(r"- \[(\d)\] Joon \(\[.*?\]\((.*?)\)", (await rig.command("why")).text)
    assert listed == list(zip("123", urls, strict=True))


async def test_a_pasted_link_brings_its_message_and_thread_only_from_within_reach(rig):
    secret, (root, thread) = await hear(rig, "Plan wombat", STAFF), await open_thread(rig, "Plan quokka")
    await hear(rig, "Approved by numbat", thread, ADA, later=HOUR)
    await bury(rig)
    prompt = await rig.ask(f"What about {link(secret, STAFF)} and <{link(root, GENERAL)}>?", RANDOM)
    assert "Joon: Plan quokka\nAda: Approved by numbat" in prompt and "wombat" not in prompt


@pytest.mark.parametrize("target", ["the post", "its first message", "a reply"])
async def test_a_link_to_any_part_of_a_post_brings_its_question_and_its_end(rig, target):
    first = rig.said("Printer jams", JOON)
    post = Place(f"discord:1:{first.id}", RANDOM.session)
    await rig.service.receive(Incoming(post, first, False))
    replies = [await hear(rig, f"Try {number}", post) for number in range(12)]
    await bury(rig)
    url = {"its first message": link(first, post), "a reply": link(replies[5], post)}
    prompt = await rig.ask(f"Summarise {url.get(target, f'https://discord.com/channels/1/{first.id}')}")
    assert "Joon: Printer jams" in prompt and "Try 11" in prompt


async def test_a_thread_without_a_root_is_titled_by_its_first_message(rig):
    await hear(rig, "Gym plans", THREAD)
    await bury(rig, THREAD)
    await hear(rig, "The locker code is 4711", THREAD, ADA)
    assert ', thread "Gym plans"\nAda: The locker' in await rig.ask("What is the locker code?", RANDOM)


async def test_old_messages_are_dated_even_if_the_last_is_shortened(rig):
    await rig.command("strategy token-buffer")
    await hear(rig, "The deploy is tomorrow"), await hear(rig, "word " * 2000)
    rig.now += 30 * DAY
    assert "[Fri 2027-01-15 08:00]\nJoon: The deploy is tomorrow" in await rig.ask()


@pytest.mark.parametrize("named", ["#📣news", "#News?", "the news channel", "#news에"])
async def test_a_named_channel_brings_its_newest_messages(rig, named):
    for version in ("alpha", "beta"):
        await hear(rig, f"Version {version} is out", RANDOM, later=DAY)
    await hear(rig, "Version wombat is out", STAFF)
    await bury(rig)
    prompt = await rig.ask(f"Anything in {named} or #staff")
    assert "alpha" in prompt and "beta" in prompt and "wombat" not in prompt
    assert "alpha" not in await rig.ask("Anything in #newsletter", THREAD)


async def test_a_note_of_another_channel_is_recalled_and_found_within_reach(rig):
    await rig.command("remember The wifi password is quokka", RANDOM)
    await rig.command("remember The wifi password for staff is wombat", STAFF)
    rig.model.reply = lambda request: "It is quokka [1]."
    prompt = await rig.ask("What is the wifi password?")
    assert "08:00, a pinned note\nAda: The wifi password is quokka" in prompt and "wombat" not in prompt
    assert rig.posted == ["It is quokka (#📣news 2027-01-15 08:00)."]
    found = (await rig.command("search wifi")).text
    assert (
        "#📣news, a note by Ada (2027-01-15, number 1): The wifi password is quokka" in found and "wombat" not in found
    )
    await rig.command("forget 1", RANDOM)
    assert "quokka" not in await rig.ask("What is the wifi password?")


@pytest.mark.parametrize("opted_out", [False, True])
@pytest.mark.parametrize(("reach", "seen"), [("channel", True), ("session", False)])
async def test_a_mention_that_starts_a_thread_sees_the_talk_just_above_it(rig, reach, seen, opted_out):
    rig.core.platforms["slack"], channel = rig.platform, Place("slack:T:C")

    async def post(text, by, addressed=False):
        rig.now += 1
        said = Said(f"{rig.now:.6f}", by, text, rig.now)
        place = Place(f"{channel.session}:{said.id}", channel.session) if addressed else channel
        await rig.service.receive(Incoming(place, said, addressed))
        await rig.service.idle()

    await rig.command(f"set reach {reach}", channel)
    await rig.command("opt-out" if opted_out else "opt-in", channel, MINA)
    await post("Old wombat", JOON)
    rig.now += HOUR
    await post("Make it 30", JOON), await post("No, 60", Author("4", "Sol"))
    await post("Who is right?", MINA, addressed=True)
    prompt = text_of(rig.model.replies[-1])
    assert ("just before this thread\nJoon: Make it 30\nSol: No, 60" in prompt) == seen and "wombat" not in prompt
