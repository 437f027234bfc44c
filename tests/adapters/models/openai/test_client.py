"""The model client, through the real SDK, against a loopback server that behaves as providers do."""

import asyncio
import json
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from adapters.models.openai import client, doctor
from bot.domain.errors import ContextOverflowError, ModelError
from bot.domain.model_calls import ChatMessage, Completion, Image, Request
from bot.settings.environment import parse_config
from tests.fakes.fake_openai import BACKGROUND_MODEL, REPLY_MODEL, Script
from tests.fakes.loopback import Refusal

ASK = Request(REPLY_MODEL, (ChatMessage("system", "Be brief."), ChatMessage("user", "Mina: 안녕")))
PICTURE = replace(ASK, messages=(ChatMessage("user", "What is this?", (Image("image/png", b"png"),)),))
DONE = b"data: [DONE]\n\n"


def chunk(finish=None, **delta):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n".encode()


def whole(finish="stop", **message):
    return json.dumps({"choices": [{"message": message, "finish_reason": finish}]}).encode()


def no(status, message="", headers=None, **fields):
    return Refusal(status, {"error": {"message": message, **fields}}, headers)


async def test_a_request_holds_only_what_was_asked_for(server, model):
    assert await model.complete(ASK) == Completion("Noted. ack1z", 5, 4)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Mina: 안녕"}]
    assert server.replies[0].body == {"model": REPLY_MODEL, "messages": messages, "store": False}


async def test_a_stream_grows_and_brings_its_usage(server, model):
    server.scripts.append(Script(["One", " two", " three"], pace=0.01))
    seen = []
    assert await model.complete(ASK, seen.append) == Completion("One two three ack1z", 5, 5)
    assert len(seen) > 1
    assert seen[-1] == "One two three ack1z"
    assert all(seen[-1].startswith(text) for text in seen)


async def test_images_go_as_data_urls(server, model):
    await model.complete(PICTURE)
    assert server.replies[0].messages[0]["content"][1]["image_url"] == {"url": "data:image/png;base64,cG5n"}


async def test_a_base_url_needs_no_key_and_gets_no_other_credential(server, connect, monkeypatch):
    monkeypatch.setattr("tests.fakes.fake_openai.KEY", "none")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-admin")
    assert (await connect(OPENAI_API_KEY="").complete(ASK)).text == "Noted. ack1z"


@pytest.mark.parametrize(
    "raw",
    [
        [b'data: {"choices": []}\n\n', b": ping\n\n", chunk(content="Hi 🎉"), chunk("stop"), DONE],
        [chunk("stop", content="Hi 🎉").replace(b"\n", b"\r\n").replace(b"data: ", b"event: x\r\ndata:")],
        [bytes([byte]) for byte in chunk("stop", content="Hi *").replace(b"*", "🎉".encode()) + DONE],
        [chunk(content="Hi \ud83c"), chunk(content="\udf89"), chunk("stop").strip()],
        [chunk(content=None, reasoning="secret"), chunk(reasoning_content="secret"), chunk("stop", content="Hi 🎉")],
        [*(chunk(content=piece) for piece in ("<th", "ink>sec", "ret</", "think", ">\n\nHi 🎉")), chunk("stop")],
        [chunk(content="<THINK>secret</THINK>Hi 🎉"), chunk("stop")],
        [chunk(content="Hi 🎉"), DONE],
        [chunk("", content="Hi 🎉"), b"data:[DONE]"],
        [chunk(content="<|channel>thought\nsecret<channel|>Hi 🎉") + DONE + b"data: rubbish\n\n"],
        [chunk("stop", content="Hi 🎉"), b'data: {"choices": [], "usa'],
        [b"\n \n", whole(content="Hi 🎉", reasoning_content="secret")],
        [whole(None, content="secret</think>Hi 🎉")],
        [whole(content=[{"type": "thinking", "thinking": "secret"}, {"type": "text", "text": "Hi 🎉"}])],
        [whole(content=None, refusal="Hi 🎉")],
    ],
)
async def test_every_shape_of_answer_gives_its_text_and_no_reasoning(server, model, raw):
    server.scripts.append(Script(raw=raw, pace=0.001))
    seen = []
    assert (await model.complete(ASK, seen.append)).text == "Hi 🎉"
    assert not any("sec" in text or "<" in text for text in seen)


