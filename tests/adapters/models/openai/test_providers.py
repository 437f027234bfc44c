"""Current hosted models: what is known of them, what they are sent, and what they cost."""

import json
import logging
import subprocess
import sys
from dataclasses import replace

import pytest

from adapters.models import make_model
from adapters.models.openai import doctor
from adapters.models.openai.profiles import profile
from bot.domain.errors import InputError
from bot.domain.model_calls import ChatMessage, Image, Request, Step
from bot.memory.tools.definitions import TOOLS
from bot.monitoring.logs import set_up_logging
from bot.settings.environment import parse_config
from tests.adapters.models.openai.test_client import DONE, chunk, no
from tests.fakes.fake_openai import FakeOpenAI, Script
from tests.fakes.loopback import Refusal

SCHEMA = {"type": "object", "properties": {"facts": {"type": "array", "maxItems": 3}}}


class Served:
    """A client, and a server that has one model under the given name."""

    def __init__(self, name, **variables):
        self.server, self.variables, self.bodies = FakeOpenAI(), variables, []
        self.server.reply_model = name
        self.request = Request(name, (ChatMessage("user", "Hello"),))

    async def __aenter__(self):
        await self.server.__aenter__()
        self.config = parse_config(self.server.environment() | self.variables)
        self.model = make_model(self.config)
        return self

    async def __aexit__(self, *error):
        await self.model.close()
        await self.server.__aexit__(*error)

    async def ask(self, **fields):
        return await self.model.complete(replace(self.request, **fields), len)

    @property
    def sent(self):
        return self.server.replies[-1].body


def usage(**figures):
    return f"data: {json.dumps({'choices': [], 'usage': figures})}\n\n".encode()


async def test_the_default_model_is_priced_and_is_told_neither_to_reason_nor_to_store():
    config = parse_config({"OPENAI_API_KEY": "sk-x"})
    assert config.prices.cost(config.model, 1e6, 1e6) < 1
    assert config.prices.cost("text-embedding-3-small", 1e6, 0) == 0.02
    async with Served(config.model, BACKSCROLL_MODEL="") as served:
        await served.ask(temperature=0.5)
    assert (served.sent["reasoning_effort"], served.sent["store"], served.sent["temperature"]) == ("none", False, 0.5)


@pytest.mark.parametrize(
    ("name", "chosen", "sent"),
    [("gpt-6-luna", "high", "high"), ("gpt-6-luna", "default", None), ("qwen3", "none", "none"), ("qwen3", "", None)],
)
async def test_the_operator_chooses_how_much_a_model_thinks(name, chosen, sent):
    async with Served(name, BACKSCROLL_REASONING_EFFORT=chosen) as served:
        await served.ask()
    assert served.sent.get("reasoning_effort") == sent
    assert ("store" in served.sent) == name.startswith("gpt")


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("deepseek-v4-flash", "https://api.deepseek.com"),
        ("deepseek-flash", "http://127.0.0.1:4000/v1"),
        ("claude-sonnet-5-5", "https://api.anthropic.com/v1/"),
        ("anthropic/claude-opus-5", "https://openrouter.ai/api/v1"),
        ("gemini-3.8-flash", "https://generativelanguage.googleapis.com/v1beta/openai/"),
        ("models/gemini-2.5-pro", "https://generativelanguage.googleapis.com/v1beta/openai/"),
        ("gemini-3.1-pro-preview", "https://proxy.invalid/v1"),
    ],
)
def test_a_current_models_window_and_price_are_known(name, url):
    prices = parse_config({"OPENAI_BASE_URL": url}).prices
    assert profile(name, url).window >= 1_000_000
    assert prices.cost(name, 1_000, 0) > 0 < prices.cost(name, 0, 1_000)
    # A day's sum is no long prompt, which would cost more a token.
    assert prices.cost(name, 5e6, 0) == pytest.approx(5_000 * prices.cost(name, 1_000, 0))


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("deepseek-r1", "https://ollama.invalid/v1"),
        ("deepseek-v4-flash:q4", "https://ollama.invalid/v1"),
        ("deepseek-v4-flash", "http://localhost:11434/v1"),
        ("gpt-oss-20b", "http://127.0.0.1:8080/v1"),
    ],
)
def test_a_local_copy_gets_neither_a_hosts_window_nor_its_price(name, url):
    assert profile(name, url).window == 4_096
    assert parse_config({"OPENAI_BASE_URL": url}).prices.cost(name, 1, 1) is None


