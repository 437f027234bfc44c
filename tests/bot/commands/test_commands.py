"""`/memory`, through the core."""

import pytest

from bot.commands.spec import commands
from bot.domain.commands import Call, Rank
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of

DM = Place("discord:dm:5")


async def settings(rig, place=GENERAL):
    return await rig.store.settings.at(place)


async def test_help_lists_every_command_in_one_message_and_begins_with_the_most_wanted():
    async with Rig() as rig:
        answer = await rig.command("", by=MINA)
        assert all(f"`/memory {command.name}`" in answer.text for command in commands("memory"))
        assert all(f"`{command.name}`" in answer.text for command in commands("knowledge")) and len(answer.text) <= 2000
        assert answer.text.index("catch-up") < answer.text.index("opt-out") < answer.text.index("export")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("k -3", "k must be a whole number from 0 to 1,000; got '-3'"),
        ("k 1.5", "from 0 to 1,000"),
        ("tokens 19", "from 20 to 1,000,000"),
        ("k", "value is missing"),
        ("k 3 planet", "scope must be server or channel"),
        ("k 3 channel please", "'please' is not expected"),
        ("strategy telepathy", "hybrid, buffer, window"),
        ("set colour blue", "strategy, k, tokens"),
        ("set template just {input}", "{history} and {input}"),
        ("set timezone ../../etc/passwd", "IANA name"),
        ("set temperature nan", "from 0 to 2"),
        ("set retention 0d", "90s, 12h or 30d"),
        ("set model gpt-9", "the operator allows: gpt-4o-mini"),
        ("set persona " + "x" * 8001, "8,001 characters"),
        ("set daily-tokens 5 channel", "whole server"),
        ("dance", "ask, catch-up, forget-me"),
    ],
    ids=lambda value: value[:24],
)
async def test_bad_input_names_its_cause_and_changes_nothing(words, cause):
    async with Rig() as rig:
        assert cause in (await rig.command(words)).text
        assert (await settings(rig)).here == ()


@pytest.mark.parametrize("command", [command for command in commands() if command.rank], ids=lambda c: c.name)
async def test_a_member_is_told_that_a_command_is_above_their_rank(command):
    words = {"strategy": "window", "k": "1", "tokens": "50", "set": "k 1", "unset": "k", "wipe": "server confirm"}
    async with Rig() as rig:
        rest = "a | b" * (command.slash == "knowledge") or words.get(command.name, "")
        answer = await rig.command(f"{command.words} {rest}", by=MINA)
        assert ("only an admin" if command.rank == Rank.ADMIN else "only staff") in answer.text and answer.private
        assert await rig.store.ledger.audit_entries(GENERAL.server, 1) == []


@pytest.mark.parametrize(
    ("words", "persona", "in_channel"),
    [
        ("set persona Be kind channel", "Be kind", True),
        ('set persona "You run this channel"', "You run this channel", False),
        ("set persona “You run this channel” channel", "You run this channel", True),
        ('set persona “Ask me to confirm"', "Ask me to confirm", False),
        ("set persona „Du bist der Server“", "Du bist der Server", False),
        ("set persona ‘You’re on this server’", "You’re on this server", False),
        ("set persona 'You run this channel'", "You run this channel", False),
        ('set persona "Say "hi" to this channel"', 'Say "hi" to this channel', False),
        ('set persona "Yes" or "No"', '"Yes" or "No"', False),
        ("set persona channel", "channel", False),
        ("SET Persona  Two\nlines  server", "Two\nlines", False),
    ],
)
async def test_free_text_keeps_all_but_a_trailing_scope(words, persona, in_channel):
    async with Rig() as rig:
        await rig.command(words)
        stored = await settings(rig)
        assert (stored.channel if in_channel else stored.server) == (("persona", persona),)


@pytest.mark.parametrize(
    ("words", "taken", "example"),
    [
        ("persona You help in this channel", "`channel` as the scope", 'persona "… channel"'),
        ("persona " + "Be kind. " * 50 + "Guard this Server", "`Server` as the scope", 'persona "… Server"'),
        ("persona Always ask me to confirm", "`confirm` as a confirmation", 'persona "… confirm"'),
        ("persona Let the server confirm", "`server` as the scope and `confirm` as a", 'persona "… server confirm"'),
        ("template {history} {input} in this channel", "`channel` as the scope", 'template "… channel"'),
    ],
    ids=lambda value: value[:32],
)
async def test_a_keyword_taken_from_the_end_of_a_text_is_named_with_how_to_quote_it(words, taken, example):
    async with Rig() as rig:
        answer = (await rig.command(f"set {words}")).text
        assert taken in answer and f"`/memory set {example}`" in answer
        name, _, text = words.partition(" ")
        assert "I took" not in (await rig.command(f'set {name} "{text}"')).text
        assert (await settings(rig)).server == ((name, text),)