@pytest.mark.parametrize("text", ["a <b> c <", "Models write `<think>` and `</think>` tags.", "x <thing> y"])
async def test_text_that_only_looks_like_reasoning_stays(server, model, text):
    server.scripts.append(Script(raw=[*(chunk(content=letter) for letter in text), chunk("stop")]))
    assert (await model.complete(ASK, len)).text == text


async def test_a_model_seen_to_open_in_thought_is_held_back_until_it_stops_thinking(server, model):
    server.scripts.extend([Script(["secret ", "</think>", "Hi"], pace=0.01)] * 2)
    assert (await model.complete(ASK, len)).text == "Hi ack1z"
    seen = []
    await model.complete(ASK, seen.append)
    assert {text[:2] for text in seen} == {"Hi"}


async def test_an_answer_that_meets_the_output_limit_is_marked(server, model):
    server.scripts.append(Script(raw=[whole("length", content="Half")]))
    assert await model.complete(ASK) == Completion("Half", truncated=True)


async def test_a_limit_that_reasoning_uses_up_is_lifted_unless_it_caps_a_replys_cost(server, model):
    server.scripts.append(Script(raw=[whole("length", content="<think>Hmm")]))
    await model.complete(replace(ASK, max_tokens=50))
    server.scripts.append(Script(raw=[whole("length", content="<think>Hmm, let me see</think>Half")]))
    assert (await model.complete(replace(ASK, max_tokens=4000))).text == "Half"
    assert [call.body.get("max_tokens") for call in server.replies] == [50, None, 4000]


FAILURES = [
    (Script(status=500), 3, "had an error"),
    (Script(status=429), 3, "too many requests"),
    (Script(refusal=no(429, "Too many tokens, please wait")), 3, "too many requests"),
    (Script(["SECRET"], fault="cut"), 3, "broke off"),
    (Script(raw=[chunk(content="Half")]), 3, "broke off"),
    (Script(raw=[chunk(content="Half"), chunk("insufficient_system_resource"), DONE]), 3, "broke off"),
    (Script(raw=[chunk(content="<think>SECRET"), DONE]), 2, "empty"),
    (Script(raw=[DONE]), 2, "empty"),
    (Script(refusal=no(400, "This key needs the anthropic-workspace-id header")), 1, "workspace"),
    (Script(raw=[chunk(content="Half"), b'data: {"error": {"message": "SECRET"}}\n\n']), 3, "had an error"),
    (Script(raw=[chunk("error", content="Half")]), 3, "broke off"),
    (Script(fault="no-choices"), 2, "empty"),
    (Script(raw=[whole(content=" <think>SECRET</think> ")]), 2, "empty"),
    (Script(raw=[b"<html>SECRET</html>"]), 2, "no answer"),
    (Script(raw=[b'{"choices": [7]}']), 2, "no answer"),
    (Script(raw=[whole("content_filter", content="")]), 1, "content filter"),
    (Script(raw=[b'{"error": {"code": 402, "message": "SECRET"}}']), 1, "out of credit"),
    (Script(refusal=no(429, "SECRET", code="insufficient_quota")), 1, "out of credit"),
    (Script(refusal=no(429, headers={"Retry-After": "3600"})), 1, "too many requests"),
    (Script(refusal=no(503, headers={"x-should-retry": "false"})), 1, "had an error"),
    (Script(refusal=no(401, "Incorrect API key provided: SECRET")), 1, "key"),
    (Script(refusal=no(403)), 1, "does not let"),
    (Script(refusal=no(404, 'model "SECRET" not found, try pulling it first')), 1, "does not know this model"),
    (Script(refusal=Refusal(422, {"detail": [{"msg": "bad", "input": "SECRET context length"}]})), 1, "refused"),
]


@pytest.mark.parametrize(("script", "calls", "words"), FAILURES)
async def test_a_failure_is_retried_only_if_that_can_help_and_quotes_nothing(
    server, model, caplog, script, calls, words
):
    server.scripts.extend([script] * 9)
    with pytest.raises(ModelError, match=words) as failure:
        await model.complete(ASK, len)
    assert len(server.replies) == calls
    assert "SECRET" not in f"{failure.value} {caplog.text}"
    assert failure.value.__context__ is None


