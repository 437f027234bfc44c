"""Holds what is known of a model before it is asked. Whatever this gets wrong, `quirks` learns from the server."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from bot.settings import hosted_models


@dataclass(frozen=True, slots=True)
class Profile:
    # Ollama cuts a longer prompt without a word, whatever the model could take, so open models get its default.
    window: int = 4_096
    images: bool = False
    limit_field: str = "max_tokens"
    thinking_tokens: int = 0  # These are added to the output limit, which hidden reasoning uses up too.
    opens_in_thought: bool = False  # The chat template writes the opening <think>.
    reasoning_effort: str = ""  # This is sent unless the operator chooses another.
    may_store: bool = False  # The provider may keep the completion unless told not to.
    charges_cache_writes: bool = False  # The provider caches every prompt at a surcharge unless told not to.
    strict_schema: bool = False  # The model takes a JSON schema only with `strict`, and without `maxItems`.


_THINKING = 16_000
_GPT = Profile(images=True, may_store=True)
_REASONER = replace(_GPT, limit_field="max_completion_tokens", thinking_tokens=_THINKING)
# The first match wins.
_FAMILIES = (
    (r"gpt-([5-9][\d.]*-)?chat", replace(_REASONER, thinking_tokens=0)),
    (r"gpt-(5\.[6-9]|[6-9])", replace(_REASONER, reasoning_effort="none", charges_cache_writes=True)),
    (r"gpt-5\.", replace(_REASONER, reasoning_effort="none")),
    (r"o1-(mini|preview)|o3-mini", replace(_REASONER, images=False)),
    (r"gpt-5|o[134](-|$)", _REASONER),
    (r"(chat)?gpt-4(o|\.|-turbo)", _GPT),
    (r"gpt-[34]", replace(_GPT, images=False)),
    (r"(.*\.)?claude-", Profile(images=True, thinking_tokens=_THINKING, strict_schema=True)),
    (r"gemini-", Profile(images=True, thinking_tokens=_THINKING)),
    (r"deepseek-(reasoner|flash|pro|v[4-9])", Profile(thinking_tokens=_THINKING)),
    (r".*(deepseek-r1|qwq|-thinking)", Profile(opens_in_thought=True)),
    (r".*(llava|vision|pixtral|[\d-]vl\b)", Profile(images=True)),
)


@lru_cache(maxsize=256)
def profile(model: str, server: str = "") -> Profile:
    name = hosted_models.plain_name(model)
    family = next((found for pattern, found in _FAMILIES if re.match(pattern, name)), Profile())
    hosted = hosted_models.find(model, server)
    return replace(family, window=hosted.window) if hosted else family