def test_an_open_model_at_a_host_has_that_hosts_window():
    assert profile("openai/gpt-oss-120b", "https://api.groq.com/openai/v1").window == 131_072


def test_a_model_newer_than_the_list_has_room_but_no_price_until_the_operator_gives_one():
    assert profile("claude-novel-9").window == 128_000
    assert parse_config({"OPENAI_API_KEY": "k"}).prices.cost("claude-novel-9", 1, 1) is None
    prices = parse_config({"BACKSCROLL_PRICES": "claude-novel-9=1/2,gpt-6-luna=3/4"}).prices
    assert (prices.cost("claude-novel-9", 1e6, 1e6), prices.cost("gpt-6-luna", 1e6, 1e6)) == (3, 7)


def test_the_list_needs_no_network_and_the_embedded_model_does_not_need_the_list():
    script = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from adapters.models.openai.profiles import profile
from bot.settings.environment import parse_config
config = parse_config({})
print(config.prices.cost(config.model, 9, 9), profile(config.model).window, "genai_prices" in sys.modules)
print(profile("gpt-4o-mini").window)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.0 4096 False\n128000\n"


@pytest.mark.parametrize(
    ("name", "refused", "refusal", "instead"),
    [
        ("gpt-5.2", '"none"', no(400, "'reasoning_effort' does not support 'none' with this model"), '"low"'),
        ("gpt-5.2", "reasoning_effort", no(400, "Unrecognized request argument: reasoning_effort"), "store"),
        ("gpt-6-luna", "prompt_cache", no(400, "Unknown parameter: 'prompt_cache_options'"), "store"),
        ("gpt-6-luna", '"store"', Refusal(400, [{"error": {"message": 'Unknown name "store"'}}]), "reasoning_effort"),
        ("claude-opus-5", "temperature", no(400, "`temperature` is deprecated for this model."), '"strict": true'),
        ("my-alias", "maxItems", no(400, "response_format.json_schema.strict: Field required"), '"strict": true'),
        ("deepseek-flash", "json_schema", no(400, "This response_format type is unavailable now"), "json_object"),
        ("deepseek-flash", "max_tokens", no(400, "Invalid max_tokens value, the range is [1, 8192]"), "temperature"),
    ],
)
async def test_a_refused_parameter_is_learned_once(name, refused, refusal, instead):
    async with Served(name) as served:
        served.server.objection = lambda body: refusal if refused in json.dumps(body) else None
        for _ in range(3):
            await served.ask(temperature=0.5, max_tokens=50, json_schema=SCHEMA)
    assert len(served.server.refused) == 1
    assert instead in json.dumps(served.sent)


async def test_claude_gets_a_strict_schema_without_max_items():
    async with Served("claude-sonnet-5-5") as served:
        await served.ask(json_schema=SCHEMA)
    schema = {"type": "object", "properties": {"facts": {"type": "array"}}}
    assert served.sent["response_format"]["json_schema"] == {"name": "answer", "schema": schema, "strict": True}


@pytest.mark.parametrize(
    ("figures", "counted"),
    [
        ({"completion_tokens": 5, "total_tokens": 515}, 505),
        ({"completion_tokens": 505, "total_tokens": 515, "completion_tokens_details": {"reasoning_tokens": 500}}, 505),
        ({}, 501),
    ],
)
async def test_thinking_is_counted_once_wherever_it_is_reported(figures, counted):
    async with Served("thinker") as served:
        thought = chunk(reasoning_content="hmm " * 500)
        served.server.scripts.append(
            Script(raw=[thought, chunk(content="Hi"), usage(prompt_tokens=10, **figures), DONE])
        )
        assert (await served.ask()).completion_tokens == counted


@pytest.mark.parametrize("name", ["claude-sonnet-5-5", "bedrock/us.anthropic.claude-opus-5"])
async def test_claude_has_room_to_think_within_its_output_limit(name):
    async with Served(name) as served:
        await served.ask(max_tokens=100)
    assert served.sent["max_tokens"] == 16_100


@pytest.mark.parametrize(("options", "written"), [("taken", 0), ("refused", 2001)])
async def test_the_default_model_writes_no_cache_and_any_write_is_reported(options, written):
    async with Served("gpt-6-luna") as served:
        if options == "refused":
            served.server.scripts.append(Script(refusal=no(400, "Unknown parameter: 'prompt_cache_options'")))
        completion = await served.ask(messages=(ChatMessage("user", "word" * 2000),))
    assert (completion.prompt_tokens, completion.cache_write_tokens) == (2001, written)


