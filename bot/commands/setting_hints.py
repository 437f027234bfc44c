"""What an admin is told about a setting's effect, and about what it still needs."""

from bot.commands.invocation import Invocation
from bot.commands.parse import keywords_taken
from bot.domain.commands import to_paste
from bot.domain.text.strings import plain
from bot.domain.transcript import minute
from bot.memory.reach import hides_past
from bot.settings.policy import Policy
from bot.turn.staff_channel import staff_channel_for

_PROFILING = " This strategy records facts about members, and Discord's developer policy may bar that as profiling."


def how_to_quote(use: Invocation, name: str) -> str:
    """Says how the text was read, since a persona may end in a keyword by chance."""
    if not (taken := keywords_taken(use.call, use.options)):
        return ""
    roles = {"scope": "the scope", "confirm": "a confirmation"}
    read = " and ".join(f"`{word}` as {roles[option]}" for option, word in taken.items())
    example = f'/memory set {name} "… {" ".join(taken.values())}"'
    advice = f"I took the final {read}. If that was part of the {name}, put all of the text in quotes: `{example}`."
    if use.text("scope") == "channel":  # This channel's value would hide the corrected one.
        advice += f" {to_paste(use.place, f'/memory unset setting:{name} scope:channel')} undoes this change."
    return advice


async def review_hint(use: Invocation, policy: Policy) -> str:
    if not policy.staff_channel:
        return "There is no `staff-channel`, so I write no drafts until you set one."
    if not await staff_channel_for(use.core, use.place, policy):
        return (
            "I write no drafts for this channel, since I cannot tell that all who read `staff-channel` can read it. "
            "Check that I am in the staff channel, and who else is."
        )
    if await use.core.store.drafts.refused_at(use.place.server):
        return "I could not post my last draft in `staff-channel`. Check that I may write there."
    return ""


def hint(use: Invocation, name: str, policy: Policy) -> str:
    needs_listening = "" if policy.listen == "all" else " That needs `listen all`, which `/memory learn` turns on."
    if name == "digest" and policy.digest:
        if hides_past(use.core.platforms, use.place):
            return "None is posted while some who see this channel lack Read Message History."
        first = minute(policy.digest.following(use.core.clock(), policy.timezone), policy.timezone)
        return f"The first is due on {first} ({plain(policy.timezone)}), from all that is said.{needs_listening}"
    if name == "auto-answer" and policy.auto_answer:
        if use.core.config.embedded:
            return "It stays quiet on the embedded model, which cannot cite its sources."
        if policy.auto_answer == "review":
            return f"Nothing is posted until staff approve a draft.{needs_listening}"
        return f"I will answer a new question when I can link to its answer.{needs_listening}"
    if name == "hand-off" and policy.hand_off:
        return "They are pinged when the asker presses “Get a person” under an automatic answer."
    if name == "staff":
        others = "admins and members with Manage Messages" if use.place.platform == "discord" else "admins"
        return f"That replaces any earlier list, and {others} are always staff."
    if name == "strategy":
        profiles = policy.strategy in ("graph", "entity") and use.place.platform == "discord"
        return f"No history was lost.{_PROFILING * profiles}"
    if name == "k" and policy.strategy != "window":
        return f"Only the window strategy uses k, and the strategy here is {policy.strategy}."
    if name == "template" and policy.format != "text":
        return "It takes effect with `/memory set format text`."
    return ""
