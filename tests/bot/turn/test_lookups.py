"""A turn in which the model looks things up."""

import asyncio
from dataclasses import replace

import pytest

from adapters.models.embedded.model import EmbeddedModel
from adapters.tokens.estimate import estimate
from bot.domain import notices
from bot.domain.audience import OPEN, Audience
from bot.domain.errors import ModelError
from bot.domain.model_calls import Completion
from bot.memory.tools.definitions import TOKENS
from bot.settings.environment import parse_config
from tests.fakes.fake_openai import Script
from tests.fakes.rig import ADA, GENERAL, RANDOM, Rig, calling, results_of, text_of

QUESTION, SEARCH = "사물함 비밀번호?", calling("search", query="locker code")


@pytest.fixture
async def rig():
    async with Rig(default_reach="server", default_listen="all") as rig:
        rig.platform.audience = {
            GENERAL.session: Audience(OPEN.roles, name="general"),
            RANDOM.session: Audience(OPEN.roles, name="random"),
        }
        rig.source = await rig.say("The locker code is quokka", RANDOM, ADA, addressed=False)
        rig.model.reply = lambda request: "It is quokka [1]." if request.steps else SEARCH
        yield rig


async def test_a_reply_that_uses_no_tool_takes_one_call_and_keeps_what_was_recalled(rig):
    rig.model.reply = lambda request: "Hello."
    assert "quokka" in await rig.ask("What is the locker code?")
    (request,) = rig.model.replies
    assert [tool.name for tool in request.tools] == ["search", "read", "catch_up"]


async def test_a_search_does_not_repeat_the_prompt_and_is_advised_only_with_tools(rig):
    await rig.ask("What is the locker code?")
    (result,) = results_of(rig.model.replies[-1])
    assert "quokka" not in result and result.endswith("All matches are shown above.")
    assert "order newest" in rig.model.replies[0].messages[0].content
    await rig.command("set lookups 0")
    rig.model.reply = lambda request: "Hello."
    assert "overrule" in (prompt := await rig.ask()) and "order newest" not in prompt


async def test_a_result_is_a_source_for_links_why_prompt_and_erasure(rig):
    await rig.ask(QUESTION)
    first, second = rig.model.replies
    assert "quokka" not in text_of(first) and second.messages == first.messages
    link = rig.platform.link(RANDOM, rig.source.id)
    assert link in rig.posted[-1] and link in (await rig.command("why")).text
    shown = await rig.command("prompt")
    assert "quokka" in str(shown) and "locker code" in str(shown)
    await rig.service.deleted(RANDOM, [rig.source.id])
    rig.model.reply = lambda request: "Hello."
    assert "quokka" not in await rig.ask() and "quokka" not in str(await rig.command("prompt"))


async def test_results_are_numbered_after_what_was_recalled(rig):
    ladder = await rig.say("The ladder is in the shed", RANDOM, ADA, addressed=False)
    rig.now += 86_400
    gate = await rig.say("The gate opens at nine", RANDOM, ADA, addressed=False)
    rig.model.reply = lambda request: "Both [1] [2]." if request.steps else calling("search", query="gate")
    await rig.ask("Where is the ladder?")
    assert "\n[2] #random" in results_of(rig.model.replies[-1])[0]
    assert all(rig.platform.link(RANDOM, said.id) in rig.posted[-1] for said in (ladder, gate))


async def test_a_result_that_is_deleted_while_the_model_writes_is_not_used(rig):
    async def reply(request):
        if "quokka" in text_of(request):
            await rig.service.deleted(RANDOM, [rig.source.id])
            return "It is quokka."
        return "I find no answer." if request.steps else SEARCH

    rig.model.reply = reply
    await rig.say(QUESTION)
    assert rig.posted == ["I find no answer."]


async def test_a_channel_that_closes_between_two_steps_is_not_searched(rig):
    def reply(request):
        rig.platform.audience[RANDOM.session] = Audience(members={ADA.id: frozenset()}, name="random")
        return "Done." if request.steps else SEARCH

    rig.model.reply = reply
    assert "quokka" not in await rig.ask(QUESTION)


@pytest.mark.parametrize("closes_at", [1, 2])
async def test_what_was_shown_of_a_channel_that_closes_is_not_shown_again(rig, closes_at):
    """It was recalled, or it was an earlier result."""

    def reply(request):
        if len(rig.model.replies) == closes_at:
            assert "quokka" in text_of(request)
            rig.platform.audience[RANDOM.session] = Audience(members={ADA.id: frozenset()}, name="random")
        return "Done." if request.must_answer else SEARCH

    rig.model.reply = reply
    assert "quokka" not in await rig.ask("What is the locker code?" if closes_at == 1 else QUESTION)
    assert rig.posted == ["Done."]


async def test_a_channel_that_closes_during_a_tool_is_left_out(rig):
    def derive(request):
        rig.platform.audience[RANDOM.session] = Audience(members={ADA.id: frozenset()}, name="random")
        return "- The code is quokka [1]"

    for number in range(300):
        await rig.send(f"Remark {number} on the weather", RANDOM, addressed=False)
    rig.model.derive, rig.model.reply = derive, lambda request: "Done." if request.steps else calling("catch_up")
    assert "quokka" not in await rig.ask(QUESTION)
    assert rig.model.background and rig.posted == ["Done."]


