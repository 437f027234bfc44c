"""The settings, and how the operator's, the server's and the channel's values make one policy."""

# ruff: noqa: RUF009
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from bot.domain.errors import InputError
from bot.domain.mentions import Mention
from bot.domain.places import Place
from bot.domain.records import Stored
from bot.settings import parsers
from bot.settings.budgets import BUDGET, Budget
from bot.settings.parsers import SWITCH, Parser, one_of, or_none, whole
from bot.settings.schedules import SCHEDULE, Schedule

STRATEGY_NAMES = (
    "hybrid", "buffer", "window", "token-buffer", "summary", "summary-buffer", "vector", "graph", "entity",
)  # fmt: skip
NAME = "Backscroll"  # The bot goes by this name where no platform gives it one.
PERSONA = "You are {name}, a helpful assistant in a chat. Answer the last message briefly, using what you remember."
TEMPLATE = "Conversation so far:\n{history}\n\nNew message:\n{input}"
_OTHERS_TOKENS = 2000  # Strategies other than `hybrid` fill whatever limit they have, so their default is lower.


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    default: str
    kind: Parser
    meaning: str  # `help` and the manual show this.
    subject: str = ""  # These words announce a new value, where "**name** is now" would read badly.
    capped: bool = False  # The operator may set a ceiling.
    server_only: bool = False
    channel_only: bool = False

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def has_variable(self) -> bool:
        """A default holds on every server, so it can name nothing of one."""
        return not (self.channel_only or self.kind.mentions)


def _setting(default: str, kind: Parser, meaning: str, **traits: Any) -> Any:
    return field(metadata={"default": default, "kind": kind, "meaning": meaning, **traits})


@dataclass(frozen=True, slots=True)
class Policy:
    """The values in force in one place. Each field but the last declares a setting."""

    strategy: str = _setting(
        "hybrid", one_of(*STRATEGY_NAMES), "How the past is chosen for an answer. `hybrid` suits most servers."
    )
    k: int = _setting("4", whole(0, 1000), "How many questions and answers the `window` strategy keeps.", capped=True)
    tokens: int = _setting(
        "4000",
        whole(20, 1_000_000),
        "How much of the past an answer may use at most: 4,000 is about 3,000 words. Unless it is set, it is 4,000 "
        f"under `hybrid` and {_OTHERS_TOKENS:,} under the other strategies.",
        capped=True,
    )
    reach: str = _setting(
        "channel",
        one_of("session", "channel", "server"),
        "Where an answer may come from: this thread alone (`session`), this channel with its threads, or the whole "
        "server. Another channel is used only if all who can read the answer can read that channel too.",
    )
    listen: str = _setting(
        "addressed", one_of("addressed", "all"), "Whether only what is said to the bot is stored, or every message."
    )
    respond: bool = _setting("on", SWITCH, "When off, the bot neither answers nor stores.", subject="Replies are")
    notes: str = _setting(
        "staff",
        one_of("staff", "anyone", "admin"),
        "With `staff`, a note by anybody else is used only in answers to its author. With `anyone`, all notes are for "
        "everybody. With `admin`, only admins may pin one.",
    )
    staff: tuple[Mention, ...] | None = _setting(
        "none",
        parsers.PEOPLE,
        "Who is staff, besides admins and Discord members with Manage Messages.",
        server_only=True,
    )
    staff_channel: tuple[Mention, ...] | None = _setting(
        "none",
        parsers.CHANNEL,
        "Where the bot posts what is meant for staff, such as drafts, replies that were rated down, and the report.",
        server_only=True,
    )
    timezone: str = _setting("UTC", parsers.TIMEZONE, "It decides dates, “yesterday”, and when a day's budget starts.")
    follow_up: str = _setting(
        "threads",
        one_of("threads", "off"),
        "With `threads`, later questions in a thread need no mention.",
    )
    retention: int | None = _setting(
        "forever", or_none("forever", parsers.DURATION), "Older messages and notes are erased. The chat keeps them."
    )
    persona: str = _setting(PERSONA, parsers.PROSE, "The bot's personality, language and rules. `{name}` is its name.")
    format: str = _setting("messages", one_of("messages", "text"), "Whether the model gets the past as one text.")
    template: str = _setting(TEMPLATE, parsers.TEMPLATE, "With `format text`, where the past and the question go.")
    model: str = _setting(
        "default", or_none("default", parsers.MODEL_NAME), "Which of the operator's AI models writes the answers."
    )
    temperature: float | None = _setting(
        "default", or_none("default", parsers.TEMPERATURE), "Lower makes answers steadier. Some models ignore it."
    )
    stream: bool = _setting("on", SWITCH, "When on, an answer appears as it is written.", subject="Streaming is")
    member_rate: int | None = _setting(
        "20", or_none("off", whole(1, 1000)), "How many answers one member can get in a minute.", capped=True
    )
    daily_tokens: Budget | None = _setting(
        "off", BUDGET, "What the server may spend in a day. No one member can use it up.", capped=True, server_only=True
    )
    digest: Schedule | None = _setting(
        "off", or_none("off", SCHEDULE), "When this channel gets a post on the last day or week.", channel_only=True
    )
    auto_answer: bool | Literal["review"] = _setting(
        "off",
        parsers.SWITCH_OR_REVIEW,
        "When on, known answers come unasked. With `review`, they go to `staff-channel` as drafts. "
        "It needs `listen all`.",
        subject="Automatic answers are",
    )
    hand_off: tuple[Mention, ...] | None = _setting(
        "none", parsers.PEOPLE, "Who is called when a member asks for a person."
    )
    lookups: int = _setting(
        "2", whole(0, 8), "How many rounds of searching a `hybrid` answer may take. Each is a model call.", capped=True
    )
    budgets: tuple[Budget, ...] = ()  # These are `daily_tokens`, and the operator's ceiling if its unit differs.

    def staff_place(self, server: str) -> Place | None:
        return Place(f"{server}:{self.staff_channel[0].id}") if self.staff_channel else None

    def spell(self, name: str) -> str:
        """A setting's value as an admin would type it."""
        setting = SETTINGS[name]
        value = getattr(self, setting.attribute)
        if value is None:
            return setting.kind.choices[0]
        if setting.kind.mentions:
            return ", ".join(map(str, value))
        if isinstance(value, bool):
            return "on" if value else "off"
        return parsers.spell_duration(value) if name == "retention" else str(value)


