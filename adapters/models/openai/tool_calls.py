"""Reads tool calls from an answer's pieces, and writes them back with their results."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bot.domain.model_calls import Step, Tool, ToolCall
from bot.domain.text.strings import storable

Json = dict[str, Any]


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: object = None


class ToolCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}

    def add(self, piece: Json) -> int:
        """Returns how many characters it holds."""
        index, function = piece.get("index"), piece.get("function") or {}
        id, name, arguments = piece.get("id") or "", function.get("name") or "", function.get("arguments") or ""
        call = self._by_index.get(index)
        # Servers that send each call whole may leave `index` out, or give them all the same.
        if not call or (name and call.name and (id != call.id or not id)):
            self._calls.append(call := _Call())
            self._by_index[index] = call
        call.id, call.name = call.id or str(id), call.name or str(name)
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extra_content = piece.get("extra_content") or call.extra_content
        return len(call.arguments[-1]) + 1

    def whole(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(storable(call.id), storable(call.name), storable("".join(call.arguments)), call.extra_content)
            for call in self._calls
        )


def definitions(tools: Sequence[Tool]) -> list[Json]:
    return [
        {"type": "function", "function": {"name": one.name, "description": one.description, "parameters": one.schema}}
        for one in tools
    ]


def as_messages(steps: Sequence[Step]) -> Iterator[Json]:
    taken = set[str]()
    for step in steps:
        calls = []
        for call in step.calls:
            # Some servers give no id, or the same one each time. Mistral's templates want nine letters or digits.
            taken.add(id := call.id if call.id and call.id not in taken else f"call{len(taken):05}")
            function = {"name": call.name, "arguments": _readable(call.arguments)}
            extra = {"extra_content": call.extra_content} if call.extra_content else {}
            calls.append({"id": id, "type": "function", "function": function, **extra})
        reasoning = {} if step.reasoning is None else {"reasoning_content": step.reasoning}
        yield {"role": "assistant", "content": step.text or None, "tool_calls": calls, **reasoning}
        for sent, result in zip(calls, step.results, strict=True):
            yield {"role": "tool", "tool_call_id": sent["id"], "content": result}


def as_text(steps: Sequence[Step]) -> str:
    """For a server that cannot be given the steps as messages."""
    found = (
        f"[You looked up {call.name}({_readable(call.arguments)})]\n{result}"
        for step in steps
        for call, result in zip(step.calls, step.results, strict=True)
    )
    return "\n\n".join([*found, "[No more can be looked up. Answer now.]"])


def _readable(arguments: str) -> str:
    """Servers parse earlier calls' arguments, and refuse the request if they cannot."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    return "{}"
