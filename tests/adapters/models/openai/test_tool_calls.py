"""Tool calls as different servers send them, want them back, or refuse them."""

from dataclasses import replace

import pytest

from adapters.models.openai import doctor
from bot.domain.errors import ModelError
from bot.domain.model_calls import Step, ToolCall
from bot.memory.tools.definitions import TOOLS
from bot.settings.environment import parse_config
from tests.adapters.models.openai.test_client import ASK, DONE, chunk, no, whole
from tests.fakes.fake_openai import REPLY_MODEL, Script

OFFER = replace(ASK, tools=TOOLS)
SEARCH, READ = ("search", '{"query": "안녕"}'), ("read", '{"source": "1"}')
AFTER = replace(OFFER, steps=(Step((ToolCall("a", *SEARCH),), ("It is quokka",)),))


def piece(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def streamed(*pieces, finish="tool_calls"):
    return [*(chunk(tool_calls=[one]) for one in pieces), chunk(finish), DONE]


@pytest.mark.parametrize(
    "raw",
    [
        streamed(
            piece("search", "", index=0, id="a"),
            piece("read", '{"source"', index=1, id="b"),
            piece(None, SEARCH[1], index=0),
            piece(None, ': "1"}', index=1),
        ),
        streamed(piece(*SEARCH, index=0, id="a"), piece(*READ, index=0, id="b")),
        streamed(piece(*SEARCH, id=""), piece(*READ, id=""), finish="stop"),
        streamed(
            piece("search", '{"query": ', index=0, id="a"),
            piece("search", '"안녕"}', index=0, id="a"),
            piece(*READ, index=1, id="b"),
        ),
        [whole("tool_calls", content=None, tool_calls=[piece(*SEARCH, id="a"), piece(*READ, id="b")])],
        [whole("stop", content="", tool_calls=[piece(*SEARCH), piece("read", {"source": "1"})])],
    ],
)
async def test_every_shape_gives_the_same_calls_and_they_can_be_sent_back(server, model, raw):
    server.scripts.append(Script(raw=raw))
    answer = await model.complete(OFFER, [].append)
    assert [(call.name, call.arguments) for call in answer.calls] == [SEARCH, READ]
    await model.complete(replace(OFFER, steps=(Step(answer.calls, ("one", "two")),) * 2))
    ids = [message["tool_call_id"] for message in server.replies[1].messages if message["role"] == "tool"]
    assert len(set(filter(None, ids))) == 4


async def test_a_signature_and_reasoning_go_back_with_the_call_and_broken_arguments_do_not(server, model):
    signature = {"google": {"thought_signature": "abc"}}
    raw = [chunk(reasoning_content="Hmm"), *streamed(piece("search", '{"query": ', id="a", extra_content=signature))]
    server.scripts.append(Script(raw=raw))
    answer = await model.complete(OFFER, (seen := []).append)
    await model.complete(replace(OFFER, steps=(Step(answer.calls, ("Error",), answer.text, answer.reasoning),)))
    call = {
        "id": "a",
        "type": "function",
        "function": {"name": "search", "arguments": "{}"},
        "extra_content": signature,
    }
    assert server.replies[1].messages[2:] == [
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_content": "Hmm"},
        {"role": "tool", "tool_call_id": "a", "content": "Error"},
    ]
    assert not any(seen)


@pytest.mark.parametrize(
    "refusal",
    [
        no(400, "registry.ollama.ai/library/gemma3:latest does not support tools"),
        no(500, "tools param requires --jinja flag"),
        no(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        no(404, "No endpoints found that support tool use."),
        no(400, "Function tools with reasoning_effort are not supported for this model"),
        no(400, "Bad request"),
    ],
)
async def test_a_server_that_refuses_tools_is_asked_once(server, model, refusal):
    server.scripts.append(Script(refusal=refusal))
    for _ in range(2):
        assert (await model.complete(OFFER)).text.startswith("Noted.")
    assert [bool(call.tools) for call in server.replies] == [True, False, False]
    assert not model.takes_tools(REPLY_MODEL)


@pytest.mark.parametrize(
    ("asked", "refusal"),
    [(OFFER, no(400, "Failed to call a function.", code="tool_use_failed")), (AFTER, no(400, "Invalid role: tool"))],
)
async def test_one_bad_call_or_result_does_not_turn_tools_off(server, model, asked, refusal):
    server.scripts.append(Script(refusal=refusal))
    await model.complete(asked)
    assert "tools" not in server.replies[1].body and model.takes_tools(REPLY_MODEL)
    assert ("It is quokka" in server.replies[1].prompt) == bool(asked.steps)


@pytest.mark.parametrize(
    "first", [Script(refusal=no(400, "Unknown field: tool_choice")), Script(raw=streamed(piece(*SEARCH, id="b")))]
)
async def test_where_tool_choice_is_refused_or_passed_over_the_last_step_has_no_tools(server, model, first):
    server.scripts.append(first)
    for _ in range(2):
        assert (await model.complete(replace(AFTER, must_answer=True), [].append)).text.startswith("Noted.")
    assert [call.body.get("tool_choice") for call in server.replies] == ["none", None, None]
    assert "tools" not in server.replies[-1].body and "It is quokka" in server.replies[-1].prompt
    assert model.takes_tools(REPLY_MODEL)


async def test_a_call_that_was_not_offered_is_no_reply(server, model):
    server.scripts += [Script(raw=streamed(piece(*SEARCH, id="b")))] * 5
    with pytest.raises(ModelError, match="tool"):
        await model.complete(ASK, [].append)


@pytest.mark.parametrize(
    ("script", "words", "warning"),
    [
        (Script(tool=("search", {"query": "locker code"})), "work", False),
        (Script(), "did not", True),
        (Script(refusal=no(400, "this model does not support tools")), "refuses tools", True),
    ],
)
async def test_doctor_says_whether_look_ups_work(server, script, words, warning):
    server.scripts += [Script(), script]
    checks = await doctor.check(parse_config(server.environment()))
    (found,) = (check for check in checks if check.subject == f"look-ups with {REPLY_MODEL}")
    assert (found.ok, found.warning) == (True, warning) and words in found.detail
    assert server.replies[1].body["stream"]


async def test_a_slow_look_up_is_a_warning_and_no_fault(server, monkeypatch):
    monkeypatch.setattr(doctor, "_LOOKUP_SECONDS", 0.05)
    server.scripts += [Script(), Script(delay=0.5)]
    checks = await doctor.check(parse_config(server.environment()))
    assert all(check.ok for check in checks)
    assert checks[-1].warning and "too slow" in checks[-1].detail
