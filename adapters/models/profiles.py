"""What is known of a model by its name."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class Profile:
    # Ollama cuts a longer prompt without a word, whatever the model could take, so open models get its default.
    window: int = 4_096
    images: bool = False
    limit_field: str = "max_tokens"
    thinking_tokens: int = 0  # added to the output limit, which hidden reasoning uses up too
    opens_in_thought: bool = False  # its chat template writes the opening <think>


def _reasoner(window: int, *, images: bool = True) -> Profile:
    return Profile(window, images, "max_completion_tokens", 16_000)


# The first match wins.
_PROFILES = (
    (r"gpt-5[\d.]*-chat", Profile(128_000, True, "max_completion_tokens")),
    (r"gpt-[5-9]", _reasoner(272_000)),
    (r"o1-(mini|preview)|o3-mini", _reasoner(128_000, images=False)),
    (r"o[134](-|$)", _reasoner(200_000)),
    (r"gpt-4\.1", Profile(1_000_000, True)),
    (r"(chat)?gpt-4o|gpt-4-turbo|gpt-4\.5", Profile(128_000, True)),
    (r"gpt-4", Profile(8_192)),
    (r"gpt-3\.?5", Profile(16_385)),
    (r"claude-", Profile(200_000, True)),
    (r"gemini-", Profile(1_000_000, True, thinking_tokens=16_000)),
    (r"grok-[3-9]", Profile(131_072)),
    (r"deepseek-(chat|reasoner)", Profile(64_000)),
    (r"(mistral|ministral|codestral)-.*-?latest$(?<!:latest)", Profile(32_000)),
    (r".*(deepseek-r1|qwq|-thinking)", Profile(opens_in_thought=True)),
    (r".*(llava|vision|pixtral|[\d-]vl\b)", Profile(images=True)),
)


@lru_cache(maxsize=256)
def profile(model: str) -> Profile:
    name = model.lower().removeprefix("ft:").rpartition("/")[2]  # routers put the maker in front
    return next((found for pattern, found in _PROFILES if re.match(pattern, name)), Profile())
