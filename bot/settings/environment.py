"""The operator's settings. No other module reads the environment."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path, user_data_path

from bot.domain.errors import InputError
from bot.domain.places import Place
from bot.settings import env_file, parsers
from bot.settings.budgets import BUDGET, Budget
from bot.settings.parsers import (
    ADDRESS,
    HEADERS,
    HTTP,
    LIST,
    OWN_SERVERS,
    SHARDS,
    TEXT,
    WEBSOCKET,
    Parser,
    one_of,
    whole,
)
from bot.settings.policy import CAPPED, SETTINGS, Rules
from bot.settings.prices import PRICE_LIST, Prices

EMBEDDED = "embedded"  # the model's name when no server is set
TOKENS = ("DISCORD_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_API_KEY")
_PREFIX = "BACKSCROLL_"
_OF_THE_TESTS = ("BACKSCROLL_BIN", "BACKSCROLL_TEST_")
# Other bots use these names.
_ELSEWHERE = {
    "OPENAI_API_BASE": "OPENAI_BASE_URL",
    "OPENAI_MODEL": "BACKSCROLL_MODEL",
    "DISCORD_BOT_TOKEN": "DISCORD_TOKEN",
    "SLACK_TOKEN": "SLACK_BOT_TOKEN",
}


def _variable(name: str, kind: Parser, default: Any, meaning: str, *, secret: bool = False) -> Any:
    metadata = {"variable": name, "kind": kind, "meaning": meaning, "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


# fmt: off
@dataclass(frozen=True)
class Config:
    rules: Rules

    discord_token: str = _variable("DISCORD_TOKEN", TEXT, "", "turns Discord on", secret=True)
    slack_bot_token: str = _variable(
        "SLACK_BOT_TOKEN", TEXT, "", "turns Slack on, together with `SLACK_APP_TOKEN`", secret=True)
    slack_app_token: str = _variable("SLACK_APP_TOKEN", TEXT, "", "the Socket Mode token", secret=True)
    openai_api_key: str = _variable("OPENAI_API_KEY", TEXT, "", "the model server's key", secret=True)
    openai_base_url: str = _variable(
        "OPENAI_BASE_URL", HTTP, "", "any OpenAI-compatible server; with no key and no URL the embedded model answers")
    model: str = _variable("BACKSCROLL_MODEL", parsers.MODEL_NAME, "gpt-6-luna", "the model that replies")
    background_model: str = _variable(
        "BACKSCROLL_BACKGROUND_MODEL", parsers.MODEL_NAME, "",
        "writes summaries, facts and the points of catch-ups; by default, the reply model")
    reasoning_effort: str = _variable(
        "BACKSCROLL_REASONING_EFFORT", one_of("none", "minimal", "low", "medium", "high", "xhigh", "max", "default"),
        "", "how much a model thinks; if unset, OpenAI's are asked not to, and `default` leaves it to the server")
    model_headers: tuple[tuple[str, str], ...] = _variable(
        "BACKSCROLL_MODEL_HEADERS", HEADERS, (), "added to each request to the model's server", secret=True)
    context_window: int | None = _variable(
        "BACKSCROLL_CONTEXT_WINDOW", whole(256, 100_000_000), None,
        "the most tokens that a prompt may have; the default depends on the model")
    images: bool | None = _variable(
        "BACKSCROLL_IMAGES", parsers.SWITCH, None,
        "whether the reply model takes images; the default depends on the model")
    model_timeout: int = _variable(
        "BACKSCROLL_MODEL_TIMEOUT", parsers.DURATION, 120, "how long the model's server may stay silent")
    concurrency: int = _variable(
        "BACKSCROLL_CONCURRENCY", whole(1, 100_000), 1000, "replies generated at once; servers take turns beyond it")
    embedded_model: str = _variable(
        "BACKSCROLL_EMBEDDED_MODEL", TEXT, "HuggingFaceTB/SmolLM2-360M-Instruct",
        "the embedded model: a name on the model hub, a folder, or a GGUF file")
    embeddings: str = _variable(
        "BACKSCROLL_EMBEDDINGS", one_of("local", "openai", "off"), "local", "`off` recalls by keywords only")
    embedding_model: str = _variable(
        "BACKSCROLL_EMBEDDING_MODEL", TEXT, "",
        "`multilingual`, for chat that is not all English, or another model's name or folder; a change re-indexes")
    recall_memory: int = _variable(
        "BACKSCROLL_RECALL_MEMORY", whole(1, 1_000_000), 128,
        "megabytes for recall's indexes, not counting the largest index; 250,000 messages take about 128")
    cache: Path = _variable(
        "BACKSCROLL_CACHE", Parser("a folder", lambda text: Path(text).expanduser()), user_cache_path("backscroll"),
        "holds converted models; by default, in the user's cache folder")
    database: str = _variable(
        "BACKSCROLL_DATABASE", TEXT, str(user_data_path("backscroll") / "memory.db"),
        "a SQLite path, `:memory:`, or a `postgresql://` URL; by default, in the user's data folder", secret=True)
    database_key: str = _variable(
        "BACKSCROLL_DATABASE_KEY", TEXT, "", "encrypts the SQLite file and its backups", secret=True)
    new_database_key: str = _variable(
        "BACKSCROLL_NEW_DATABASE_KEY", TEXT, "", "the key that `rekey` and `copy` write with", secret=True)
    http: tuple[str, int] | None = _variable("BACKSCROLL_HTTP", ADDRESS, None, "serves `/healthz` and `/metrics`")
    log_level: str = _variable(
        "BACKSCROLL_LOG_LEVEL", one_of("debug", "info", "warning", "error"), "info",
        "how much is logged; message text never is")
    log_format: str = _variable("BACKSCROLL_LOG_FORMAT", one_of("text", "json"), "text", "key=value or JSON lines")
    discord_api_url: str = _variable(
        "BACKSCROLL_DISCORD_API_URL", HTTP, "", "a proxy for Discord's API, ending in `/api/v10`")
    discord_gateway_url: str = _variable(
        "BACKSCROLL_DISCORD_GATEWAY_URL", WEBSOCKET, "", "a proxy for Discord's gateway")
    discord_shards: tuple[tuple[int, ...], int] | None = _variable(
        "BACKSCROLL_DISCORD_SHARDS", SHARDS, None, "the shards of this process; by default, all")
    slack_api_url: str = _variable(
        "BACKSCROLL_SLACK_API_URL", HTTP, "", "the address of GovSlack's API or of a proxy, ending in `/api/`")
    allowed_servers: tuple[str, ...] = _variable(
        "BACKSCROLL_ALLOWED_SERVERS", LIST, (),
        "the ids of the only Discord servers and Slack teams that the bot answers in; it does not limit Discord DMs")
    own_servers: tuple[str, ...] = _variable(
        "BACKSCROLL_OWN_SERVERS", OWN_SERVERS, (),
        "more Discord servers that are free of the strangers' budget; begin with `only` to make these the only ones")
    strangers_budget: Budget | None = _variable(
        "BACKSCROLL_STRANGERS_DAILY_TOKENS", BUDGET, Budget(2_000_000),
        "what strangers' Discord servers and DMs may spend in a day, all together; by default, 2M")
    allowed_models: tuple[str, ...] = _variable(
        "BACKSCROLL_ALLOWED_MODELS", LIST, (), "models that an admin may pick, besides the reply model")
    private_hosts: tuple[str, ...] = _variable(
        "BACKSCROLL_PRIVATE_HOSTS", parsers.HOSTS, (),
        "private or loopback hosts that any server's admin may read with `/knowledge add`")
    dms: bool = _variable("BACKSCROLL_DMS", parsers.SWITCH, True, "`off` ignores DMs")
    prices: Prices = _variable("BACKSCROLL_PRICES", PRICE_LIST, Prices(), "overrides and adds to the listed prices")
    removal_grace: int = _variable(
        "BACKSCROLL_REMOVAL_GRACE", parsers.DELAY, 7 * 86_400, "how long memory is kept after the bot is removed")
    # fmt: on
    misspelt: tuple[str, ...] = ()  # Each sentence names a variable that looks meant for the bot but is not read.

    @property
    def embedded(self) -> bool:
        return not (self.openai_api_key or self.openai_base_url)

    def check_priced(self, budget: object) -> None:
        """Raises InputError for a budget in dollars that could not count some model's calls."""
        if isinstance(budget, Budget) and budget.in_dollars:
            for model in (*self.rules.models, self.background_model):
                if self.prices.cost(model, 0, 0) is None:
                    cure = "give the budget in tokens, or the price in BACKSCROLL_PRICES"
                    raise InputError(f"a budget of {budget} needs the price of {model}, which is unknown; {cure}")

    def allows(self, place: Place) -> bool:
        if place.is_dm and not self.dms:
            return False
        if place.kind.local or place.is_own_server:
            return True
        return not self.allowed_servers or place.server.partition(":")[2] in self.allowed_servers