async def test_each_catch_up_of_a_round_says_when_its_time_ran_out(rig, monkeypatch):
    async def derive(request):
        await asyncio.Event().wait()

    monkeypatch.setattr("bot.domain.limits.LOOKUP_SECONDS", 1)
    for number in range(300):
        await rig.send(f"Remark {number} on the weather", RANDOM, addressed=False)
    four = Completion("", calls=calling("catch_up").calls * 4)
    rig.model.derive, rig.model.reply = derive, lambda request: "Done." if request.steps else four
    assert (await rig.ask(QUESTION)).count("time ran out") == 4


@pytest.mark.parametrize("rounds", [1, 2, 8])
async def test_the_setting_is_the_number_of_rounds(rig, rounds):
    await rig.command(f"set lookups {rounds}")
    rig.model.reply = lambda request: "Done." if request.must_answer else SEARCH
    await rig.say(QUESTION)
    assert len(rig.model.replies) == rounds + 1 and rig.posted == ["Done."]


@pytest.mark.parametrize("setting", ["lookups 0", "strategy window", "strategy summary"])
async def test_no_tools_are_offered_where_they_are_off(rig, setting):
    await rig.command(f"set {setting}")
    rig.model.reply = lambda request: "Hello."
    await rig.ask()
    assert rig.model.replies[0].tools == ()


async def test_the_embedded_model_is_offered_no_tools(rig):
    # The client inside it takes tools, and so would its server.
    rig.core.model = model = EmbeddedModel(parse_config({"BACKSCROLL_CONTEXT_WINDOW": "8192"}))
    rig.model.reply, model.complete = lambda request: "Hello.", rig.model.complete
    await rig.ask()
    assert [request.tools for request in rig.model.replies] == [()]


async def test_the_operator_sets_a_ceiling():
    async with Rig(max_lookups=0) as rig:
        assert "0" in (await rig.command("set lookups 2")).text
        await rig.ask()
        assert rig.model.replies[0].tools == ()


async def test_every_step_counts_in_usage_and_towards_the_days_budget(rig):
    rig.model.reply = lambda request: (
        Completion("Done.", 700, 7) if request.steps else Completion("", 500, 5, calls=SEARCH.calls)
    )
    await rig.ask(QUESTION)
    usage = (await rig.command("usage")).text
    assert "look-up" in usage and "1,212" in usage
    await rig.command("set daily-tokens 2550")
    await rig.say(QUESTION)
    assert len(rig.model.replies) == 3 and len(rig.posted) == 2 and "budget of 2,550" in rig.posted[-1]


@pytest.mark.parametrize("window", [1500, 2048, 4096, 8192])
async def test_no_step_passes_the_context_window(rig, window):
    for number in range(400):
        await rig.send(f"Remark {number} on the locker and its code", RANDOM, addressed=False)
    await rig.command("set lookups 8")
    rig.model.window, greedy = window, replace(SEARCH, calls=calling("read", channel="random").calls * 30)
    rig.model.reply = lambda request: greedy if request.tools and not request.must_answer else "Done."
    await rig.say(QUESTION)
    assert rig.posted == ["Done."]
    assert all(estimate(text_of(one)) + TOKENS * bool(one.tools) < window * 0.9 for one in rig.model.replies)


async def test_a_failure_after_a_look_up_gives_one_notice(rig):
    def reply(request):
        if request.steps:
            raise ModelError("the model is down")
        return SEARCH

    rig.model.reply = reply
    await rig.say(QUESTION)
    (post,) = rig.posted
    assert "the model is down" in post


async def test_words_before_a_call_give_way_to_a_sign_of_work_and_then_to_the_reply(rig):
    async def shows(text):
        async with asyncio.timeout(10):
            while text not in "".join(rig.posted):
                await asyncio.sleep(0.01)

    async def reply(request):
        if request.steps:
            await shows(notices.LOOKING)
            return "Done."
        rig.model.on_text(text := "Let me see what was said about that, which may take a moment. ")
        await shows("Let me see")
        return replace(SEARCH, text=text)

    await rig.command("set stream on")
    rig.model.reply = reply
    await rig.say(QUESTION)
    assert rig.posted == ["Done."]


async def test_ask_looks_things_up_too(rig):
    assert rig.platform.link(RANDOM, rig.source.id) in (await rig.command(f"ask {QUESTION}")).text
    assert not rig.posted


async def test_a_member_sees_one_reply_with_a_link_to_what_the_model_found(chat):
    await chat.start(listen="all", reach="server", stream="on")
    source = chat.say(chat.random, "The locker code is quokka", mention=None)
    await chat.until(lambda: chat.bot.stores("quokka"), "the message to be stored")
    chat.model.scripts += [Script(tool=("search", {"query": "locker code"})), Script(["It is here [1]."])]
    await chat.ask(chat.thread(), QUESTION)
    await chat.settle()
    (post,) = chat.posts
    assert chat.platform.link(source) in post.text
