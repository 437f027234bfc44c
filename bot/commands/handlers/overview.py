"""`show`."""

from bot.commands.handlers.documents import usable_sources
from bot.commands.handlers.learn import progress
from bot.commands.handlers.notes import list_notes
from bot.commands.invocation import Invocation
from bot.commands.setting_hints import review_hint
from bot.commands.spec import Command
from bot.domain.commands import Answer
from bot.domain.text.strings import counted, excerpt
from bot.memory.reach import hides_past
from bot.memory.strategies import STRATEGIES
from bot.settings.policy import SETTINGS

_WORK = {
    "summary": "Summarising",
    "facts": "Extracting facts",
    "vectors": "Indexing by meaning",
    "past": "Reading what was missed",
    "digest": "Writing the digest",
    "documents": "Reading documents",
}


@Command("show", "See what I store here, and how to get out", common=True)
async def show(use: Invocation) -> Answer:
    """It lists the notes too. An admin also sees the settings, the progress of `learn`, and any faults."""
    messages, tokens = await use.core.store.history.held(await use.sessions_here())
    lines, notes = await _for_members(use, messages), use.state.notes
    if hides_past(use.core.platforms, use.place):
        notes = [note for note in notes if note.author_id == use.call.caller.id]
        lines.append("Some who see this channel lack Read Message History, so I use only your own exchanges here.")
    if sources := await usable_sources(use):
        pages, faulty = counted(sum(one.pages for one in sources), "page"), sum(bool(one.fault) for one in sources)
        fault = f" The last reading of {counted(faulty, 'source')} failed." * bool(faulty)
        lines.append(f"I also answer from {pages} of documents.{fault} `/knowledge list` says more.")
    if use.call.is_admin:
        lines += [*await _status(use, tokens), *await _settings(use), *await progress(use)]
    lines += await list_notes(use, notes)
    return Answer("\n".join(lines))


async def _for_members(use: Invocation, messages: int) -> list[str]:
    policy, store = use.policy, use.core.store
    what = "every message" if policy.listen == "all" else "what is said to me, the thread that it is in, and my replies"
    kept = f"for {policy.spell('retention')}" if policy.retention else "until they are deleted or erased"
    lines = [
        f"Here I store {what}." if policy.respond else "I am turned off here, so I store nothing new.",
        f"I have {counted(messages, 'message')} from here. I keep messages {kept}.",
    ]
    if use.place.channel in await store.backfills.learned(use.place.server):
        lines.append("An admin has had me read this channel's past messages too.")
    if policy.reach == "server" and not use.place.is_dm:
        lines.append("I may use them in another channel, but only if everybody there can read this one.")
    if await store.members.opted_out(use.place.server, use.call.caller.id):
        way_out = "You have opted out, so I store nothing new of yours. `/memory opt-in` undoes that"
    else:
        way_out = "`/memory opt-out` keeps your messages out"
    return [
        *lines,
        f"{way_out}. `/memory forget-me` erases what I have of yours, and `/memory export` shows it.",
    ]


async def _settings(use: Invocation) -> list[str]:
    origins = {name: " (set for this server)" for name, _ in use.state.settings.server}
    origins |= {name: " (set for this channel)" for name, _ in use.state.settings.channel}
    lines = [f"- {name}: {excerpt(await use.spell(name), 60)}{origins.get(name, '')}" for name in SETTINGS]
    return ["**Settings** (`/memory help NAME` explains one)", *lines]


async def _status(use: Invocation, tokens: int) -> list[str]:
    core, store, server = use.core, use.core.store, use.place.server
    sessions = await use.sessions_here()
    lines = ["**Stored here**", f"- about {counted(tokens, 'token')} of messages"]
    if facts := await store.facts.count(sessions):
        lines.append(f"- {counted(facts, 'fact')}")
    if not use.call.with_threads and (await store.summaries.summary(use.place.session, ())).parts:
        lines.append("- a summary")
    problem = core.embedder.problem if core.embedder else "embeddings are off."
    if "vectors" in STRATEGIES[use.policy.strategy].derives and problem:
        lines.append(f"- Recall goes by keywords only: {problem}")
    for kind, failures, cause in await store.jobs.failing(server, sessions):
        lines.append(f"- {_WORK[kind]} has failed {counted(failures, 'time')} in a row. I will try again: {cause}")
    if use.policy.auto_answer == "review" and (hint := await review_hint(use, use.policy)):
        lines.append(f"- {hint}")
    if not use.state.unchecked.isdisjoint((use.place.pool, use.place.channel)):
        lines.append("- I was out of this channel. I use less of it until I am back and have checked for deletes.")
    return lines
