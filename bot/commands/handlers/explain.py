"""`why`, `prompt` and `search`. Each shows only what this place may recall now."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.commands.handlers.notes import note_label
from bot.commands.invocation import Invocation
from bot.concurrency.long_text import off_loop
from bot.domain.commands import Answer, File
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.text.strings import counted, excerpt
from bot.domain.text.terms import terms
from bot.domain.turns import SourceKind, Trace
from bot.memory.prompt.build import unstored
from bot.memory.reach import own_exchanges, within

_QUOTED, _MATCHES = 8, 10
_NO_REPLY = "I hold no reply of mine here."
_HEADINGS: dict[SourceKind, str] = {
    "quoted": "The message replied to, or the start of the thread",
    "recalled": "Recalled from earlier",
    "fact": "Facts taken from",
    "recent": "The recent conversation",
}


async def _last_trace(use: Invocation) -> tuple[Trace, dict[str, Place], int] | None:
    """The trace without the sources that are now out of reach, the places of its messages, and how many were."""
    store = use.core.store
    here = await use.reach()  # first, so that expired sources are gone before they are read
    if not (trace := here.pools and await store.traces.last(await use.sessions_here(), here.only_author)):
        return None
    sessions = {trace.reply.session, *(m.session for messages in trace.sources.values() for m in messages)}
    places = await store.history.places(list(sessions))
    home = places[trace.reply.session]
    reach = await replace(use, state=replace(use.state, place=home)).reach()
    sources = {}
    for kind, messages in trace.sources.items():
        allowed = [m for m in messages if kind in ("note", "quoted") or within(reach, places[m.session])]
        sources[kind] = await own_exchanges(use.core, reach, allowed)
    withheld = sum(len(trace.sources[kind]) - len(sources[kind]) for kind in sources if kind != "batch")
    prompt = None if reach.only_author and trace.summarised else trace.prompt
    return replace(trace, sources=sources, prompt=prompt), places, withheld


async def why(use: Invocation) -> Answer:
    if not (found := await _last_trace(use)):
        return Answer(_NO_REPLY)
    trace, places, withheld = found
    lines = []
    if notes := trace.sources.get("note"):
        lines += ["**Notes**", *(f"- {note_label(note)}: {excerpt(note.text)}" for note in notes)]
    for kind, heading in _HEADINGS.items():
        if messages := trace.sources.get(kind):
            size = sum(len(message.text) for message in (trace.reply, *messages))
            likeliest = await off_loop(size, _likeliest, messages, trace.reply)
            lines += [f"**{heading}** ({len(messages):,})", *_listed(use, likeliest, places)]
    if trace.summarised:
        lines.append("**A summary** of the earlier conversation here.")
    if withheld:
        lines.append(f"{counted(withheld, 'message')} that this place may no longer recall.")
    opening = f"The last reply that I hold here: {use.cite(trace.reply, places[trace.reply.session])}"
    return Answer("\n".join([opening, "It drew on:" if lines else "It drew on nothing that I remember.", *lines]))


def _likeliest(messages: Sequence[Message], reply: Message) -> list[Message]:
    """First those that share most words with the reply."""
    said = set(terms(reply.text))
    return sorted(messages, key=lambda m: (len(said.intersection(terms(m.text))), m.position), reverse=True)


def _listed(use: Invocation, likeliest: Sequence[Message], places: Mapping[str, Place]) -> list[str]:
    """Quotes the first few, and only links to the rest."""
    lines = [f"- {use.cite(message, places[message.session])}" for message in likeliest[:_QUOTED]]
    rest = [(m, use.core.link(places[m.session], m.external_id)) for m in likeliest[_QUOTED:]]
    names = [f"[{n}]({link})" if link else excerpt(m.external_id) for n, (m, link) in enumerate(rest, _QUOTED + 1)]
    more = f", and {len(names) - 100:,} more" if len(names) > 100 else ""
    return [*lines, f"- Also: {', '.join(names[:100])}{more}"] if names else lines


async def prompt(use: Invocation) -> Answer:
    if not (found := await _last_trace(use)):
        return Answer(_NO_REPLY)
    trace, _, withheld = found
    if trace.prompt is None or withheld:
        return Answer("That prompt held something that has since been erased, or that this place may no longer recall.")
    stored = json.loads(trace.prompt)
    parts = [f"- {name}: {tokens:,}" for name, tokens in stored["parts"].items() if tokens]
    text = "\n\n".join(f"--- {message['role']} ---\n{message['content']}" for message in stored["messages"])
    heading = f"The prompt behind the last reply that I hold here took about {sum(stored['parts'].values()):,} tokens:"
    return Answer("\n".join([heading, *parts]), files=(File("prompt.txt", f"{text}\n".encode()),))


async def search(use: Invocation) -> Answer:
    core = use.core
    question = await unstored(core, use.place, use.call.caller, use.text("text"))
    found = await core.recall.search(question, await use.reach(), timezone=use.policy.timezone, limit=_MATCHES)
    if not found:
        return Answer("I remember nothing like that which this place may recall.")
    places = await core.store.history.places([message.session for message in found])
    return Answer("\n".join(["Best matches:", *(f"- {use.cite(m, places[m.session])}" for m in found)]))
