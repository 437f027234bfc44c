"""`show`."""

from bot.commands.handlers.learn import progress
from bot.commands.handlers.notes import note_label
from bot.commands.invocation import Invocation
from bot.domain.commands import Answer
from bot.domain.notes import notes_cost
from bot.domain.text.strings import counted, excerpt, plain
from bot.memory.reach import hides_past
from bot.memory.strategies import STRATEGIES
from bot.settings.policy import SETTINGS

_WORK = {
    "summary": "Summarising",
    "facts": "Extracting facts",
    "vectors": "Indexing by meaning",
    "past": "Reading what was missed",
    "digest": "Writing the digest",
}


async def show(use: Invocation) -> Answer:
    settings, notes = use.state.settings, use.state.notes
    if hides_past(use.core.platforms, use.place):
        notes = [note for note in notes if note.author_id == use.call.caller.id]
    origins = dict.fromkeys(dict(settings.server), " (server)") | dict.fromkeys(dict(settings.channel), " (channel)")
    lines = [
        "**The policy here**",
        *(f"- {name}: {excerpt(use.policy.spell(name), 60)}{origins.get(name, '')}" for name in SETTINGS),
        "**What is held here**",
        *await _held(use),
        *await progress(use),
    ]
    if notes:
        lines.append("**Notes**")
        lines += [f"- {note_label(note)}: {plain(note.text)}" for note in notes]
    if notes_cost(notes, use.core.count) > use.policy.tokens // 4:
        lines.append("The notes take more than a quarter of `tokens`, so the oldest are left out of prompts.")
    return Answer("\n".join(lines))


async def _held(use: Invocation) -> list[str]:
    core, store, server = use.core, use.core.store, use.place.server
    sessions = await use.sessions_here()
    messages, tokens = await store.history.held(sessions)
    lines = [f"- {counted(messages, 'message')}, about {counted(tokens, 'token')}"]
    if facts := await store.facts.count(sessions):
        lines.append(f"- {counted(facts, 'fact')}")
    if not use.call.with_threads and (await store.summaries.summary(use.place.session, ())).parts:
        lines.append("- a summary")
    if "vectors" in STRATEGIES[use.policy.strategy].derives:
        if not core.embedder:
            lines.append("- Recall goes by keywords only: embeddings are off.")
        elif core.embedder.problem:
            lines.append(f"- Recall goes by keywords only: {core.embedder.problem}")
    for kind, failures, cause in await store.jobs.failing(server, sessions):
        lines.append(
            f"- {_WORK[kind]} has failed {counted(failures, 'time')} in a row, and will be tried again: {cause}"
        )
    if hides_past(core.platforms, use.place):
        lines.append("- Some who see this channel lack Read Message History, so I use only your own exchanges here.")
    if not use.state.unchecked.isdisjoint((use.place.pool, use.place.channel)):
        lines.append("- I was out of this channel. Recall is narrower until I am back and have checked for deletes.")
    if await store.members.opted_out(server, use.call.caller.id):
        lines.append("- You have opted out: nothing new of yours is stored.")
    return lines