VARIABLES = {entry.metadata["variable"]: entry for entry in fields(Config) if entry.metadata}
_DEFAULTS = {f"BACKSCROLL_DEFAULT_{one.attribute.upper()}": one for one in SETTINGS.values() if one.has_variable}
_CEILINGS = {f"BACKSCROLL_MAX_{SETTINGS[name].attribute.upper()}": SETTINGS[name] for name in CAPPED}


def shell_variables() -> Mapping[str, str]:
    """These win over `.env`."""
    return os.environ


def load_config() -> Config:
    return parse_config({**env_file.read(), **shell_variables()})


def parse_config(environment: Mapping[str, str]) -> Config:
    given = {name: text.strip() for name, text in environment.items() if text.strip()}
    _refuse_misspellings(given)
    chosen: dict[str, Any] = {
        entry.name: entry.metadata["kind"].parse(name, given[name])
        for name, entry in VARIABLES.items()
        if name in given
    }
    _check_tokens(given)
    if not ("OPENAI_API_KEY" in given or "OPENAI_BASE_URL" in given):
        chosen |= {"model": EMBEDDED, "background_model": EMBEDDED, "allowed_models": ()}
        if chosen.get("embeddings") == "openai":
            raise InputError("BACKSCROLL_EMBEDDINGS=openai needs OPENAI_API_KEY or OPENAI_BASE_URL")
    model = chosen.get("model", Config.model)
    chosen.setdefault("background_model", model)
    chosen["prices"] = replace(chosen.get("prices", Prices()), server=chosen.get("openai_base_url", ""))
    chosen["misspelt"] = tuple(_misspellings(given, (*VARIABLES, *_DEFAULTS, *_CEILINGS)))
    config = Config(_rules(given, model, chosen.get("allowed_models", ())), **chosen)
    for budget in (config.strangers_budget, config.rules.base["daily-tokens"], *config.rules.ceilings.values()):
        config.check_priced(budget)
    return config


