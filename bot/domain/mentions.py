"""Mentions of members, roles and channels in a command, and the form in which a setting keeps them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bot.domain.errors import InputError

MentionKind = Literal["member", "role", "channel"]
_KINDS: dict[str, MentionKind] = {"@": "member", "@!": "member", "@&": "role", "!subteam^": "role", "#": "channel"}
_SIGNS = {"member": "@", "role": "@&", "channel": "#"}
_NOUNS = {"member": "a member", "role": "a role or group", "channel": "a channel"}
_MARKUP = re.compile(r"<(@[!&]?|#|!subteam\^)([^<>|]{1,200})(?:\|([^<>]{0,200}))?>")
_BETWEEN = re.compile(r"[\s,;]*(?:and\s+)?")
_EVERYBODY = re.compile(r"(?:@|<!)(everyone|here|channel)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Mention:
    kind: MentionKind  # A Slack user group is a role.
    id: str  # This is the platform's own id, without the server's.
    text: str = field(default="", compare=False)  # The call's text has this in the mention's place, as in `@Mina`.
    known: bool = field(default=True, compare=False)  # It is false if this server has no such role or channel.

    def __str__(self) -> str:
        return self.text or f"{self.kind} {self.id}"

    @property
    def markup(self) -> str:
        """A member's name is left out, since `forget-me` could not reach it in a setting."""
        label = "" if self.kind == "member" else re.sub("[<>]", "", self.text)[:100]
        return f"<{_SIGNS[self.kind]}{self.id}{'|' * bool(label)}{label}>"


def read_mentions(text: str, kinds: Sequence[MentionKind], given: Iterable[Mention] = ()) -> tuple[Mention, ...]:
    """Reads a text that holds only mentions: those `given` with a call, or else ones in a platform's markup."""
    found, waiting, at = [], list(given), 0
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < len(text):
        if fitting := [one for one in waiting if one.text and text.startswith(one.text, at)]:
            mention = max(fitting, key=lambda one: len(one.text))
            waiting.remove(mention)
            at += len(mention.text)
        elif everybody := _EVERYBODY.match(text, at):
            raise InputError(f"`{everybody[1]}` stands for everybody; mention {_either(kinds)} instead")
        elif markup := _MARKUP.match(text, at):
            mention, at = _mention(markup), markup.end()
        else:
            sign = "#" if "channel" in kinds else "@"
            raise InputError(
                f"{text[at : at + 40]!r} is not a mention of {_either(kinds)}; type {sign} and pick from the list"
            )
        if mention.kind not in kinds:
            raise InputError(f"that mentions {_NOUNS[mention.kind]}, and I need {_either(kinds)}")
        if not mention.known:
            raise InputError(f"that mentions {_NOUNS[mention.kind]} that I cannot find on this server")
        found.append(mention)
    return tuple(dict.fromkeys(found))


def mentions_in(text: str) -> dict[str, Mention]:
    """Finds the mentions that a setting or an audit entry keeps, each by its markup."""
    return {found[0]: _mention(found) for found in _MARKUP.finditer(text)}


def _mention(markup: re.Match[str]) -> Mention:
    return Mention(_KINDS[markup[1]], markup[2], markup[3] or "")


def _either(kinds: Sequence[MentionKind]) -> str:
    return ", ".join(_NOUNS[kind] for kind in kinds).replace(", a ", ", ")
