"""Reads tool calls from an answer's pieces, and writes them back with their results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from adapters.models.openai.responses import REASONING_ITEMS, Json
from bot.domain.model_calls import Step, Tool, ToolCall
from bot.domain.text.strings import storable
from bot.memory.tools.arguments import as_object, tool_name

# OpenRouter, LiteLLM and OpenAI send signed blocks of reasoning in these fields.
_SIGNED_REASONING = ("reasoning_details", "thinking_blocks", REASONING_ITEMS)
_STREAMED_TEXT = ("text", "summary", "thinking")  # These fields of such a block arrive in pieces.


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
        self._blocks: dict[str, list[list[Json]]] = {}  # Each field has blocks, and each block has pieces.

    def add(self, part: Json) -> int:
        """Takes a message or a delta. Returns how many characters it keeps of it."""
        size = sum(map(self._add_call, part.get("tool_calls") or ()))
        for name in _SIGNED_REASONING:
            for piece in part.get(name) or ():
                blocks = self._blocks.setdefault(name, [])
                if not (blocks and _continues(blocks[-1][-1], piece)):
                    blocks.append([])
                blocks[-1].append(piece)
                size += 1 + sum(len(piece.get(key) or "") for key in (*_STREAMED_TEXT, "data", "signature"))
        return size

    def _add_call(self, piece: Json) -> int:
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
        signed = {name: list(map(_joined, blocks)) for name, blocks in self._blocks.items()}
        return tuple(
            ToolCall(
                storable(call.id),
                tool_name(storable(call.name)),
                storable("".join(call.arguments)),
                call.extra_content,
                signed if signed and not at else None,
            )
            for at, call in enumerate(self._calls)
        )


def _continues(last: Json, piece: Json) -> bool:
    """A streamed block ends with its signature, which the provider checks against the block's whole text."""
    same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    return same_block and not any(last.get(key) for key in ("signature", "data", "encrypted_content"))


def _joined(pieces: list[Json]) -> Json:
    block = pieces[0] | {key: value for piece in pieces for key, value in piece.items() if value}
    texts = (key for key in _STREAMED_TEXT if isinstance(block.get(key), str))
    return block | {key: "".join(str(piece.get(key) or "") for piece in pieces) for key in texts}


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
        reasoning: Json = {} if step.reasoning is None else {"reasoning_content": step.reasoning}
        for call in step.calls:
            reasoning |= call.signed_reasoning or {}
        yield {"role": "assistant", "content": step.text or None, "tool_calls": calls, **reasoning}
        for sent, result in zip(calls, step.results, strict=True):
            yield {"role": "tool", "tool_call_id": sent["id"], "content": result}


def as_text(steps: Sequence[Step]) -> str:
    """Writes the steps as text, for a server that cannot take them as messages."""
    found = (
        f"[You looked up {call.name}({_readable(call.arguments)})]\n{result}"
        for step in steps
        for call, result in zip(step.calls, step.results, strict=True)
    )
    return "\n\n".join([*found, "[No more can be looked up. Answer now.]"])


def _readable(arguments: str) -> str:
    """Servers parse earlier calls' arguments, and refuse the request if they cannot."""
    return storable(json.dumps(as_object(arguments) or {}, ensure_ascii=False))
