"""What a model is sent, and what it answers."""

from collections.abc import Sequence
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
class Request:
    model: str
    messages: tuple[ChatMessage, ...]
    temperature: float | None = None
    max_tokens: int | None = None
    json_schema: dict[str, object] | None = None  # a wish: the answer may still be broken JSON
    background: bool = False  # nobody waits for it


@dataclass(frozen=True, slots=True)
class Completion:
    text: str  # never empty, and free of reasoning text
    prompt_tokens: int | None = None  # the provider's own counts, where it gives them
    completion_tokens: int | None = None
    truncated: bool = False  # it stopped at the output limit
