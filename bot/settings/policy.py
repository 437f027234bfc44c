"""The settings, and how the operator's, the server's and the channel's values make one policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from bot.domain.errors import InputError
from bot.domain.places import Place
from bot.domain.records import Stored
from bot.settings import parsers
from bot.settings.budgets import BUDGET, Budget
from bot.settings.parsers import Parser, one_of, or_none, whole
from bot.settings.schedules import SCHEDULE, Schedule

STRATEGY_NAMES = (
    "hybrid", "buffer", "window", "token-buffer", "summary", "summary-buffer", "vector", "graph", "entity",
)  # fmt: skip
PERSONA = "You are Backscroll, a helpful assistant in a chat. Answer the last message briefly, using what you remember."
TEMPLATE = "Conversation so far:\n{history}\n\nNew message:\n{input}"


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    default: str
    kind: Parser
    meaning: str
    server_only: bool = False
    channel_only: bool = False

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")


SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("strategy", "hybrid", one_of(*STRATEGY_NAMES), "how memory is chosen for a prompt"),
        Setting("k", "4", whole(0, 1000), "exchanges that `window` keeps"),
        Setting("tokens", "2000", whole(20, 1_000_000), "the limit on all that memory adds to a prompt"),
        Setting("reach", "channel", one_of("session", "channel", "server"), "where recall may look"),
        Setting("listen", "addressed", one_of("addressed", "all"), "store what the bot answers, or every message"),
        Setting("respond", "on", parsers.SWITCH, "when off, the bot neither answers nor stores"),
        Setting("notes", "anyone", one_of("anyone", "admin"), "who may `remember`"),
        Setting("timezone", "UTC", parsers.TIMEZONE, "for dates in prompts and daily figures"),
        Setting("follow-up", "threads", one_of("threads", "off"), "answer in threads without a mention"),
        Setting("retention", "forever", or_none("forever", parsers.DURATION), "how long messages and notes are kept"),
        Setting("persona", PERSONA, parsers.PROSE, "the system prompt"),
        Setting("format", "messages", one_of("messages", "text"), "history as chat messages, or as one transcript"),
        Setting("template", TEMPLATE, parsers.TEMPLATE, "places the transcript when `format` is `text`"),
        Setting("model", "default", or_none("default", parsers.MODEL_NAME), "the model that replies"),
        Setting("temperature", "default", or_none("default", parsers.TEMPERATURE), "sent to the model if set"),
        Setting("stream", "on", parsers.SWITCH, "the reply grows in place"),
        Setting("member-rate", "20", or_none("off", whole(1, 1000)), "replies per member per minute"),
        Setting("daily-tokens", "off", BUDGET, "the server's budget for a day; no call starts that does not fit", True),
        Setting("digest", "off", or_none("off", SCHEDULE), "when this channel gets a digest", channel_only=True),
        Setting("auto-answer", "off", parsers.SWITCH, "answer new questions unasked, if memory holds the answer"),
        Setting("lookups", "2", whole(0, 8), "rounds of tool calls that a `hybrid` reply may make"),
    )
}
CAPPED = ("k", "tokens", "member-rate", "daily-tokens", "lookups")


@dataclass(frozen=True, slots=True)
class Policy:
    strategy: str
    k: int
    tokens: int
    reach: str
    listen: str
    respond: bool
    notes: str
    timezone: str
    follow_up: str
    retention: int | None
    persona: str
    format: str
    template: str
    model: str
    temperature: float | None
    stream: bool
    member_rate: int | None
    daily_tokens: Budget | None
    digest: Schedule | None = None
    auto_answer: bool = False
    lookups: int = 0
    budgets: tuple[Budget, ...] = ()  # `daily_tokens`, and the operator's ceiling if that is in the other unit

    def spell(self, name: str) -> str:
        """A setting's value as an admin would type it."""
        setting = SETTINGS[name]
        value = getattr(self, setting.attribute)
        if value is None:
            return setting.kind.choices[0]
        if isinstance(value, bool):
            return "on" if value else "off"
        return parsers.spell_duration(value) if name == "retention" else str(value)


def find_setting(name: str) -> Setting:
    return SETTINGS[str(one_of(*SETTINGS).parse("the setting", name))]


@dataclass(frozen=True, eq=False)
class Rules:
    """What the operator has decided: defaults, ceilings and models."""

    model: str
    allowed_models: tuple[str, ...] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)
    ceilings: Mapping[str, int | Budget] = field(default_factory=dict)

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.model, *self.allowed_models]))

    @cached_property
    def base(self) -> dict[str, Any]:
        return {name: s.kind.parse(name, self.defaults.get(name, s.default)) for name, s in SETTINGS.items()}

    def policy(self, place: Place, stored: Stored) -> Policy:
        if place.kind.local and "member-rate" not in self.defaults:
            stored = (("member-rate", "off"), *stored)  # a pipe is no flood, and its one member is the operator
        return _resolve(self, stored, place.is_own_server)

    def check(self, place: Place, setting: Setting, text: str) -> None:
        """Raises InputError unless an admin of this place may choose the value."""
        value = setting.kind.parse(setting.name, text)
        if setting.name == "model" and value is not None and value not in self.models:
            raise InputError(f"model must be one that the operator allows: {', '.join(self.models)}; got {text!r}")
        for name, ceiling in self.ceilings_for(place.is_own_server):
            if name == setting.name and _exceeds(value, ceiling):
                most = ceiling if isinstance(ceiling, Budget) else f"{ceiling:,}"
                raise InputError(f"the operator allows {name} up to {most} here; got {text!r}")

    def ceilings_for(self, anyone_is_admin: bool) -> list[tuple[str, int | Budget]]:
        defaults = [(name, self.base[name]) for name in CAPPED[1:] if anyone_is_admin and self.base[name] is not None]
        return [*defaults, *self.ceilings.items()]


def _exceeds(value: Any, ceiling: int | Budget) -> bool:
    """Tokens and dollars cannot be compared, so a budget and a ceiling in different units both hold."""
    if value is None:
        return True
    if isinstance(ceiling, Budget):
        return bool(value.in_dollars == ceiling.in_dollars and value.amount > ceiling.amount)
    return bool(value > ceiling)


@lru_cache(maxsize=1024)
def _resolve(rules: Rules, stored: Stored, anyone_is_admin: bool) -> Policy:
    chosen = dict(rules.base)
    for name, text in stored:
        try:
            chosen[name] = SETTINGS[name].kind.parse(name, text)
        except (InputError, KeyError):  # such as a time zone that this machine lacks
            continue
    # The operator may have tightened the rules since a value was stored.
    ceilings = rules.ceilings_for(anyone_is_admin)
    for name, ceiling in ceilings:
        if _exceeds(chosen[name], ceiling):
            chosen[name] = ceiling
    budget = chosen["daily-tokens"]
    others = [one for _, one in ceilings if isinstance(one, Budget) and one.in_dollars != budget.in_dollars]
    values = {SETTINGS[name].attribute: value for name, value in chosen.items()}
    policy = Policy(**values, budgets=(budget, *others) if budget else ())
    return policy if policy.model in rules.models else replace(policy, model=rules.model)