def _rules(given: Mapping[str, str], model: str, allowed: tuple[str, ...]) -> Rules:
    defaults, ceilings = {}, {}
    for name, setting in _DEFAULTS.items():
        if name in given:
            value = setting.kind.parse(name, given[name])
            defaults[setting.name] = given[name]
            if setting.name == "model" and value not in (None, model, *allowed):
                raise InputError(f"{name} must be BACKSCROLL_MODEL or one of BACKSCROLL_ALLOWED_MODELS; got {value!r}")
    for name, setting in _CEILINGS.items():
        if name in given and isinstance(ceiling := setting.kind.parse(name, given[name]), int | Budget):
            ceilings[setting.name] = ceiling
    return Rules(model, allowed, defaults, ceilings)


def _refuse_misspellings(given: Mapping[str, str]) -> None:
    """A misspelt default or ceiling would silently cost the operator money or privacy."""
    for name in given:
        for prefix, known in (("BACKSCROLL_DEFAULT_", _DEFAULTS), ("BACKSCROLL_MAX_", _CEILINGS)):
            if name.startswith(prefix) and name not in known:
                close = _closest(name, known, 0.9)
                hint = f"did you mean {close}?" if close else f"use one of {', '.join(known)}"
                raise InputError(f"{name} names no setting; {hint}")


def _misspellings(given: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Yields a sentence for each misspelt variable. It never holds a value, which may be a secret."""
    # The shared start would make all names look alike. A setting also goes by its bare name, if no variable has that.
    short = {name.removeprefix(f"{_PREFIX}DEFAULT_"): name for name in known if name.startswith(f"{_PREFIX}DEFAULT_")}
    short |= {name.removeprefix(_PREFIX): name for name in known}
    for name in given:
        spelt = name.upper().replace("-", "_")
        if name in known or name.startswith(_OF_THE_TESTS):
            continue
        if spelt in known:
            yield f"{name} is ignored; did you mean {spelt}?"
        elif get_close_matches(spelt.partition("_")[0], [_PREFIX[:-1]], cutoff=0.8):
            meant = _closest(spelt.partition("_")[2].replace("DB", "DATABASE"), short, 0.7)
            hint = f"did you mean {short[meant]}?" if meant else "docs/configuration.md lists the variables"
            yield f"{name} is ignored; {hint}"
        # Any other name may be another program's, so it counts only if ours is missing.
        elif (meant := _ELSEWHERE.get(spelt) or _closest(spelt, known, 0.85)) and meant not in given:
            yield f"{name} is ignored; did you mean {meant}?"


def _closest(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(get_close_matches(name, known, n=1, cutoff=cutoff)), None)


def _check_tokens(given: Mapping[str, str]) -> None:
    for name in TOKENS:
        if name in given and not re.fullmatch(r"[!-~]+", given[name]):
            raise InputError(f"{name} holds a space or a character that no token has; copy it again")
