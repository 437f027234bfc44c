"""`/knowledge report`."""

from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.domain.commands import Answer, Rank
from bot.memory.periods import period
from bot.report.chat import chart
from bot.report.report import channel_reader, make_report
from bot.report.text import as_markdown

_PERIOD = Option("text", "A period, such as 30d, yesterday or last month (default: 7d)", required=False)
_CHARACTERS = 3600  # This fits two messages on Discord.


@Command(
    "report", "See what was asked, who answered, and what waits", (_PERIOD,), slash="knowledge", rank=Rank.STAFF,
    slow=True,
)  # fmt: skip
async def report(use: Invocation) -> Answer:
    """It covers the channels that you can read, and compares with the period before."""
    core, caller = use.core, use.call.caller.id
    only = period(use.text("text").strip() or "7d", core.clock(), use.policy.timezone)
    reader = await channel_reader(core, use.state, caller)
    made = await make_report(core, reader, only, caller, core.account(use.place, use.state.settings, caller))
    return Answer(as_markdown(made, _CHARACTERS), files=await chart(core, made))
