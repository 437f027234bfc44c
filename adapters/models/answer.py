"""Puts an answer together from a whole response or from a stream's chunks."""

from collections.abc import Callable, Iterable
from typing import Any

from adapters.models import faults
from adapters.models.faults import Fault
from adapters.models.reasoning import Visible
from bot.text import storable
from bot.types import Completion

_MOST_CHARACTERS = 2_000_000  # far past any model's output limit


class Answer:
    def __init__(self, on_text: Callable[[str], None] | None, *, opens_in_thought: bool) -> None:
        self.visible = Visible()
        self.finish: str | None = None
        self._on_text = on_text
        self._maybe_thought = opens_in_thought
        self._shown = ""
        self._usage: dict[str, Any] = {}
        self._characters = 0

    def read(self, payloads: Iterable[Any]) -> None:
        try:
            for payload in payloads:
                self._take(payload)
        except (AttributeError, TypeError, LookupError):
            raise Fault(faults.GARBLED) from None
        if self._on_text and (self.visible.tagged or not self._maybe_thought):
            text = self.visible.so_far()
            if text and text != self._shown:
                self._shown = text
                self._on_text(_mended(text))

    def completion(self) -> Completion:
        if self.finish is None:
            raise Fault(faults.CUT_OFF if self._characters else faults.EMPTY)
        if self.finish == "error":
            raise Fault(faults.CUT_OFF)
        if self.finish == "content_filter":
            raise Fault(faults.FILTERED)
        truncated = self.finish == "length"
        text = self.visible.whole()
        if not text or (truncated and self._maybe_thought and not self.visible.tagged):
            raise Fault(faults.ONLY_THOUGHT if truncated else faults.EMPTY)
        return Completion(_mended(text), self._used("prompt_tokens"), self._used("completion_tokens"), truncated)

    def _take(self, payload: Any) -> None:
        if error := payload.get("error"):
            raise faults.refusal_in_answer(error)
        if isinstance(usage := payload.get("usage"), dict):
            self._usage = usage
        if not (choices := payload.get("choices")):
            return
        choice = choices[0]
        whole = "delta" not in choice and "message" in choice
        part = choice.get("message" if whole else "delta") or {}
        self.finish = choice.get("finish_reason") or self.finish or ("stop" if whole else None)
        if thought := part.get("reasoning_content") or part.get("reasoning"):
            self._maybe_thought = False  # the server takes it out for us
        content = part.get("content") or part.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block.get("type") == "text")
        self.visible.add(content)
        self._characters += len(content) + len(thought or "")
        if self._characters > _MOST_CHARACTERS:
            raise Fault(faults.ENDLESS)

    def _used(self, name: str) -> int | None:
        count = self._usage.get(name)
        return count if isinstance(count, int) and 0 < count < 2**31 else None


def _mended(text: str) -> str:
    """Some servers send the two halves of an emoji in two chunks."""
    return storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
