"""`backscroll context`: prints what the model would be sent for each question. It stores no message."""

import argparse
import sys

from adapters.terminal import input_lines
from bot.app import open_app
from bot.background.worker import drain
from bot.core import Core
from bot.domain.errors import InputError
from bot.domain.messages import Author
from bot.domain.places import Place, parse_session
from bot.domain.records import Stored
from bot.domain.text.strings import printable, storable
from bot.forgetting.open_reader import open_reader
from bot.import_export import json_line
from bot.memory.prompt.layout import Prompt, Question
from bot.memory.reach import within
from bot.settings.environment import Config
from bot.settings.policy import SETTINGS
from bot.turn.question import build_prompt, unstored

_ASKER = Author("User", "User")


async def main(arguments: argparse.Namespace, config: Config) -> int:
    place = parse_session(arguments.session)
    given = {"strategy": arguments.strategy, "k": arguments.k, "tokens": arguments.tokens}
    overrides = tuple((name, text) for name, text in given.items() if text is not None)
    for name, text in overrides:
        config.rules.check(place, SETTINGS[name], text)
    async with open_app(config, wait_for_tokenizer=True) as app:
        if place.server in await app.core.store.servers.removed_by(float("inf")):
            raise InputError(f"the bot was removed from {place.server}, so its memory is hidden")
        await finish_indexing(app.core, place, overrides)
        asker = await _asker(app.core, place, arguments.user)
        async for line in input_lines():
            if line.strip():
                prompt = await preview(app.core, place, overrides, line, asker)
                sources = await quoted_ids(app.core, prompt)
                answer = {"messages": prompt.wire(), "memory_tokens": prompt.memory_tokens, "sources": sources}
                print(json_line(answer), flush=True)
    return 0


async def _asker(core: Core, place: Place, user: str | None) -> Author:
    """Finds the member by id, or by a name that only one member has."""
    if user is None:
        return _ASKER
    members, user = core.store.members, storable(user)
    names = await members.names(place.server, [user])
    names = names or await members.names(place.server, await members.named(place.server, user))
    if len(names) > 1:
        raise InputError(f"{len(names)} members are called {user[:80]!r}; give one's author_id, as `export` prints it")
    if not names:
        print(printable(f"This server holds no message by {user[:80]!r}, so it asks as a newcomer."), file=sys.stderr)
    author_id, name = next(iter(names.items()), (user, user))
    return Author(author_id, name.partition("#")[0])


async def finish_indexing(core: Core, place: Place, overrides: Stored) -> None:
    state = await core.store.turns.session_state(place)
    policy = core.config.rules.policy(place, state.settings.here + overrides)
    kinds = list(core.derivations(policy))
    if policy.strategy == "hybrid" and core.config.embedded:  # It would cost minutes for a tenth of the prompt.
        kinds.remove("summary")
        print("Pending summaries are left to the running bot, as the embedded model is slow.", file=sys.stderr)
    reach = (await open_reader(core, state, policy)).reach
    places = [other for other in await core.store.sessions.within(place.server) if within(reach, other)]
    answers = await core.store.official_answers.numbers(place.server, reach.answers)
    knowledge = [*answers, *reach.documents]  # One job serves all the pages of a pool.
    await core.store.jobs.wake_places(places, core.jobs_due([kind for kind in kinds if kind != "summary"]))
    await core.store.jobs.wake(knowledge, core.jobs_due([kind for kind in kinds if kind == "vectors"]))
    await core.store.jobs.wake([place.session], core.jobs_due([kind for kind in kinds if kind == "summary"]))
    for kind in kinds:
        await drain(core, place.session if kind == "summary" else place.server, [kind], overrides)
    if "vectors" in kinds and core.embedder and (places or knowledge):
        await core.embedder.load()


async def preview(core: Core, place: Place, overrides: Stored, text: str, asker: Author = _ASKER) -> Prompt:
    state = await core.store.turns.session_state(place)
    policy = core.config.rules.policy(place, state.settings.here + overrides)
    return await build_prompt(core, state, policy, Question(await unstored(core, place, asker, text)))


async def quoted_ids(core: Core, prompt: Prompt) -> list[str]:
    stated = await core.store.history.visible([source.id for source in prompt.sources.shown if source.kind == "fact"])
    quoted = [source.quoted for source in prompt.sources.shown if source.quoted]
    return list(dict.fromkeys(message.external_id for message in (*quoted, *stated)))
