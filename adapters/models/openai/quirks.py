"""Writes a request, leaving out or renaming what a server has refused."""

import base64
import re
from collections.abc import Callable, Set
from typing import Any

from adapters.models.openai import faults, tool_calls
from adapters.models.openai.profiles import Profile
from adapters.models.openai.responses import Json
from bot.domain.model_calls import ChatMessage, Request, Text


def _sent(field: str) -> Callable[[Json], bool]:
    return lambda body: field in body


def _has_images(body: Json) -> bool:
    return any(isinstance(message["content"], list) for message in body["messages"])


def _has_loose_schema(body: Json) -> bool:
    return "strict" not in body.get("response_format", {}).get("json_schema", {"strict": True})


_NO_REASONING = ("none", "minimal")
_JSON_WORDS = r"response.format|schema|json.(mode|object)|grammar|structured output"
_SYSTEM_WORDS = r"system.? (role|message|prompt)|support .system|developer instruction"
NO_TOOLS = "no tools"
THINKS = "no output limit that thinking would use up"
_LONG_LIMIT = 1_000  # tokens
RESPONSES = "tools through the Responses API"
# Each quirk has a name, a pattern for the refusals that indicate it, and a test of whether a request could cause it.
_QUIRKS: tuple[tuple[str, str, Callable[[Json], bool]], ...] = (
    (RESPONSES, r"/responses|responses api", _sent("tools")),
    ("no tool_choice", r"tool.choice", _sent("tool_choice")),
    # This goes before reasoning, so that the operator's choice of effort stands when a refusal names both.
    (NO_TOOLS, r"tool|function", _sent("tools")),
    ("no prompt_cache_options", r"prompt.cache", _sent("prompt_cache_options")),
    ("no stream_options", r"stream_options|include_usage", _sent("stream_options")),
    ("wants max_completion_tokens", r"max_completion_tokens", _sent("max_tokens")),
    ("no output limit", r"max_tokens", _sent("max_tokens")),
    ("no output limit", r"max_(completion|output)_tokens", _sent("max_completion_tokens")),
    ("no temperature", r"temperature", _sent("temperature")),
    ("some reasoning", r"\b(none|minimal|low)\b", lambda body: body.get("reasoning_effort") in _NO_REASONING),
    ("no reasoning_effort", r"reasoning|think", _sent("reasoning_effort")),
    ("no store", r"\bstore\b", _sent("store")),
    ("strict schema", r"\bstrict\b|maxitems", _has_loose_schema),
    ("no json_schema", _JSON_WORDS, lambda body: "json_schema" in body.get("response_format", ())),
    ("no response_format", _JSON_WORDS, _sent("response_format")),
    ("no images", r"image|vision|multi.?modal|content.{0,40}string", _has_images),
    ("no system role", _SYSTEM_WORDS, lambda body: body["messages"][0]["role"] == "system"),
    ("no stream", r"\bstream(ing)?\b", _sent("stream")),
    (NO_TOOLS, r"", _sent("tools")),  # Tools are the likeliest cause of a refusal that names nothing.
)
# A refusal of these may be about one request's image or value. The others are the same in every request.
_MAYBE_ONE_OFF = ("no images", "no temperature", "no system role", "no stream")
SPOILT_BY_TOOLS = (faults.EMPTY, faults.WRITTEN_CALL)
_NO_ACCESS = (faults.NO_ROUTE, faults.NO_MODEL, faults.FORBIDDEN, faults.BAD_KEY)
_LACKS = r"support|missing data|requires --"
_BAD_CALL = re.compile(r"tool.use.failed|failed to (call|parse)|tool.calls?\b")
_ABOUT_THE_SERVER = re.compile(
    r"support|unknown|unrecogni[sz]ed|extra|not (permitted|allowed|enabled)|verified|string|deprecated|\bonly\b"
)
_ABOUT_THIS_REQUEST = re.compile(r"(invalid|unsupported).image|image.(format|parse|size)|too large")


def uses_responses(body: Json, quirks: Set[str]) -> bool:
    return RESPONSES in quirks and "tools" in body


def limits_thinking(request: Request) -> bool:
    """Tells whether the output limit is for the answer alone. A reply's long limit caps the cost, so it holds."""
    return request.max_tokens is not None and (request.background or request.max_tokens < _LONG_LIMIT)


