"""What a model is sent, and what it answers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class ChatMessage:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[Image, ...] = ()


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
