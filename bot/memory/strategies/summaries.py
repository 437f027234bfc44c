"""What the strategies with a summary have in common."""

from dataclasses import dataclass

from bot.domain.messages import Message
from bot.domain.transcript import total
from bot.memory.prompt.budget import fitted_summary, summary_cost, summary_limit
from bot.memory.strategies.view import View


@dataclass(frozen=True, slots=True)
class Summarised:
    newest: list[Message]
    uncovered: int  # the index in `newest` of the first message that the summary does not cover
    summary: str
    left: int  # the tokens that the summary leaves
    spare: int


async def read_summarised(view: View) -> Summarised:
    newest = await view.source.newest(view.tokens)
    if total(newest) <= view.tokens and all(message.chunk is None for message in newest):
        return Summarised(newest, 0, "", view.tokens, view.tokens - total(newest))
    summary = await view.source.summary(newest)
    text = fitted_summary(summary.parts, summary_limit(view.policy, view.tokens), view.count)
    left = view.tokens - summary_cost(text, view.count)
    uncovered = next((i for i, message in enumerate(newest) if message.chunk not in summary.covered), len(newest))
    return Summarised(newest, uncovered, text, left, -1 if summary.lacking else left - total(newest[uncovered:]))
