"""Puts an answer together from a whole response or from a stream's chunks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from adapters.models.openai import faults
from adapters.models.openai.faults import Fault
from adapters.models.openai.reasoning import Visible
from adapters.models.openai.tool_calls import ToolCalls
from adapters.models.openai.written_calls import WrittenCalls
from bot.domain.model_calls import Completion
from bot.domain.text.strings import storable

DONE = object()  # This stands for a stream's last line, `[DONE]`.
_MAX_CHARACTERS = 2_000_000  # This is far past any model's output limit.
_ABORTED = ("error", "abort", "insufficient_system_resource")
_DRAFT_STEP = 64  # Each draft is the whole text, so sending one per 1/64 of growth keeps the work linear.
_CHARACTERS_PER_TOKEN = 4
_MOST_TOKENS_A_BYTE = 2 / 3
_SURROGATE_PAIRS = re.compile(r"(?:[\ud800-\udbff][\udc00-\udfff])+")


class ResponseReader:
    def __init__(
        self,
        on_text: Callable[[str], None] | None,
        written_calls: WrittenCalls | None = None,
        as_chunks: Callable[[Any], Iterator[Any]] | None = None,
        *,
        opens_in_thought: bool,
    ) -> None:
        """Drafts leave out `written_calls`. `as_chunks` translates what is not a chat completion."""
        self.written_calls, self._as_chunks = written_calls, as_chunks
        self.begun = False  # Once the server has begun to answer, it bills the prompt.
        self.visible = Visible(opens_in_thought)
        self.finish: str | None = None
        self._on_text = on_text
        self._shown, self._shown_tagged = 0, False
        self._usage: dict[str, Any] = {}
        self._characters = self._called = self._bytes = 0
        self._calls = ToolCalls()
        self._reasoning: list[str] = []

    def read(self, payloads: Iterable[Any]) -> None:
        try:
            for payload in payloads:
                if payload is DONE:
                    self.finish = self.finish or "stop"
                else:
                    for chunk in self._as_chunks(payload) if self._as_chunks else (payload,):
                        self._take(chunk)
        except (AttributeError, TypeError, LookupError):
            raise Fault(faults.GARBLED) from None
        visible = self.visible
        grown = visible.size - self._shown > self._shown // _DRAFT_STEP or visible.tagged != self._shown_tagged
        if self._on_text and grown and not visible.may_be_reasoning:
            self._shown, self._shown_tagged = visible.size, visible.tagged
            if text := self.written_calls.before(visible.so_far()) if self.written_calls else visible.so_far():
                self._on_text(_join_surrogates(text))

    def completion(self) -> Completion:
        if self.finish is None:
            raise Fault(faults.CUT_OFF if self._characters else faults.EMPTY)
        if self.finish in _ABORTED:
            raise Fault(faults.CUT_OFF)
        if self.finish == "content_filter":
            raise Fault(faults.FILTERED)
        truncated = self.finish == "length"
        text = self.visible.whole(truncated)
        if calls := self._calls.whole():  # The reason to finish does not tell, since Gemini gives "stop".
            text, reasoning = _join_surrogates(text), storable("".join(self._reasoning)) if self._reasoning else None
            return replace(self._counted(), text=text, truncated=truncated, calls=calls, reasoning=reasoning)
        if not text or (truncated and self.visible.may_be_reasoning):
            raise Fault(faults.ONLY_THOUGHT if truncated else faults.EMPTY)
        return replace(self._counted(), text=_join_surrogates(text), truncated=truncated)

    def lost(self) -> Completion:
        """Returns what this try costs if it gives no answer. A stream that breaks off brings no figures."""
        received = -(-(self._characters + self._called) // _CHARACTERS_PER_TOKEN)
        counted = self._counted()
        return replace(counted, completion_tokens=counted.completion_tokens or received)

    def _counted(self) -> Completion:
        details = self._usage.get("prompt_tokens_details")
        read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
        prompt, completion = _count(self._usage, "prompt_tokens") or None, self._output_tokens() or None
        if not completion and self.mostly_thought:  # Otherwise the caller counts the visible text.
            completion = self._characters // _CHARACTERS_PER_TOKEN + 1
        return Completion("", prompt, completion, cached_tokens=read, cache_write_tokens=written)

    @property
    def mostly_thought(self) -> bool:
        thinking = _count(self._usage.get("completion_tokens_details"), "reasoning_tokens") or self._unlisted_tokens()
        if thinking:
            return 2 * thinking > self._output_tokens()
        # Anthropic neither sends nor lists its thinking, which shows as more tokens than the text could take.
        hidden = _count(self._usage, "completion_tokens") > _MOST_TOKENS_A_BYTE * self._bytes
        return hidden or self._characters > 2 * self.visible.size

    def _output_tokens(self) -> int:
        return _count(self._usage, "completion_tokens") + self._unlisted_tokens()

    def _unlisted_tokens(self) -> int:
        """Counts the tokens that appear only in `total_tokens`, which is where Gemini counts its thinking."""
        rest = _count(self._usage, "total_tokens") - _count(self._usage, "completion_tokens")
        return max(0, rest - prompt) if (prompt := _count(self._usage, "prompt_tokens")) else 0

    def _take(self, payload: Any) -> None:
        if error := payload.get("error"):
            raise faults.refusal_in_answer(error)
        self.begun = True
        if isinstance(usage := payload.get("usage"), dict):
            self._usage = usage
        if not (choices := payload.get("choices")):
            return
        choice = choices[0]
        whole = "delta" not in choice and "message" in choice
        part = choice.get("message" if whole else "delta") or {}
        self.finish = choice.get("finish_reason") or self.finish or ("stop" if whole else None)
        if thought := part.get("reasoning_content") or part.get("reasoning"):
            self.visible.may_close = False  # The server has taken the reasoning out, so no closing tag is to come.
        if isinstance(kept := part.get("reasoning_content"), str):
            self._reasoning.append(kept)
        self._called += self._calls.add(part)
        content = part.get("content") or part.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block.get("type") == "text")
        self.visible.add(content)
        self._bytes += len(content.encode(errors="replace"))
        self._characters += len(content) + len(thought or "")
        if self._characters + self._called > _MAX_CHARACTERS:
            raise Fault(faults.ENDLESS)


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and 0 < count < 2**31 else 0


def _join_surrogates(text: str) -> str:
    """Some servers send the two halves of an emoji in two chunks."""
    return storable(_SURROGATE_PAIRS.sub(lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), text))
