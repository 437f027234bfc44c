"""Translates to and from the Responses API, the only one through which OpenAI's largest models take tools."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
REASONING_ITEMS = "reasoning_items"  # A chat message carries reasoning items in this field of our own.
_SAME_FIELDS = ("model", "stream", "temperature", "tool_choice", "prompt_cache_options")
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def request_body(chat: Json) -> Json:
    body = {field: chat[field] for field in _SAME_FIELDS if field in chat}
    body["input"] = [item for message in chat["messages"] for item in _items(message)]
    # A strict tool, which is the default here, can have no optional argument.
    body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in chat["tools"]]
    if limit := chat.get("max_completion_tokens") or chat.get("max_tokens"):
        body["max_output_tokens"] = limit
    if effort := chat.get("reasoning_effort"):
        body["reasoning"] = {"effort": effort}
    return body | {"store": False, "include": ["reasoning.encrypted_content"]}


def _items(message: Json) -> Iterator[Json]:
    content = message["content"]
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
        return
    yield from message.get(REASONING_ITEMS, ())
    if content:
        parts = content if isinstance(content, str) else [_part(part) for part in content]
        phase = {"phase": "commentary"} if "tool_calls" in message else {}
        yield {"role": message["role"], "content": parts, **phase}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}


def as_chunks(payload: Json) -> Iterator[Json]:
    """Yields the chunks of a chat stream that say the same as one event, or as a whole response."""
    match payload.get("type"):
        case "response.output_text.delta" | "response.refusal.delta":
            yield _chunk({"content": payload["delta"]})
        case "response.completed" | "response.incomplete" | "response.failed":
            yield from _ending(payload["response"])
        case "error":
            yield {"error": payload}
        case None:
            parts = (
                part for item in payload.get("output", ()) if item["type"] == "message" for part in item["content"]
            )
            yield _chunk({"content": "".join(part.get("text") or part.get("refusal") or "" for part in parts)})
            yield from _ending(payload)


def _ending(response: Json) -> Iterator[Json]:
    usage, output = response.get("usage") or {}, response.get("output") or ()
    yield {"usage": {key.replace("input", "prompt").replace("output", "completion"): usage[key] for key in usage}}
    yield {"error": response.get("error")}
    calls = [{"id": item["call_id"], "function": item} for item in output if item["type"] == "function_call"]
    reasoning = [item for item in output if item["type"] == "reasoning" and item.get("encrypted_content")]
    reason = (response.get("incomplete_details") or {}).get("reason", "")
    yield _chunk({"tool_calls": calls, REASONING_ITEMS: reasoning}, _FINISH_REASONS.get(reason, "stop"))


def _chunk(delta: Json, finish: str | None = None) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish}]}
