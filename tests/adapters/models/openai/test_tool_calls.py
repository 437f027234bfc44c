"""Tool calls as different servers send them, want them back, or refuse them."""

from dataclasses import replace

import pytest

from adapters.models.openai import doctor
from adapters.models.openai.written_calls import WrittenCalls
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
    ("field", "kind", "text", "sealed"),
    [
        ("reasoning_details", {"type": "reasoning.text", "index": 0}, "text", {"type": "reasoning.encrypted"}),
        ("thinking_blocks", {"type": "thinking"}, "thinking", {"type": "redacted_thinking"}),
    ],
)
@pytest.mark.parametrize("stream", [True, False])
async def test_signed_reasoning_goes_back_in_whole_blocks(server, model, field, kind, text, sealed, stream):
    others = [kind | {text: "Next", "signature": "t"}, sealed | {"data": "a"}, sealed | {"data": "b"}]
    blocks = [kind | {text: "Let me", "signature": "s"}, *others]
    pieces = [kind | {text: "Let", "signature": ""}, kind | {text: " me"}, kind | {"signature": "s"}, *others]
    raw = [*(chunk(**{field: [one]}) for one in pieces), *streamed(piece(*SEARCH, id="a"))]
    server.scripts.append(Script(raw=raw if stream else [whole(tool_calls=[piece(*SEARCH)], **{field: blocks})]))
    answer = await model.complete(OFFER)
    await model.complete(replace(OFFER, steps=(Step(answer.calls, ("Found",)),)))
    assert server.replies[1].messages[2][field] == blocks


async def test_a_loosely_written_call_goes_back_tidy(server, model):
    server.scripts.append(Script(tool=("search<|channel|>commentary", "{}" + SEARCH[1])))
    await model.complete(replace(OFFER, steps=(Step((await model.complete(OFFER)).calls, ("Found",)),)))
    assert tuple(server.replies[1].messages[2]["tool_calls"][0]["function"].values()) == SEARCH


def read_letter_by_letter(text):
    """The drafts, and whether the whole is taken for a call."""
    written = WrittenCalls(TOOLS)
    return [written.before(text[:end]) for end in range(len(text) + 1)], written.are_in(text, tools_sent=True)


@pytest.mark.parametrize(
    "call",
    [
        '{"name": "search", "parameters": {"query": "x"}}',
        '[{"type": "function", "function": {"arguments": "{}", "name": "catch_up"}}]',
        "{'tool': 'search', 'query': 'x'}",
        '{"name": "search", "arguments": {"query": "cut o',
        '```json\n{\n  "name": "search",\n  "arguments": {"query": "x"}\n}\n```',
        '<tool_call>\n{"name": "browse", "arguments": {}}\n</tool_call>',
        "<tool_call>search\n<arg_key>query</arg_key>",
        "<function=search>\n<parameter=query>x</parameter>",
        '<function_calls>\n<invoke name="search">',
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="search">',
        '<｜｜DSML｜｜invoke name="search">',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>search",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.search:0",
        "<|tool_call>call:search{query:x}<tool_call|>",
        '<|python_tag|>search.call(query="x")',
        '[TOOL_CALLS]search[ARGS]{"query": "x"}',
        '```tool_code\nprint(search(query="x"))\n```',
        '[search(query="x")]',
        "catch_up()",
        '[You looked up search({"query": "x"})]',
    ],
)
def test_a_call_that_is_written_as_text_is_recognised_and_in_no_draft(call):
    for before in ("", "Let me look.\n"):
        drafts, is_call = read_letter_by_letter(before + call)
        assert is_call and all(before.startswith(draft) for draft in drafts)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "greet", "parameters": {}}',
        '{"query": "x"}',
        "{}",
        'Define it so:\n```json\n{"name": "search", "parameters": {}}\n```',
    ],
)
def test_a_whole_answer_that_only_looks_like_a_call_is_one_while_tools_are_sent(text):
    assert [WrittenCalls(TOOLS).are_in(text, tools_sent=sent) for sent in (True, False)] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "search", "version": "1.0"}',
        "Qwen wraps calls in <tool_call> tags, as in `<tool_call>{}</tool_call>`.",
        'Like this:\n```json\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n```',
        'Like this:\n```json\n{"name": "search", "arguments": {"query": "x"}}\n```\nThen send the result.',
        'Call f.read() or re.search("a", b):\n```py\nsearch(query="x")\n```',
        "[1, 2]",
        'read() returns the whole file.\nsearch("a") finds the first match.',
    ],
)
def test_an_answer_about_calls_or_json_is_no_call(text):
    assert not read_letter_by_letter(text)[1]


def spoilt(text, finish="stop"):
    return Script(raw=[*(chunk(content=letter) for letter in text), chunk(finish), DONE])


@pytest.mark.parametrize("asked", [OFFER, replace(AFTER, must_answer=True)])
@pytest.mark.parametrize("scripts", [[spoilt("<tool_call>{}")], [spoilt("")], [spoilt("", "error")] * 2])
async def test_a_model_that_tools_keep_from_answering_is_asked_without_them(server, model, asked, scripts):
    server.scripts += scripts
    answer = await model.complete(replace(asked, on_lost_try=(lost := []).append), (drafts := []).append)
    assert answer.text.startswith("Noted.") and all(map(answer.text.startswith, drafts))
    assert "tools" not in server.replies[-1].body and ("quokka" in server.replies[-1].prompt) == bool(asked.steps)
    assert len(lost) == len(scripts) and model.takes_tools(REPLY_MODEL)


async def test_a_model_that_writes_calls_even_without_tools_gives_no_reply(server, model):
    server.scripts += [spoilt("<tool_call>{}")] * 3
    with pytest.raises(ModelError, match="wrote a tool call"):
        await model.complete(AFTER, pytest.fail)


@pytest.mark.parametrize("has_called", [True, False])
async def test_only_a_model_that_never_manages_a_call_loses_its_tools(server, model, has_called):
    server.scripts += [Script(tool=SEARCH if has_called else None), *[spoilt(""), Script()] * 3]
    for _ in range(4):
        await model.complete(OFFER)
    assert model.takes_tools(REPLY_MODEL) == has_called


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
