"""`why` and `prompt`. Each shows only what this place may recall now."""

import json
from collections.abc import Mapping, Sequence

from bot.commands.handlers.notes import note_label
from bot.commands.invocation import Invocation
from bot.concurrency.threads import off_loop
from bot.domain.commands import Answer, File
from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.text.secrets import masked
from bot.domain.text.strings import counted, excerpt
from bot.domain.text.terms import terms
from bot.domain.turns import SourceKind
from bot.memory.api import Explanation

_QUOTED = 8
_NO_REPLY = "I hold no reply of mine here."
_HEADINGS: dict[SourceKind, str] = {
    "quoted": "The message replied to, or the start of the thread",
    "recalled": "Recalled from earlier",
    "fact": "Facts taken from",
    "recent": "The recent conversation",
}


async def _explain_last_reply(use: Invocation) -> Explanation | None:
    if not (trace := await (await use.reader()).last_reply(await use.sessions_here())):
        return None
    home = await use.core.store.sessions.locate(Place(trace.reply.session))
    return await (await use.reader(home)).explain(trace)


async def why(use: Invocation) -> Answer:
    if not (found := await _explain_last_reply(use)):
        return Answer(_NO_REPLY)
    trace, places, withheld, lines = found.trace, found.places, found.withheld, []
    if cited := trace.sources.get("cited", []):
        lines += [f"**Cited in the reply** ({len(cited):,})", *_listed(use, cited, places)]
    if notes := trace.sources.get("note"):
        lines += ["**Notes**", *(f"- {note_label(note)}: {excerpt(note.text)}" for note in notes)]
    for kind, heading in _HEADINGS.items():
        if messages := [message for message in trace.sources.get(kind, ()) if message not in cited]:
            size = sum(len(message.text) for message in (trace.reply, *messages))
            likeliest = await off_loop(size, _likeliest, messages, trace.reply)
            lines += [f"**{heading}** ({len(messages):,})", *_listed(use, likeliest, places)]
    if read := trace.sources.get("read"):
        lines.append(f"**Every message of a period** ({len(read):,}), or notes on them.")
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
    if not (found := await _explain_last_reply(use)):
        return Answer(_NO_REPLY)
    if found.trace.prompt is None:
        return Answer("That prompt held something that has since been erased, or that this place may no longer recall.")
    stored = json.loads(found.trace.prompt)
    parts = [f"- {name}: {tokens:,}" for name, tokens in stored["parts"].items() if tokens]
    text = "\n\n".join(f"--- {message['role']} ---\n{message['content']}" for message in stored["messages"])
    heading = f"The prompt behind the last reply that I hold here took about {sum(stored['parts'].values()):,} tokens:"
    return Answer("\n".join([heading, *parts]), files=(File("prompt.txt", f"{masked(text)}\n".encode()),))
