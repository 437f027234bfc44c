"""Recalled messages as numbered conversations, each under a heading that says where and when."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import quote

from bot.domain import places
from bot.domain.messages import Message
from bot.domain.official_answers import ANSWER
from bot.domain.piece_text import read_piece
from bot.domain.places import ANSWERS, KNOWLEDGE, Place, knowledge_pool
from bot.domain.staff_mark import without_imitations
from bot.domain.text.message_traits import is_asking
from bot.domain.text.strings import QUESTION_MARK
from bot.domain.transcript import IN_ORDER, dated, day, fenced, identity, line, minute

GAP = 1800  # More seconds between two recalled messages of a channel make them two conversations.
_OFFICIAL = f"{knowledge_pool('', ANSWERS)}:"
_TITLE = 60  # characters
_NOT_A_SOURCE = "[With the bot, not a source]"
SOLUTION_MARK = "[solution] "  # In prompts, this goes before the name of whoever wrote a marked solution.
_ONLY_A_QUESTION = 200  # A message of more characters also tells something.
_QUESTION_MARK = re.compile(rf"{QUESTION_MARK}(?![A-Za-z0-9_]*=)")
_BEGUN, _GOES_ON = re.compile(r"\w"), re.compile(r"[a-z\d]")
_NOT_IN_HEADINGS = re.compile(r'["\[\]【】［］]')


@dataclass(frozen=True, slots=True)
class Label:
    """A label says where a session is, as seen from the one that a prompt is for."""

    place: Place
    channel: str = ""  # The name is empty for the prompt's own channel.
    elsewhere: bool = False  # True for any session but the prompt's own.
    opening: Message | None = None  # This is a thread's first message, whose first line is its title.
    thread_began: float = 0  # The prompt's own thread began in that session at this time.
    link: str = ""  # Members can open a page of documentation here.
    anchors: Mapping[int, str] = field(default_factory=dict, hash=False)  # A page's pieces have these, by their ids.


Labels = Mapping[str, Label]  # by session


@dataclass(frozen=True, slots=True)
class Conversation:
    label: Label
    messages: Sequence[Message]  # oldest first
    match: Message  # This one matches best.
    citable: bool = True  # False for the bot's own answers, which may be guesses, and the questions put to it
    ranked: Sequence[Message] = ()  # A link may go to any of these. The best match is first.

    @property
    def best(self) -> Message:
        """This is the likeliest answer, to which a link goes. Few conversations are cited, so it is found late."""
        return _likeliest_answer(self.ranked, self.label) if self.ranked else self.match

    @property
    def is_official(self) -> bool:
        return is_official(self.match)

    @property
    def is_document(self) -> bool:
        return is_document(self.match)

    @property
    def title(self) -> str:
        """Only a page of documentation has one."""
        return read_piece(self.match.text).title if self.is_document else ""

    def link(self, piece: Message | None = None) -> str:
        """Leads to the section of a page's piece, by default the best. It is empty if the page has no address."""
        link, anchor = self.label.link, self.label.anchors.get((piece or self.match).id)
        address = f"{link.partition('#')[0]}#{anchor}" if link and anchor else link
        return quote(address, safe="%/:?#&=+,;@!$~")  # A bracket or a space would end a Markdown link.

    @property
    def titled_by(self) -> Message | None:
        """A title would only repeat a first message that is shown."""
        if not ((opening := self.label.opening) and self.citable) or self.is_official:
            return None
        return None if identity(opening) in map(identity, self.messages) else opening

    def channel(self) -> str:
        return f"#{_one_line(self.label.channel)} " if self.label.channel else ""

    def thread(self) -> str:
        if not (opening := self.titled_by):
            return ""
        title = _one_line(opening.text[: 4 * _TITLE].partition("\n")[0])
        return f', thread "{title[:_TITLE]}{"…" * (len(title) > _TITLE)}"'

    def heading(self, number: int, timezone: str) -> str:
        if self.is_document:
            written = day(max(one.time for one in self.messages), timezone)
            return f'[{number}] Documentation "{_one_line(self.title)}", {written}'
        if self.is_official:  # No heading of the chat has a word straight after its number.
            return f"[{number}] Official answer, given {minute(self.match.time, timezone)}"
        return self.heading_at(number, minute(self.messages[0].position, timezone))

    def heading_at(self, number: int, when: str) -> str:
        """Writes the heading of a conversation of the chat."""
        label, where = self.label, ""
        if self.match.role == "note":
            where = ", a pinned note"
        elif thread := self.thread():
            where = thread
        elif 0 <= label.thread_began - self.messages[-1].position <= GAP:
            where = ", in the channel just before this thread"
        elif label.elsewhere and not label.channel:
            where = ", in another thread" if label.place.parent else ", in the channel"
        return f"{f'[{number}]' if self.citable else _NOT_A_SOURCE} {self.channel()}{when}{where}"

    def text(self, number: int, timezone: str) -> str:
        """The heading gives the first day, and each later day has a line of its own."""
        if self.is_document:
            return f"{self.heading(number, timezone)}\n{_page_text(self.messages)}"
        if self.is_official:
            lines = (line(one.external_id.capitalize(), one.text) for one in self.messages)
            return "\n".join([self.heading(number, timezone), *lines])
        return "\n".join([self.heading(number, timezone), dated(self.messages, timezone).partition("\n")[2]])


def is_official(message: Message) -> bool:
    """Tells whether the message is the question or the answer of an official answer."""
    return _OFFICIAL in message.session


