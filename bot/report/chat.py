"""Makes what chat shows of a report."""

import asyncio

from bot.core import Core
from bot.domain.commands import File
from bot.domain.report import Report


async def chart(core: Core, report: Report) -> tuple[File, ...]:
    if not (core.draw_questions and report.figures.questions):
        return ()
    return (File("questions.png", await asyncio.to_thread(core.draw_questions, report)),)
