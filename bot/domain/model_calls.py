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
    arguments: Mapping[str, str]  # each with its description; all are strings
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
    arguments: str  # as the model wrote them, so the JSON may be broken
    extra_content: object = None  # the provider's own, which it wants back
    # An answer's first call carries the provider's signed reasoning, by the field in which that goes back.
    signed_reasoning: Mapping[str, object] | None = None

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@dataclass(frozen=True, slots=True)
class Step:
    """A model's tool calls, each with its result."""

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
    json_schema: dict[str, object] | None = None  # a wish: the answer may still be broken JSON
    background: bool = False  # nobody waits for it
    tools: tuple[Tool, ...] = ()
    steps: tuple[Step, ...] = ()  # they follow the messages
    must_answer: bool = False  # the tools are only given so that the steps can be read
    # It is told the tokens of each try that the provider bills and that gives no answer, even if the call then fails.
    on_lost_try: "Callable[[Completion], None] | None" = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str  # free of reasoning text, and never empty unless there are calls
    prompt_tokens: int | None = None  # the provider's own counts, where it gives them
    completion_tokens: int | None = None
    truncated: bool = False  # it stopped at the output limit
    calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None  # that led to the calls, if the provider wants it back with their results
    cached_tokens: int = 0  # the part of `prompt_tokens` that was read from the provider's cache
    cache_write_tokens: int = 0  # the part of `prompt_tokens` that was written to it
