"""`wipe`."""

from bot.commands.invocation import Invocation
from bot.domain.commands import Answer, Button
from bot.domain.records import Selection
from bot.domain.text.strings import counted
from bot.forgetting.erase import erase


async def wipe(use: Invocation) -> Answer:
    core, place, scope = use.core, use.place, use.text("scope", "here")
    if scope == "here" and use.call.with_threads and not use.call.message_id:
        scope = "channel"
    selection, target, where = {
        "here": (Selection(place.server, sessions=(place.session,)), place.session, "here"),
        "channel": (Selection(place.server, channel=place.channel), place.channel, "in this channel and its threads"),
        "server": (Selection(place.server), place.server, "on this whole server"),
    }[scope]
    notes = "The channel's notes stay." if scope == "here" and place.pool != place.session else "Notes go too."
    if not use.confirmed:
        held, words = counted(await core.store.eraser.count(selection), "message"), f"wipe {scope} confirm"
        return Answer(
            f"This would erase {held} {where}, every summary and fact made from them, and my replies elsewhere that "
            f"drew on them. {notes} It cannot be undone, and `/memory learn` does not read these again. "
            f"To go ahead: `/memory {words}`",
            button=Button("Wipe", words),
        )
    erased = await erase(core, selection, thorough=True, audit_entry=use.audit_entry(f"wipe {scope}", target))
    replies = len(erased.ids) - erased.selected
    also = f", and {counted(replies, 'reply', 'replies')} of mine elsewhere that drew on them" if replies else ""
    return Answer(
        f"Erased {counted(erased.selected, 'message')} {where}{also}. Settings and opt-outs stay as they were."
    )