_DECLARED = [Setting(one.name.replace("_", "-"), **one.metadata) for one in fields(Policy) if one.metadata]
SETTINGS = {setting.name: setting for setting in _DECLARED}
PROSE = ("persona", "template")  # Their values are free text.
CAPPED = tuple(setting.name for setting in _DECLARED if setting.capped)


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

    def policy(self, place: Place, stored: Stored, own_name: str = NAME) -> Policy:
        if place.kind.local and "member-rate" not in self.defaults:
            stored = (("member-rate", "off"), *stored)  # The only member at a terminal is the operator.
        return _resolve(self, stored, place.is_own_server, own_name)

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
        defaults = [(name, self.base[name]) for name in CAPPED if name != "k" and self.base[name] is not None]
        return [*(defaults if anyone_is_admin else ()), *self.ceilings.items()]


def _exceeds(value: Any, ceiling: int | Budget) -> bool:
    """Tokens and dollars cannot be compared, so a budget and a ceiling in different units both hold."""
    if value is None:
        return True
    if isinstance(ceiling, Budget):
        return bool(value.in_dollars == ceiling.in_dollars and value.amount > ceiling.amount)
    return bool(value > ceiling)


@lru_cache(maxsize=1024)
def _resolve(rules: Rules, stored: Stored, anyone_is_admin: bool, own_name: str) -> Policy:
    chosen = dict(rules.base)
    if "tokens" not in rules.defaults:
        del chosen["tokens"]
    for name, text in stored:
        try:
            chosen[name] = SETTINGS[name].kind.parse(name, text)
        except (InputError, KeyError):  # This machine may lack a stored time zone, for example.
            continue
    chosen.setdefault("tokens", rules.base["tokens"] if chosen["strategy"] == "hybrid" else _OTHERS_TOKENS)
    # The operator may have tightened the rules since a value was stored.
    ceilings = rules.ceilings_for(anyone_is_admin)
    for name, ceiling in ceilings:
        if _exceeds(chosen[name], ceiling):
            chosen[name] = ceiling
    chosen["persona"] = chosen["persona"].replace("{name}", own_name)
    budget = chosen["daily-tokens"]
    others = [one for _, one in ceilings if isinstance(one, Budget) and one.in_dollars != budget.in_dollars]
    values = {SETTINGS[name].attribute: value for name, value in chosen.items()}
    policy = Policy(**values, budgets=(budget, *others) if budget else ())
    return policy if policy.model in rules.models else replace(policy, model=rules.model)