@pytest.mark.parametrize(
    ("script", "billed"),
    [
        (Script(raw=[chunk(content="Half of it")]), [(None, 3)] * 3),
        (Script(raw=[chunk(content="Half"), b'data: {"error": {"message": "Oops"}}\n\n']), [(None, 1)] * 3),
        (Script(fault="no-choices"), [(5, 4)] * 2),
        (Script(status=500), []),
        (Script(raw=[b'{"error": {"code": 402}}']), []),
    ],
)
async def test_every_failed_try_that_is_billed_is_reported(server, model, script, billed):
    server.scripts.extend([script] * 3)
    with pytest.raises(ModelError):
        await model.complete(replace(ASK, on_lost_try=(lost := []).append), len)
    assert [(one.prompt_tokens, one.completion_tokens) for one in lost] == billed


async def test_a_retry_starts_the_text_afresh(server, model):
    server.scripts.append(Script(["Lost", " words"], fault="cut"))
    seen = []
    assert (await model.complete(ASK, seen.append)).text == seen[-1] == "Noted. ack2z"


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry-After": "7"}, 7, 9),
        ({"Retry-After": "7", "retry-after-ms": "2500"}, 2.5, 3.2),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0, 0),
        ({"Retry-After": "nan"}, 0.001, 0.002),
    ],
)
async def test_a_retry_waits_as_long_as_the_server_asks(server, model, monkeypatch, headers, least, most):
    waits = []

    class Instant:
        async def sleep(seconds):
            waits.append(seconds)

    monkeypatch.setattr(client, "asyncio", Instant)
    server.scripts.append(Script(refusal=no(429, headers=headers)))
    await model.complete(ASK)
    assert len(waits) == 1
    assert least <= waits[0] <= most


@pytest.mark.parametrize(
    "script", [Script(gate=asyncio.Event()), Script(pace=5), Script(raw=[b": ping\n\n"] * 999, pace=0.01)]
)
async def test_a_silent_server_times_out(server, connect, script):
    server.scripts.extend([script] * 2)
    with pytest.raises(ModelError, match="too long to answer"):
        await connect(timeout=0.2).complete(ASK, len)


async def test_a_server_that_is_down_is_named_as_the_cause(connect):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="cannot be reached"):
            await connect(OPENAI_BASE_URL=f"http://127.0.0.1:{dead.getsockname()[1]}/v1").complete(ASK)