def is_document(message: Message) -> bool:
    """Tells whether the message is a piece of a page of documentation."""
    return places.is_document(message.session)


def _page_text(pieces: Sequence[Message]) -> str:
    """A page's own headings are quoted with its text, so that none passes for a speaker or for one of the prompt's."""
    lines, last = list[str](), ""
    for _, headings, body in (read_piece(one.text) for one in pieces):
        if headings and headings != last:
            lines.append(f"# {headings}")
        elif lines:
            lines.append("…")
        lines.append(body)
        last = headings
    return fenced(without_imitations("\n".join(lines)), always=True)


def _one_line(text: str) -> str:
    return " ".join(_NOT_IN_HEADINGS.sub(" ", without_imitations(text)).split())


def conversations(best_first: Sequence[Message], labels: Labels, timezone: str) -> list[Conversation]:
    """Orders oldest first, with a thread's root by its replies. What cannot be cited leads, under no number.

    Official answers have the first numbers, and pages of documentation the next, each best first.
    """
    rank, threads = {message.id: at for at, message in enumerate(best_first)}, threads_by_root(best_first, labels)
    groups: list[tuple[Label, list[Message]]] = []
    last: dict[str, list[Message]] = {}
    official, pages, chat = dict[str, list[Message]](), dict[str, list[Message]](), list[Message]()
    for message in best_first:
        if KNOWLEDGE in message.session:
            (official if is_official(message) else pages).setdefault(message.session, []).append(message)
        else:
            chat.append(message)
    for message in sorted(chat, key=IN_ORDER):
        session = threads.get(identity(message), message.session) if threads else message.session
        label = labels.get(session) or Label(Place(session))
        if not ((group := last.get(session)) and together(group[-1], message, label)):
            groups.append((label, group := []))
            last[session] = group
        group.append(message)
    found = [_official(rows) for rows in official.values()]
    found += [
        Conversation(labels.get(session) or Label(Place(session)), sorted(rows, key=IN_ORDER), rows[0])
        for session, rows in pages.items()
    ]
    found += [one for label, group in groups for one in _split(label, group, rank)]
    return sorted(found, key=lambda one: one.citable)


def _official(rows: Sequence[Message]) -> Conversation:
    rows = sorted(rows, key=lambda row: row.external_id == ANSWER)
    return Conversation(Label(Place(rows[0].session)), rows, rows[-1])


def threads_by_root(messages: Sequence[Message], labels: Labels) -> dict[object, str]:
    """Gives the session of each thread that holds one of the messages, by the identity of its first message."""
    sessions = {message.session for message in messages}
    return {identity(label.opening): key for key, label in labels.items() if label.opening and key in sessions}


def _split(label: Label, group: Sequence[Message], rank: Mapping[int, int]) -> Iterator[Conversation]:
    """A question to the bot stays with the members' talk if another member spoke after it, and may have answered."""
    answered = {one.reply_to for one in group if one.role == "assistant"}
    with_bot, talk, sources, speakers = list[Message](), list[Message](), list[Message](), set[str]()
    for one in reversed(group):
        if is_source(one, answered=one.external_id in answered):
            sources.append(one)
            speakers.add(one.author_id)
        elif one.role == "assistant" or speakers <= {one.author_id}:
            with_bot.append(one)
            continue
        talk.append(one)
    if with_bot:
        yield Conversation(label, with_bot[::-1], with_bot[0], citable=False)
    if sources:
        sources.sort(key=lambda one: rank[one.id])
        yield Conversation(label, talk[::-1], sources[0], ranked=sources)


def _likeliest_answer(best_first: Sequence[Message], label: Label) -> Message:
    """The best match is often the same question, asked earlier. Then it is the best of what was said in reply."""
    best = best_first[0]
    later = [one for one in best_first if IN_ORDER(one) > IN_ORDER(best)]
    if not (later and asks(best)):
        return best
    name = best.speaker.rpartition("] ")[2].lower()

    def doubt(one: Message) -> tuple[bool, bool, bool]:
        to_asker = one.reply_to == best.external_id or _names(one.text[:_ONLY_A_QUESTION].lower(), name)
        return asks(one), not (to_asker or label.place.parent), one.author_id == best.author_id

    return min(later, key=doubt)


def _names(text: str, name: str) -> bool:
    """A pattern made of the name would have to be compiled for each asker."""
    parts = text.split(name) if name else []
    return any(not (_BEGUN.match(before[-1:]) or _GOES_ON.match(after)) for before, after in pairwise(parts))


def asks(message: Message) -> bool:
    """A long message with a question in its middle mostly tells something."""
    text = message.text
    return not is_document(message) and bool(
        (len(text) <= _ONLY_A_QUESTION and _QUESTION_MARK.search(text)) or is_asking(text)
    )


def is_source(message: Message, *, answered: bool = False) -> bool:
    """Tells whether a link to the message would show that somebody said so. Set `answered` if the bot replied."""
    to_bot = message.role == "user" and (answered or message.origin == "addressed")
    return message.role != "assistant" and not (to_bot and len(message.text) <= _ONLY_A_QUESTION and asks(message))


def together(one: Message, other: Message, label: Label) -> bool:
    """A thread is one conversation, however long its pauses are."""
    near = abs(one.position - other.position) <= GAP or bool(label.place.parent) or KNOWLEDGE in one.session
    return near and one.role != "note" and other.role != "note"
