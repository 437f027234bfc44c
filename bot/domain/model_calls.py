"""What a model is sent, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Text:
    text: str


Part = Text | Image
ChatRole = Literal["system", "user", "assistant"]


@dataclass(frozen=True, slots=True, init=False)
class ChatMessage:
    role: ChatRole
    parts: tuple[Part, ...]

    def __init__(self, role: ChatRole, content: str | Sequence[Part], images: Sequence[Image] = ()) -> None:
        object.__setattr__(self, "role", role)
        object.__setattr__(self, "parts", (*([Text(content)] if isinstance(content, str) else content), *images))

    @property
    def content(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    arguments: Mapping[str, str]  # Each name has a description. All arguments are strings.
    required: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, object]:
        properties = {
            name: {"type": "string"} | ({"description": text} if text else {}) for name, text in self.arguments.items()
        }
        return {"type": "object", "properties": properties} | (
            {"required": list(self.required)} if self.required else {}
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # They are as the model wrote them, so the JSON may be broken.
    extra_content: object = None  # The provider wants this back unchanged.
    # An answer's first call carries the provider's signed reasoning, by the field in which that goes back.
    signed_reasoning: Mapping[str, object] | None = None

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@dataclass(frozen=True, slots=True)
class Step:
    """A step holds a model's tool calls, each with its result."""

    calls: tuple[ToolCall, ...]
    results: tuple[str, ...]
    text: str = ""
    reasoning: str | None = None


@dataclass(frozen=True, slots=True)
class Request:
    model: str
    messages: tuple[ChatMessage, ...]
    temperature: float | None = None
    max_tokens: int | None = None
    json_schema: dict[str, object] | None = None  # The answer may still be broken JSON.
    background: bool = False  # True if nobody waits for the answer.
    tools: tuple[Tool, ...] = ()
    steps: tuple[Step, ...] = ()  # The steps follow the messages.
    must_answer: bool = False  # If True, the tools are given only so that the steps can be read.
    # It is told the tokens of each try that the provider bills and that gives no answer, even if the call then fails.
    on_lost_try: "Callable[[Completion], None] | None" = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str  # It holds no reasoning, and is never empty unless there are calls.
    prompt_tokens: int | None = None  # The counts are the provider's own, where it gives them.
    completion_tokens: int | None = None
    truncated: bool = False  # True if the answer stopped at the output limit.
    calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None  # It is set if the provider wants its reasoning back with the calls' results.
    cached_tokens: int = 0  # This part of `prompt_tokens` was read from the provider's cache.
    cache_write_tokens: int = 0  # This part of `prompt_tokens` was written to the provider's cache.
