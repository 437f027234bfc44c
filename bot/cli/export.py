"""`backscroll export`: prints history as JSON Lines."""

import argparse
import sys

from bot.app import open_app
from bot.domain.places import parse_session
from bot.forgetting.retention import expire_everywhere
from bot.import_export import answer_entries, entries_of, history_line
from bot.settings.environment import Config


async def main(arguments: argparse.Namespace, config: Config) -> int:
    wanted = None if arguments.session is None else parse_session(arguments.session).session
    async with open_app(config, exact_tokens=False) as app:
        await expire_everywhere(app.core)
        places = [place for place in await app.core.store.sessions.all() if wanted in (None, place.session)]
        if wanted and not places:
            print(f"The database holds no session {wanted}.", file=sys.stderr)
        for place in places:
            async for entry in entries_of(app.core, place.session):
                print(history_line(entry))
        async for answer in answer_entries(app.core):  # These come last, as a correction names earlier messages.
            if wanted in (None, answer.place.session):
                print(history_line(answer))
    return 0
