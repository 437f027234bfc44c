"""One run of Backscroll: TRIAL. Prints its outcome as JSON."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from adapters.importers.history import check
from benchmarks.peers.trial import WARM_UP, Outcome, Trial, read_lines
from benchmarks.stack.bot_rig import MINA, open_desk
from benchmarks.stack.protocol import Stopwatch
from bot.background.worker import drain
from bot.cli.context import preview, quoted_ids
from bot.cli.import_ import ROOM
from bot.core import Core
from bot.domain.messages import Entry, Said
from bot.domain.places import Place, parse_session
from bot.import_export import seed

BATCH = 500  # as in `backscroll import`


async def index(core: Core, entries: Iterator[Entry], place: Place) -> None:
    while batch := list(islice(entries, BATCH)):
        await seed(core, batch)
    await drain(core, place.server, ["vectors"])


async def measure(trial: Trial) -> Outcome:
    """A history that names its sessions is a whole server, and is asked from a new channel."""
    named = read_lines(trial.history)[0].get("session")
    place = Place(f"{parse_session(named).server}:questions" if named else "terminal:benchmark:chat")
    settings = {"DEFAULT_TOKENS": str(trial.tokens), "DEFAULT_REACH": "server" if named else "channel"}
    indexing, asking, found = Stopwatch(), Stopwatch(), []
    for size, questions in ((WARM_UP, []), (None, trial.questions)):
        async with open_desk(trial.url, "hybrid", **settings) as desk:
            core = desk.app.core
            if not (core.embedder and await core.embedder.load()):
                raise SystemExit("the embedding model could not be loaded")
            with indexing.lap():
                history = check(Path(trial.history), None if named else place.session, room=ROOM)
                await index(core, islice(history.entries(), size), place)
                await preview(core, place, (), "What did we decide?")
            for number, question in enumerate(questions):
                said = Said(f"live{number}", MINA, f"Back in {number + 2} minutes, the kettle is on.", time.time())
                await index(core, iter([Entry(place, said)]), place)
                with asking.lap():
                    prompt = await preview(core, place, (), question)
                found.append(await quoted_ids(core, prompt))
            if await core.store.search.stale_sessions(core.embedder.name):  # `drain` leaves failed work for later.
                raise SystemExit("some messages got no vector, so the indexing was not whole")
    return {"indexing": indexing.cpus[-1], "asking": asking.cpus, "found": found}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(Trial.read(sys.argv[1])))))