@pytest.mark.parametrize("on_text", [None, len])
async def test_the_largest_models_look_things_up_through_the_responses_api(on_text):
    async with Served("gpt-6-astra") as served:
        picture = ChatMessage("user", "Whose is it?", (Image("image/png", b"png"),))
        request = replace(served.request, messages=(picture,), tools=TOOLS, temperature=0.5)
        served.server.scripts.append(Script(tool=("search", {"query": "locker"})))
        first = await served.model.complete(request, on_text)
        refusals, steps = len(served.server.refused), (Step(first.calls, ("It is Joon's",)),)
        last = await served.model.complete(replace(request, steps=steps, must_answer=True), on_text)
    assert (last.text, last.completion_tokens, len(served.server.refused)) == ("Noted. ack2z", 4, refusals)
    assert [served.sent[key] for key in ("store", "tool_choice", "reasoning")] == [False, "none", {"effort": "low"}]
    question, reasoning, call, result = served.sent["input"]
    assert [part["type"] for part in question["content"]] == ["input_text", "input_image"]
    assert reasoning["encrypted_content"] and result["output"] == "It is Joon's"
    assert (call["name"], call["arguments"]) == ("search", '{"query": "locker"}')


async def test_a_proxy_without_the_responses_api_still_gets_replies():
    async with Served("gpt-6-astra") as served:
        served.server.objection = lambda body: no(404, "Not Found") if "input" in body else None
        assert (await served.ask(tools=TOOLS)).text == "Noted. ack1z"
        assert not served.model.takes_tools("gpt-6-astra")


@pytest.mark.parametrize(("thought", "content"), [("hmm " * 99, ""), ("hmm " * 99, "They ta"), (None, "They ta")])
async def test_a_summary_that_thinking_cut_short_is_asked_again_and_both_tries_are_counted(thought, content):
    async with Served("qwen3") as served:
        cut = [chunk("length", reasoning=thought, content=content), usage(prompt_tokens=10, completion_tokens=100)]
        served.server.scripts.append(Script(raw=cut))
        completion = await served.ask(max_tokens=100, background=True, on_lost_try=(lost := []).append)
        await served.ask(max_tokens=100, background=True)
    assert [(one.prompt_tokens, one.completion_tokens) for one in (*lost, completion)] == [(10, 100), (2, 4)]
    assert [call.body.get("max_tokens") for call in served.server.replies] == [100, None, None]


@pytest.mark.parametrize(
    "text",
    [
        "anthropic-workspace-id: wrkspc_hunter2, X-Tags: a=b c",
        "anthropic-workspace-id=wrkspc_hunter2;X-Tags=a=b c",
        '{"anthropic-workspace-id": "wrkspc_hunter2", "X-Tags": "a=b c"}',
    ],
)
async def test_the_operators_headers_are_sent_and_never_shown(text, capsys, monkeypatch):
    async with Served("claude-opus-5", BACKSCROLL_MODEL_HEADERS=text) as served:
        await served.ask()
    [headers] = served.server.headers
    assert (headers["anthropic-workspace-id"], headers["x-tags"]) == ("wrkspc_hunter2", "a=b c")
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(served.config)
    logging.getLogger("openai").warning("sent wrkspc_hunter2")
    shown = capsys.readouterr().err + repr(served.config)
    assert "sent [secret]" in shown and "hunter2" not in shown


@pytest.mark.parametrize("text", ["hunter2", "a b: hunter2", "a: hunter2é", '{"a": ["hunter2"]}', '{"hunter2'])
def test_bad_headers_are_refused_without_being_quoted(text):
    with pytest.raises(InputError, match="BACKSCROLL_MODEL_HEADERS must be") as refusal:
        parse_config({"BACKSCROLL_MODEL_HEADERS": text})
    assert "hunter2" not in str(refusal.value)


async def test_doctor_warns_of_the_shutdown_of_each_model_in_use():
    async with Served("gpt-4o-mini", BACKSCROLL_EMBEDDINGS="openai", BACKSCROLL_MAX_LOOKUPS="0") as served:
        served.server.shutdown_dates = {
            "gpt-4.1-nano": "soon",
            "gpt-4o-mini": "2027-01-14",
            "text-embedding-3-small": "2028-02-03T00:00:00Z",
            "unused": "2027-01-01",
        }
        checks = await doctor.check(served.config)
    chat, embedding = (f"{check.subject} {check.detail}" for check in checks if check.warning)
    assert "gpt-4o-mini" in chat and "2027-01-14" in chat
    assert "text-embedding-3-small" in embedding and "2028-02-03" in embedding
    assert all(check.ok for check in checks)