async def test_a_keyword_that_cannot_be_part_of_the_text_needs_no_advice():
    async with Rig() as rig:
        for words in ('set persona "Be kind" channel', "set listen all channel", "unset persona channel"):
            assert "I took" not in (await rig.command(words)).text
        options = {"setting": "persona", "value": "You help in this channel", "scope": "channel"}
        assert "I took" not in (await rig.service.command(Call(GENERAL, ADA, True, "set", options))).text
        await rig.command("remember Ask before you restart the server")
        assert "Ask before you restart the server" in await rig.ask()


async def test_a_channel_beats_its_server_which_beats_the_operator():
    async with Rig(default_k=7) as rig:
        await rig.command("k 1 channel", THREAD)
        assert "keeps its own value; `/memory unset setting:k scope:channel`" in (await rig.command("k 2")).text
        assert "- k: 1 (set for this channel)" in (await rig.command("show", THREAD)).text
        assert "- k: 2 (set for this server)" in (await rig.command("show", RANDOM)).text
        await rig.command("unset k channel")
        await rig.command("unset k")
        assert "- k: 7\n" in (await rig.command("show")).text


async def test_no_admin_passes_a_ceiling_even_one_that_came_later(tmp_path):
    async with Rig(tmp_path / "db") as rig:
        await rig.command("tokens 9000")
        rig.environment |= {"BACKSCROLL_MAX_TOKENS": "3000", "BACKSCROLL_MAX_MEMBER_RATE": "5"}
        await rig.restart()
        assert "up to 3,000" in (await rig.command("tokens 3001")).text
        assert "up to 5" in (await rig.command("set member-rate off")).text
        shown = (await rig.command("show")).text
        assert "- tokens: 3000" in shown and "- member-rate: 5" in shown


async def test_in_a_dm_the_operators_defaults_are_ceilings():
    async with Rig(default_daily_tokens=500) as rig:
        assert "up to 4,000" in (await rig.command("tokens 4001", DM)).text
        assert "up to 500" in (await rig.command("set daily-tokens off", DM)).text
        assert "is now 100" in (await rig.command("tokens 100", DM)).text


async def test_an_admin_picks_among_the_allowed_models():
    async with Rig(allowed_models="big, small") as rig:
        await rig.say("Hello")
        await rig.command("set model big")
        await rig.command("set temperature 0.5")
        await rig.say("Hello")
        assert [(r.model, r.temperature) for r in rig.model.replies] == [("gpt-4o-mini", None), ("big", 0.5)]


async def test_wipe_says_what_would_go_and_its_button_does_it():
    async with Rig() as rig:
        await rig.say("The code is 4821")
        await rig.say("In the thread", THREAD)
        asked = await rig.command("wipe channel")
        assert "4 messages" in asked.text
        assert "4821" in await rig.ask("What is the code?")
        assert "Erased 6 messages" in (await rig.command(asked.button.words)).text
        assert "4821" not in await rig.ask("What is the code?", THREAD)


async def test_a_slack_member_may_wipe_their_own_dm_and_no_more():
    async with Rig() as rig:
        dm = Place("slack:T1:D1")
        assert "Erased" in (await rig.command("wipe confirm", dm, MINA)).text
        assert "only an admin" in (await rig.command("wipe server confirm", dm, MINA)).text


async def test_a_shorter_retention_erases_only_once_it_is_confirmed():
    async with Rig() as rig:
        await rig.say("The code is 4821")
        rig.now += 7200
        asked = await rig.command("set retention 1h")
        assert "would erase" in asked.text and (await settings(rig)).here == ()
        await rig.command(asked.button.words)
        assert await rig.store.history.held([GENERAL.session]) == (0, 0)


async def test_prompt_shows_exactly_what_the_model_got():
    async with Rig() as rig:
        assert "no reply" in (await rig.command("prompt")).text
        await rig.say("First")
        await rig.say("Second *line*")
        answer = await rig.command("prompt")
        shown = answer.files[0].data.decode()
        assert all(f"--- {m.role} ---\n{m.content}\n" in shown for m in rig.model.replies[-1].messages)
        assert all(part in answer.text for part in ("persona", "recent", "new message"))


async def test_why_and_search_link_to_the_source():
    async with Rig() as rig:
        source = await rig.say("The venue is the old *mill*")
        await rig.say("Where is the venue?", THREAD)
        for words in ("why", "search venue"):
            answer = await rig.command(words, THREAD, JOON)
            assert f"/10/{source.id})" in answer.text and r"old \*mill\*" in answer.text
        assert "nothing about that" in (await rig.command("search venue", RANDOM)).text