def suspect(fault: faults.Fault, request: Request, body: Json, avoided: Set[str]) -> str | None:
    """Returns the quirk that would explain a failure, if any, besides those that the request has `avoided`."""
    if fault.cause in SPOILT_BY_TOOLS and "tools" in body:
        return NO_TOOLS
    if fault.cause in _NO_ACCESS and uses_responses(body, avoided):  # A proxy or a key may not cover that API.
        return NO_TOOLS
    if fault.cause is faults.ONLY_THOUGHT and limits_thinking(request):
        return THINKS
    if fault.cause is faults.UNOFFERED_TOOL and "tool_choice" in body:  # Ollama ignores tool_choice.
        return "no tool_choice"
    if fault.status == 413 and _has_images(body):
        return "no images"
    # llama.cpp and Ollama refuse with status 500, and routers with 404.
    may_be_refusal = fault.cause in (faults.BROKEN, faults.NO_ROUTE) and re.search(_LACKS, fault.text)
    if fault.cause is faults.REFUSED or may_be_refusal:
        untried = ((name, words) for name, words, applies in _QUIRKS if name not in avoided and applies(body))
        return next((name for name, words in untried if re.search(words, fault.text)), None)
    return None


def is_lasting(fault: faults.Fault, quirk: str) -> bool:
    """One member's broken image or one server's odd temperature must not change the calls of all."""
    if fault.cause in SPOILT_BY_TOOLS:
        return False
    if quirk == NO_TOOLS:
        return not _BAD_CALL.search(fault.text) or bool(re.search(_LACKS, fault.text))
    if quirk not in _MAYBE_ONE_OFF:
        return True
    return bool(_ABOUT_THE_SERVER.search(fault.text)) and not _ABOUT_THIS_REQUEST.search(fault.text)


def request_body(request: Request, quirks: Set[str], *, stream: bool, known: Profile) -> Json:
    messages = request.messages
    if "no system role" in quirks and len(messages) > 1 and messages[0].role == "system":
        messages = (ChatMessage("user", messages[0].parts + messages[1].parts), *messages[2:])
    with_tools = request.tools and NO_TOOLS not in quirks and not (request.must_answer and "no tool_choice" in quirks)
    if request.steps and not with_tools:
        messages = (*messages[:-1], ChatMessage("user", (*messages[-1].parts, Text(tool_calls.as_text(request.steps)))))
    body: Json = {
        "model": request.model,
        "messages": [
            {"role": message.role, "content": _with_images(message, quirks) if message.images else message.content}
            for message in messages
        ],
    }
    if with_tools:
        body["messages"] += tool_calls.as_messages(request.steps)
        body["tools"] = tool_calls.definitions(request.tools)
        if request.must_answer:  # Anthropic refuses earlier calls without their tools, and a prefix cache needs them.
            body["tool_choice"] = "none"
    if stream and "no stream" not in quirks:
        body["stream"] = True
        if "no stream_options" not in quirks:
            body["stream_options"] = {"include_usage": True}
    if request.temperature is not None and "no temperature" not in quirks:
        body["temperature"] = request.temperature
    unlimited = "no output limit" in quirks or (THINKS in quirks and limits_thinking(request))
    if request.max_tokens is not None and not unlimited:
        field = "max_completion_tokens" if "wants max_completion_tokens" in quirks else known.limit_field
        body[field] = request.max_tokens + known.thinking_tokens
    if request.json_schema is not None and "no response_format" not in quirks:
        body["response_format"] = _response_format(request.json_schema, known, quirks)
    if (effort := known.reasoning_effort) and "no reasoning_effort" not in quirks:
        body["reasoning_effort"] = "low" if "some reasoning" in quirks and effort in _NO_REASONING else effort
    if known.may_store and "no store" not in quirks:
        body["store"] = False
    if known.charges_cache_writes and "no prompt_cache_options" not in quirks:
        # The default caches a prompt up to its last message, which holds the time and so never comes again.
        body["prompt_cache_options"] = {"mode": "explicit"}
    return body


def _response_format(schema: Json, known: Profile, quirks: Set[str]) -> Json:
    if "no json_schema" in quirks:
        return {"type": "json_object"}
    strict = known.strict_schema or "strict schema" in quirks
    fields = {"schema": _without_max_items(schema), "strict": True} if strict else {"schema": schema}
    return {"type": "json_schema", "json_schema": {"name": "answer", **fields}}


def _without_max_items(schema: Any) -> Any:
    if isinstance(schema, dict):
        return {key: _without_max_items(value) for key, value in schema.items() if key != "maxItems"}
    return [_without_max_items(item) for item in schema] if isinstance(schema, list) else schema


def _with_images(message: ChatMessage, quirks: Set[str]) -> str | list[Json]:
    if "no images" in quirks:
        return f"{message.content}\n[An attached image could not be read.]"
    urls = (f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}" for image in message.images)
    return [
        {"type": "text", "text": message.content},
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]
