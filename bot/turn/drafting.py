"""Where an automatic answer goes under `auto-answer review`."""

import secrets

from bot.core import Core
from bot.domain.drafts import DRAFT, Draft, DraftTexts
from bot.domain.errors import StaleError
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.records import CallUsage
from bot.domain.text.strings import storable
from bot.memory.prompt.layout import Prompt
from bot.settings.policy import Policy
from bot.turn.context import OpenTurn
from bot.turn.generate import charged_by_write, stored_and_shown
from bot.turn.origins import UnaskedPost
from bot.turn.staff_channel import staff_channel_for

_PAUSE = 600  # After the staff channel has refused a draft, none is written for so many seconds.


async def can_send_draft(core: Core, place: Place, policy: Policy) -> bool:
    paused = core.clock() - await core.store.drafts.refused_at(place.server) <= _PAUSE
    return not paused and bool(await staff_channel_for(core, place, policy))


class DraftForStaff(UnaskedPost):
    """It is written as any unasked post is, but is kept outside the log, and the outbox takes it to staff."""

    reviewed = True

    async def keep(self, turn: OpenTurn, prompt: Prompt, completion: Completion, usage: CallUsage) -> None:
        core, place, sources = turn.core, turn.place, prompt.sources
        texts = DraftTexts._make(map(storable, [*await stored_and_shown(turn, prompt, completion), prompt.to_json()]))
        draft = Draft(
            secrets.token_hex(8), place.server, place.session, self.request_id, core.clock(),
            sources=[(one.kind, one.id) for one in sources.shown], texts=texts,
        )  # fmt: skip
        usage.purpose = DRAFT
        with charged_by_write(usage):
            kept = await core.store.draft_turns.keep(turn.state, draft, sources.ids, usage)
        if not kept:
            raise StaleError
        core.posts_due.set()
