"""`why` and `prompt`. Each shows only what a reply in this place could use now."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain, count
from urllib.parse import quote

from bot.commands.handlers.notes import note_label
from bot.commands.invocation import Invocation
from bot.commands.spec import Command
from bot.concurrency.threads import off_loop
from bot.domain.commands import Answer, File, Rank
from bot.domain.documents import Page
from bot.domain.messages import Message
from bot.domain.places import Place, is_document
from bot.domain.text.secrets import masked
from bot.domain.text.strings import counted, excerpt, plain
from bot.domain.text.terms import terms
from bot.domain.transcript import day
from bot.domain.turns import SourceKind
from bot.memory.explanation import Explanation, explain, last_reply

_ONE_MESSAGE = 1_900  # Discord takes 2,000 characters, and its adapter may lengthen a link.
_MOST = 40  # No more lines than these can fit.
_QUOTED = 80  # characters of each message
_URL_SAFE = "%/:?#@!$&'*+,;="  # A space or a bracket would end a Markdown link.
_NO_REPLY = "I have no reply of mine stored here."
_HEADINGS: dict[SourceKind, str] = {
    "cited": "Cited in the reply",
    "quoted": "The message replied to, or the start of the thread",
    "recalled": "Earlier messages",
    "fact": "Facts taken from",
    "note": "Notes",
    "recent": "The recent conversation",
}


async def _explain_last_reply(use: Invocation) -> Explanation | None:
    if not (trace := await last_reply(await use.reader(wide=False), await use.sessions_here())):
        return None
    home = await use.core.store.sessions.locate(Place(trace.reply.session))
    return await explain(await use.reader(home), trace)


@Command("why", "See what my last reply here was based on", common=True)
async def why(use: Invocation) -> Answer:
    """It links to the messages and pages behind my last reply, beginning with those that I cited."""
    if not (found := await _explain_last_reply(use)):
        return Answer(_NO_REPLY)
    trace, places, reader = found.trace, found.places, await use.reader(wide=False)
    cited, official = trace.sources.get("cited", []), await _official_lines(use, found)
    pieces = [one for of in trace.sources.values() for one in of if is_document(one.session)]
    pages = await use.core.store.documents.pages([one.session for one in pieces]) if pieces else {}
    cited_homes, sections = {one.session for one in cited}, dict[str, list[str]]()
    for kind, heading in _HEADINGS.items():
        messages = [
            one
            for one in _one_a_section(trace.sources.get(kind, ()), pages)
            if kind == "cited" or not (one in cited or places[one.session].is_knowledge)
        ]
        if kind not in ("cited", "note"):
            size = sum(len(message.text) for message in (trace.reply, *messages))
            messages = await off_loop(size, _likeliest, messages, trace.reply)
        if messages:
            # If a source is withheld, the numbers of the others might not be those in the reply.
            numbers = count(1) if kind == "cited" and not found.withheld else None
            shown = await reader.vouched(messages[:_MOST])
            solved = await _solutions(use, shown)
            sections[f"**{heading}** ({len(messages):,})"] = [
                _page_line(use, one, pages.get(one.session), numbers)
                if is_document(one.session)
                else official.get(one.session) or _line(use, one, places[one.session], numbers, one.id in solved)
                for one in shown
            ]
        if kind == "cited" and (others := [line for home, line in official.items() if home not in cited_homes]):
            sections[f"**Official answers** ({len(others):,})"] = others
        if kind == "cited" and (uncited := [*{one.id: one for one in pieces if one not in cited}.values()]):
            likeliest = await off_loop(sum(len(one.text) for one in uncited), _likeliest, uncited, trace.reply)
            lines = [*dict.fromkeys(_page_line(use, one, pages.get(one.session), None) for one in likeliest)]
            sections[f"**Documents** ({len(lines):,})"] = lines
    if read := trace.sources.get("read"):
        sections[f"**Every message of a period** ({len(read):,})"] = []
    if trace.summarised:
        sections["**A summary** of the earlier conversation here"] = []
    if found.withheld:
        sections[f"{counted(found.withheld, 'message')} that I can no longer use here"] = []
    corrected = ", as staff corrected it" * any(m.session in official and m.time > trace.reply.time for m in cited)
    opening = f"My last reply here{corrected}: {use.cite(trace.reply, places[trace.reply.session], _QUOTED)}"
    return Answer(_fitted(f"{opening}\nIt was based on{':' if sections else ' nothing that I remember.'}", sections))


async def _official_lines(use: Invocation, found: Explanation) -> dict[str, str]:
    """Gives one line for each official answer among the sources, by its session."""
    store, places = use.core.store, found.places
    homes = {one.session for of in found.trace.sources.values() for one in of if places[one.session].is_knowledge}
    if not (homes := {home for home in homes if not is_document(home)}):
        return {}
    lines = {}
    for number, place, question, answer in await store.official_answers.at(list(homes)):
        is_correction = not question or question.time < answer.time  # Only then was the question asked before.
        origin = f"{'a correction ' * is_correction}by {plain(answer.speaker)}"
        date, text = day(answer.time, use.policy.timezone), excerpt(answer.text, _QUOTED)
        lines[place.session] = f"- **Official answer {number}**, {origin} ({date}): {text}"
    return lines


async def _solutions(use: Invocation, messages: Sequence[Message]) -> Container[int]:
    ids = [message.id for message in messages]
    return await use.core.store.reactions.solutions(ids) if use.state.has_solutions else ()


def _line(use: Invocation, message: Message, place: Place, numbers: Iterator[int] | None, is_solution: bool) -> str:
    if message.role == "note":
        return f"- {note_label(message)}: {excerpt(message.text, _QUOTED)}"
    number = f"[{next(numbers)}] " if numbers and use.core.link(place, message.external_id) else ""
    return f"- {number}{'**solution** ' * is_solution}{use.cite(message, place, _QUOTED)}"


def _one_a_section(messages: Sequence[Message], pages: Mapping[str, Page]) -> list[Message]:
    """Pieces of one section share a number in the reply, so only the first is kept."""
    first: dict[str | int, Message] = {}
    for one in messages:
        link = pages[one.session].link_to(one.external_id) if one.session in pages else ""
        first.setdefault(link or one.id, one)
    return [*first.values()]


def _page_line(use: Invocation, piece: Message, page: Page | None, numbers: Iterator[int] | None) -> str:
    """A piece's first line has its page's title and its headings."""
    heading, link = excerpt(piece.text.partition("\n")[0], _QUOTED), page and page.link_to(piece.external_id)
    number = f"[{next(numbers)}] " if numbers and link else ""
    named = f"[{heading}]({quote(link, safe=_URL_SAFE)})" if link else heading
    return f"- {number}{named} ({day(piece.time, use.policy.timezone)})"


def _fitted(opening: str, sections: Mapping[str, list[str]]) -> str:
    """Each section gets its first line. The room that is left in one message goes to the earlier sections."""
    room = _ONE_MESSAGE - len("\n".join([opening, *sections]))
    kept = {heading: [heading] for heading in sections}
    for part in (slice(1), slice(1, None)):
        for heading, lines in sections.items():
            for line in lines[part]:
                if (room := room - len(line) - 1) >= 0:
                    kept[heading].append(line)
    return "\n".join([opening, *chain(*kept.values())])


def _likeliest(messages: Sequence[Message], reply: Message) -> list[Message]:
    """Puts first the messages that share most words with the reply."""
    said = set(terms(reply.text))
    return sorted(messages, key=lambda m: (len(said.intersection(terms(m.text))), m.position), reverse=True)


@Command("prompt", "Get the exact prompt behind my last reply here", rank=Rank.ADMIN)
async def prompt(use: Invocation) -> Answer:
    """It comes as a file, with the tokens that each part took. Use it when an answer makes no sense."""
    if not (found := await _explain_last_reply(use)):
        return Answer(_NO_REPLY)
    if found.trace.prompt is None:
        return Answer("That prompt held something that has since been erased, or that I can no longer use here.")
    stored = json.loads(found.trace.prompt)
    parts = [f"- {name}: {tokens:,}" for name, tokens in stored["parts"].items() if tokens]
    text = "\n\n".join(f"--- {message['role']} ---\n{message['content']}" for message in stored["messages"])
    heading = f"The prompt behind my last reply here took about {sum(stored['parts'].values()):,} tokens:"
    return Answer("\n".join([heading, *parts]), files=(File("prompt.txt", f"{masked(text)}\n".encode()),))
