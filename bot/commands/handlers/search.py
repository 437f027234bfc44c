"""`search`, with its filters, and `ask`."""

from dataclasses import replace

import regex

from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.domain import limits, notices
from bot.domain.audience import Filter
from bot.domain.commands import Answer
from bot.domain.conversations import Conversation, Labels, is_document
from bot.domain.errors import InputError
from bot.domain.messages import Message
from bot.domain.piece_text import STEP, read_piece
from bot.domain.text.months import MONTH
from bot.domain.text.strings import excerpt, plain
from bot.domain.text.terms import terms
from bot.domain.transcript import day
from bot.memory.api import Reader
from bot.memory.listing import Match, find_matches
from bot.memory.periods import NAMES, bounds
from bot.memory.pointers import pools_named
from bot.turn.kinds import Ask
from bot.turn.question import unstored

_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?\b", r"(?:,? \d{4}\b)"
_DATE = rf"(?:last|this) \w+|\d+ \w+ ago|(?:{MONTH}\b {_DAY}|{_DAY} {MONTH}\b){_YEAR}?|{MONTH}\b{_YEAR}"
_TIME = r"(?: (?:at )?\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b)"
# "cannot log in: password" is no filter.
_FILTER = regex.compile(
    rf"""(?<!\S)(?:(?P<time>{"|".join(NAMES)}):(?P<date>(?:{_DATE}){_TIME}?|[\w-]{{1,10}}{_TIME})"""
    rf"""|(?P<time>since|until):(?P<date>(?= \d) \S+{_TIME}?)"""
    rf"""|(?P<name>from|in|{"|".join(NAMES)}):(?: (?=[#@]))?(?:["“](?P<quoted>[^"”\n]{{1,100}})["”]|(?P<word>\S+)))""",
    regex.IGNORECASE,
)
_MOST, _NAME_WORDS = 20, 3
_MATCHES = 10
_OFFICIAL_CHARACTERS = 500  # An official answer has no link that leads to the rest of it.
_WORDS = Option("text", "What to look for; also from:NAME, in:#channel, since: and until:")


@Command("search", "Find earlier messages and documentation", (_WORDS,), common=True)
async def search(use: Invocation) -> Answer:
    """It shows each match with its channel, its date and its answer. Narrow it with `from:Mina`, `in:#help`,
    `since:7d`, `before:2026-05-08` or `during:March`. Put a name of two words in quotes.
    """
    words, only, reader = await _read_filters(use, await use.reader(named=True), use.text("text"))
    question = await unstored(use.core, use.place, use.call.caller, words)
    if not (matches := await find_matches(reader, question, _MATCHES, only)):
        # The answer does not say whether the name is known: that could come from a channel out of reach.
        hint = " Check the name after `from:` too." if only.author_ids is not None else ""
        return Answer(f"I found nothing about that in the channels that I can use here.{hint}")
    labels, lines = await reader.labels([one.message for one in matches if is_document(one.message)]), list[str]()
    for match in matches:
        if is_document(match.message):
            lines.append(_section(match.message, labels, words))
        else:
            lines += _lines(use, match, reader.reach.names.get(match.place.channel))
    return Answer("\n".join(["Best matches:" if words else "The newest:", *lines]))


def _section(piece: Message, labels: Labels, words: str) -> str:
    """Quotes the piece from the line that has most of the words."""
    title, headings, body = read_piece(piece.text)
    wanted, lines = set(terms(words)), body.replace("**", "").replace("`", "").splitlines()
    best = max(range(len(lines)), key=lambda at: len(wanted.intersection(terms(lines[at]))), default=0)
    name = excerpt(STEP.join(filter(None, (title, headings))), 160)
    link = Conversation(labels[piece.session], [piece], piece).link() if piece.session in labels else ""
    return f"- Documentation, {f'[{name}]({link})' if link else name}: {excerpt(' '.join(lines[best:]), 160)}"


def _lines(use: Invocation, match: Match, channel: str | None) -> list[str]:
    if match.place.is_knowledge:
        answer = (match.answer or match).message
        asked = f" to “{excerpt(match.message.text, 160)}”" if match.answer else ""
        by = f"{plain(answer.speaker)}, {day(answer.time, use.policy.timezone)}"
        return [f"- Official answer{asked} ({by}): {excerpt(answer.text, _OFFICIAL_CHARACTERS)}"]
    where = f"#{plain(channel)}, " if channel else ""
    kind = "a note by " if match.message.role == "note" else ""
    reply = [f"  - {use.cite(match.answer.message, match.answer.place)}"] if match.answer else []
    return [f"- {where}{kind}{use.cite(match.message, match.place)}", *reply]


async def _read_filters(use: Invocation, reader: Reader, text: str) -> tuple[str, Filter, Reader]:
    """Returns the words to look for, the filter, and the reader within the channels that are named."""
    only, channels, words, times = Filter(), set[str](), list[str](), dict[str, str]()
    while len(words) < _MOST and (match := _FILTER.search(text)):
        name, value = (match["time"] or match["name"]).lower(), match["date"] or match["quoted"] or match["word"]
        words.append(text[: match.start()])
        text = text[match.end() :]
        if name == "in":
            channels |= channels_named(reader, value.lstrip("#"))
        elif name == "from":
            ids, text = await _authors(use, value.removeprefix("@"), text, whole=bool(match["quoted"]))
            only = replace(only, author_ids=frozenset(ids) | (only.author_ids or frozenset()))
        else:
            times[name] = value.strip()
    since, until = bounds(times, use.core.clock(), use.policy.timezone)
    if channels:
        reader = reader.in_channels(channels)
    return "".join([*words, text]).strip(), replace(only, since=since, until=until), reader


def channels_named(reader: Reader, name: str, advice: str = "") -> set[str]:
    if not (found := pools_named(reader.reach, reader.place, name)):
        raise InputError(f"there is no channel named #{excerpt(name, 100)} that I can use here{advice}")
    return found


async def _authors(use: Invocation, name: str, rest: str, *, whole: bool) -> tuple[set[str], str]:
    """Returns the ids of the members of that name, and the text that is left. A name may have several words."""
    if name.lower() == "me":
        return {use.call.caller.id}, rest
    for more in range(0 if whole else _NAME_WORDS, -1, -1):
        words = rest.split(None, more)
        if ids := await use.core.store.members.named(use.place.server, " ".join([name, *words[:more]])):
            return ids, " " + "".join(words[more:])
    return set(), rest


@Command("ask", "Ask me something in private", (Option("text", "Your question"),), common=True, slow=True)
async def ask(use: Invocation) -> Answer:
    """Only you see the answer, and neither it nor your question is stored.

    If an admin lets me use the whole server, I use every channel that you can read, private ones too.
    """
    use.require_respond()
    if len(text := use.text("text")) > limits.MESSAGE_CHARACTERS:
        return Answer(notices.TOO_LARGE)
    return Answer(await use.consult(text, Ask(use.call.progress)) or notices.FAULT)