async def test_notes_keep_their_numbers_and_only_their_author_or_staff_remove_them():
    async with Rig(default_strategy="window", default_k=0) as rig:
        for text in ("Standup is at nine", "Lunch is at noon", "Deploys are on Friday"):
            await rig.command(f"remember {text}", THREAD, MINA)
        assert "only its author" in (await rig.command("forget 1", by=JOON)).text
        await rig.command("forget 1", by=MINA)
        await rig.command("forget 3")
        assert "- 2, by Mina (used only in answers to them): Lunch is at noon" in (await rig.command("show")).text
        prompt = await rig.ask()
        assert "Lunch" in prompt and "Standup" not in prompt and "Deploys" not in prompt


async def test_notes_are_refused_past_a_quarter_of_the_limit_or_when_kept_for_admins():
    async with Rig(default_tokens=100) as rig:
        assert "may take 25 tokens" in (await rig.command("remember " + "word " * 30)).text
        await rig.command("set notes admin")
        assert "only an admin" in (await rig.command("remember hello", by=MINA)).text
        assert "Notes" not in (await rig.command("show")).text


async def test_a_note_from_a_private_thread_stays_there():
    private = Place("discord:1:13", GENERAL.session, private=True)
    async with Rig() as rig:
        await rig.command("remember The bonus is secret", private)
        assert "bonus is secret" in await rig.ask("The bonus?", private)
        assert "bonus is secret" not in await rig.ask("The bonus?")


@pytest.mark.parametrize("name", ["https://discord.com/channels/1/10/{}", "{}", "The code is 4821"])
async def test_a_message_is_forgotten_by_its_link_id_or_text(name):
    async with Rig() as rig:
        said = await rig.say("The code is 4821")
        assert "Forgot 1 message" in (await rig.command(f"forget {name.format(said.id)}", by=MINA)).text
        assert "4821" not in await rig.ask("What is the code?")


async def test_listen_all_is_announced_once_in_each_channel():
    async with Rig() as rig:
        assert "every message" in (await rig.command("set listen all")).announcement
        for place in (GENERAL, THREAD, RANDOM, RANDOM):
            await rig.say("Just chatting", place, addressed=False)
        assert [post.place for post in rig.platform.posts.values()] == [RANDOM]
        assert not (await rig.command("set listen addressed")).announcement


async def test_usage_takes_the_providers_counts_and_admits_an_unknown_price():
    async with Rig(allowed_models="mystery") as rig:
        rig.model.reply = lambda request: Completion("Hi", 1_000_000, 2_000_000)
        await rig.say("Hello")
        report = (await rig.command("usage")).text
        assert "Mina (2): 3,000,000 tokens (1,000,000 in, 2,000,000 out), 1 call, cost $1.35" in report
        assert "- 2027-01-15: " in report and "- reply: " in report
        await rig.command("set model mystery")
        await rig.say("Hello", by=JOON)
        assert "1 call, cost unknown" in (await rig.command("usage")).text


async def test_the_audit_log_says_who_did_what_and_holds_nobodys_writing():
    async with PastRig() as rig:
        await rig.command("k 2 channel")
        await rig.command("set persona A secret persona")
        await rig.command("wipe server confirm")
        _, wiped, persona, k = (await rig.command("audit")).text.split("\n")
        assert wiped == "- 2027-01-15 08:00 UTC, Ada (1): wipe server, for the server"
        assert "secret" not in persona and "set k 2, in #general" in k


async def test_a_redelivered_text_command_runs_once_and_never_enters_the_history():
    async with Rig() as rig:
        call = Call(GENERAL, ADA, True, "show", message_id="55")
        assert await rig.service.command(call)
        assert await rig.service.command(call) is None
        await rig.say("Hello")
        assert "show" not in text_of(rig.model.replies[-1])


async def test_a_note_number_names_one_note_and_never_a_message():
    private = Place("discord:1:13", GENERAL.session, private=True)
    async with Rig() as rig:
        await rig.say("1", private, JOON)
        await rig.command("remember Secret", private)
        assert "note 2" in (await rig.command("remember Public")).text
        assert "Forgot 1 note" in (await rig.command("forget 1", private)).text
        assert "no such note" in (await rig.command("forget 1", private)).text


@pytest.mark.parametrize(("message_id", "left"), [(None, 0), ("55", 2)])
async def test_only_a_slash_command_widens_a_wipe_to_the_channels_threads(message_id, left):
    async with Rig() as rig:
        await rig.say("Hello", THREAD)
        await rig.service.command(Call(GENERAL, ADA, True, "wipe confirm", with_threads=True, message_id=message_id))
        assert (await rig.store.history.held([THREAD.session]))[0] == left