@pytest.mark.parametrize(
    ("refusal", "window"),
    [
        (no(400, code="context_length_exceeded"), 128_000),
        (no(400, "This model's maximum context length is 8192 tokens. However, 'max_tokens' is 50"), 8192),
        (no(400, "request exceeds the available context size", type="exceed_context_size_error", n_ctx=512), 512),
        (no(400, "prompt is too long: 130000 tokens > 100000 maximum"), 100_000),
        (Refusal(400, [{"error": {"message": "The input token count (9) exceeds the maximum"}}]), 128_000),
        (Refusal(422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096"}), 128_000),
        (no(429, "Request too large for gpt-4o on tokens per min (TPM)"), 128_000),
        (no(500, "Context size has been exceeded."), 128_000),
        (no(413), 128_000),
    ],
)
async def test_every_shape_of_overflow_is_told_apart_and_a_named_size_is_kept(server, model, refusal, window):
    server.scripts.append(Script(refusal=refusal))
    with pytest.raises(ContextOverflowError):
        await model.complete(replace(ASK, max_tokens=50))
    assert model.context_window(REPLY_MODEL) == window


@pytest.mark.parametrize(
    ("refused", "refusal", "instead"),
    [
        ('"stream_options"', Refusal(422, {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra"}]}), "stream"),
        ('"temperature"', no(400, "Unsupported value: 'temperature' does not support 0.5"), "max_tokens"),
        ('"max_tokens"', no(400, "'max_tokens' is not supported. Use 'max_completion_tokens'"), "max_completion"),
        ('"max_tokens"', no(400, "Unknown parameter", param="max_tokens"), "temperature"),
        ('"json_schema"', no(400, "'response_format' of type 'json_schema' is not supported"), "json_object"),
        ('"image_url"', no(500, "image input is not supported - hint: provide the mmproj"), "could not be read"),
        ('"system"', no(400, "System role not supported"), "Be brief."),
        ('"stream"', no(400, "Your organization must be verified to stream this model", param="stream"), "messages"),
    ],
)
async def test_what_a_server_refuses_is_left_out_from_then_on(server, model, refused, refusal, instead):
    server.objection = lambda body: refusal if refused in json.dumps(body) else None
    request = Request(REPLY_MODEL, (ASK.messages[0], *PICTURE.messages), 0.5, 50, {"type": "object"})
    await asyncio.gather(model.complete(request, len), model.complete(request, len))
    refusals = len(server.refused)
    await model.complete(request, len)
    assert len(server.refused) == refusals <= 2
    assert instead in json.dumps(server.replies[-1].body)
    assert model.takes_images(REPLY_MODEL) == (refused != '"image_url"')


async def test_one_broken_image_does_not_turn_images_off(server, model):
    server.scripts.append(Script(refusal=no(400, "You uploaded an unsupported image.", code="invalid_image_format")))
    await model.complete(PICTURE)
    assert "could not be read" in server.replies[1].prompt
    assert model.takes_images(REPLY_MODEL)


async def test_a_reasoning_model_gets_its_own_limit_field_with_room_to_think(server, model):
    bodies = []
    server.objection = bodies.append
    with pytest.raises(ModelError):
        await model.complete(replace(ASK, model="o3", max_tokens=50))
    assert [(body.get("max_tokens"), body["max_completion_tokens"]) for body in bodies] == [(None, 16_050)]


@pytest.mark.parametrize(
    ("name", "window", "images"),
    [
        ("gpt-4o-mini", 128_000, True),
        ("openai/gpt-4.1-nano", 1_000_000, True),
        ("ft:gpt-4o-mini:acme::1", 128_000, True),
        ("gpt-4", 8_192, False),
        ("gpt-oss:20b", 4_096, False),
        ("mistral-small:latest", 4_096, False),
        ("llama3.2-vision", 4_096, True),
        ("anything", 4_096, False),
    ],
)
async def test_a_models_name_sets_its_limits_unless_the_operator_does(model, connect, name, window, images):
    assert (model.context_window(name), model.takes_images(name)) == (window, images)
    told = connect(BACKSCROLL_CONTEXT_WINDOW="9000", BACKSCROLL_IMAGES="on")
    assert (told.context_window(name), told.takes_images(name)) == (9000, True)


async def test_cancelling_hangs_up_on_the_server_and_reports_what_was_written(server, model):
    server.scripts.append(Script(["word "] * 100_000, pace=0.01))
    begun = asyncio.Event()
    call = asyncio.create_task(model.complete(replace(ASK, on_lost_try=(lost := []).append), lambda _: begun.set()))
    await begun.wait()
    call.cancel()
    async with asyncio.timeout(20):
        while server.replies[0].ended is None:
            await asyncio.sleep(0.01)
    assert call.cancelled() and lost[0].completion_tokens > lost[0].prompt_tokens == 0


async def test_calls_do_not_queue_for_a_connection(server, model):
    gate = asyncio.Event()
    server.scripts.extend([Script(gate=gate)] * 200)
    calls = asyncio.gather(*(model.complete(ASK) for _ in range(200)))
    async with asyncio.timeout(30):
        while len(server.replies) < 200:
            await asyncio.sleep(0.01)
    gate.set()
    assert len({completion.text for completion in await calls}) == 200


async def test_doctor_tries_every_model_and_says_how_to_mend_each_fault(server):
    async def findings(**variables):
        return {check.subject: check for check in await doctor.check(parse_config(server.environment() | variables))}

    found = await findings(BACKSCROLL_ALLOWED_MODELS="missing")
    assert [subject for subject in found if found[subject].ok] == [
        f"model {REPLY_MODEL}",
        f"model {BACKGROUND_MODEL}",
        f"look-ups with {REPLY_MODEL}",
    ]
    assert "BACKSCROLL_MODEL" in found["model missing"].detail
    assert "OPENAI_API_KEY" in (await findings(OPENAI_API_KEY="wrong"))[f"model {REPLY_MODEL}"].detail
    assert "/v1" in (await findings(OPENAI_BASE_URL=server.url))[f"model {REPLY_MODEL}"].detail


def test_making_a_model_loads_no_sdk():
    script = (
        "import sys; from adapters.models import make_model; from bot.settings.environment import parse_config;"
        "make_model(parse_config({})); make_model(parse_config({'OPENAI_BASE_URL': 'http://127.0.0.1:9'}));"
        "print([name for name in ('openai', 'numpy', 'aiohttp', 'xllamacpp') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
