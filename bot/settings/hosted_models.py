"""Hosted models' context windows and prices, from the list that comes with `genai-prices`. It uses no network."""

import re
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# The `openai` SDK imports pydantic too, and two threads that import it at once can each get half of it.
IMPORTING = threading.Lock()
_OLLAMA_PORT = 11_434
# Behind a proxy only the name tells, and the name of an open model may as well be that of a small local copy.
_HOSTED_NAME = re.compile(
    r"(chat)?gpt-(?!oss)|o\d(-|$)|text-embedding-|claude-|gemini-|grok-|deepseek-(chat|reasoner|flash|pro|v[4-9])"
    r"|\w+stral-.*latest$"
)
_UNLISTED_WINDOW = 128_000  # A host reports an overflow, so a guess that is too high gets corrected.


Price = tuple[float, float, float, float]  # US dollars per million prompt, completion, cached and cache-write tokens


@dataclass(frozen=True, slots=True)
class Hosted:
    window: int
    price: Price | None


@cache
def load() -> list["Provider"]:
    """This takes half a second, so a process that serves others calls it in a thread before it starts."""
    with IMPORTING:
        from genai_prices.data import providers

    return providers


def plain_name(model: str) -> str:
    """Removes the maker that routers put in front, and what a fine-tuned model adds."""
    name = model.lower().rpartition("/")[2]
    return name.split(":")[1] if name.startswith("ft:") else name


def find(model: str, server: str = "", day: date | None = None) -> Hosted | None:
    """Returns None for a model that may run on the operator's own machine. `server` is the API's URL, if known."""
    return _find(model, server, day or datetime.now(UTC).date())


@lru_cache(maxsize=256)
def _find(model: str, server: str, today: date) -> Hosted | None:
    name = plain_name(model)
    by_name = _HOSTED_NAME.match(name) and ":" not in name and urlsplit(server).port != _OLLAMA_PORT
    if not (by_name or server.startswith("https:")):
        return None
    host = next((provider for provider in load() if re.match(provider.api_pattern, server)), None)
    if not (host or by_name):
        return None
    makers = [p for p in load() if by_name and p.model_match and p.model_match.is_match(name)]
    sellers = [host] if host else makers or [provider for provider in load() if provider.id == "openai"]
    spellings = (model, model.rpartition("/")[2])
    sold = _entries(sellers, spellings)
    # Where the seller's entry has no window, the maker's may. A fine-tuned model has that of its base.
    window = next((entry.context_window for entry in (*sold, *_entries(makers, (name,))) if entry.context_window), None)
    return Hosted(window or _routed_window(name) or _UNLISTED_WINDOW, _price(sold[0], today) if sold else None)


def _entries(providers: list["Provider"], names: tuple[str, ...]) -> list["ModelInfo"]:
    return [entry for p in providers for name in names if (entry := p.find_model(name, all_providers=load()))]


def _routed_window(name: str) -> int | None:
    """OpenRouter's entries, named maker/model, fill gaps in the makers' own."""
    routed = (entry for provider in load() if provider.id == "openrouter" for entry in provider.models)
    return next((e.context_window for e in routed if e.context_window and e.id.endswith(f"/{name}")), None)


def _price(entry: "ModelInfo", today: date) -> Price:
    """Returns the day's highest price for an ordinary prompt, since usage is kept without hours or sizes."""
    hours = (entry.get_prices(datetime(today.year, today.month, today.day, hour, tzinfo=UTC)) for hour in range(24))
    price = max(hours, key=lambda price: (_base(price.input_mtok), _base(price.output_mtok)))
    prompt = _base(price.input_mtok)
    read, write = (prompt if one is None else _base(one) for one in (price.cache_read_mtok, price.cache_write_mtok))
    return prompt, _base(price.output_mtok), read, write


def _base(price: object) -> float:
    return float(getattr(price, "base", price) or 0)  # type: ignore[arg-type]
