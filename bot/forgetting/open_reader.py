"""Opens a reader that can show nothing past its retention, and nothing that was deleted while the bot was away."""

from dataclasses import replace
from functools import partial

from bot.core import Core
from bot.domain.turns import SessionState
from bot.forgetting.confirming import doubtful
from bot.forgetting.retention import expire_in
from bot.memory.api import Reader
from bot.memory.reach import find_member_reach, find_reach
from bot.settings.policy import Policy


async def open_reader(
    core: Core, state: SessionState, policy: Policy, asker: str = "", *, wide: bool = True, named: bool = False,
    private: bool = False, among: set[str] | None = None,
) -> Reader:  # fmt: skip
    """Set `wide` to reach other channels, `named` to fetch this one's name, and `private` if only the asker reads."""
    place, setting, knowledge = state.place, policy.reach if wide else "channel", state.knowledge
    if private:
        reach = await find_member_reach(core.store, core.platforms, place, setting, asker, knowledge=knowledge)
    else:
        reach = await find_reach(
            core.store, core.platforms, place, setting, asker, named=named, knowledge=knowledge, among=among
        )
    reach = reach.narrowed(set(reach.pools) - state.unchecked)
    staff = core.staff.known(place.server, policy)
    reach = replace(reach, ignored=state.ignored - {asker}, staff=staff, has_solutions=state.has_solutions)
    erased = await expire_in(core, state)
    if not state.unchecked.isdisjoint((place.pool, place.channel)):
        reach = replace(reach, pools=(), only_session=place.session)
    return Reader(
        core.store, core.recall, place, reach, policy.timezone, erased, partial(doubtful, core, place),
        staff_among=partial(core.staff.among, place.server, policy),
        usable_notes=partial(core.staff.usable, place.server, policy, asker=asker),
    )  # fmt: skip
