"""Every function that reads a member's or a model's text, with the most that it can be given."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from adapters import terminal
from adapters.discord import markup
from adapters.documents.markdown import read_markdown
from adapters.documents.mdx import read_mdx
from adapters.documents.plain import read_plain
from adapters.importers import records, times
from adapters.models.openai.answer import ResponseReader
from adapters.slack import content, markdown, mrkdwn
from adapters.slack import markup as slack_text
from adapters.tokens.estimate import estimate
from benchmarks.text_cost.shapes import Shape
from bot.commands.parse import parse
from bot.domain import citations, limits, links, transcript
from bot.domain.commands import Call, command_words
from bot.domain.errors import InputError
from bot.domain.facts import names
from bot.domain.messages import Author, Count, Message, Said
from bot.domain.places import Place
from bot.domain.text import splitting
from bot.domain.text import strings as texts
from bot.domain.text.decoding import decode
from bot.domain.text.secrets import masked
from bot.domain.text.terms import terms
from bot.memory import pointers
from bot.memory.facts import grounding, lookup
from bot.memory.prompt import budget, excerpts
from bot.memory.search import query
from bot.settings import parsers
from bot.turn.follow_ups import is_for_another
from storage.erasure.numbers_in_text import codes
from storage.search import keywords
from storage.tables import speakers


@dataclass(frozen=True, slots=True)
class Limit:
    characters: int
    file_bytes: int = 0  # of attachments, whose text joins the message's

    def text(self, shape: Shape, share: float = 1) -> str:
        sample = shape(1000)
        return shape(int(share * (self.characters + self.file_bytes * len(sample) / len(sample.encode()))))


TYPED = ANSWER = Limit(limits.MESSAGE_CHARACTERS)  # an answer has no stated limit, so it gets a message's
MESSAGE = Limit(limits.MESSAGE_CHARACTERS, limits.TEXT_FILE_BYTES)
SLACK_PART = Limit(markdown.PART_SIZE)
SLACK_PARTS = Limit(50 * markdown.PART_SIZE)  # a tenth of the longest answer is one part, which needs no cut
FILE = Limit(0, limits.TEXT_FILE_BYTES)
TRIPLES = Limit(16_000)  # the model is asked for at most 2,000 tokens
PLACE, MINA = Place("terminal:benchmark:chat"), Author("1", "Mina")


@dataclass(frozen=True, slots=True)
class Reader:
    read: Callable[[str], object]
    limit: Limit
    on_loop: bool = True  # False if long text reaches it only on a thread, or a little at a time
    linear_from: int = 500  # characters; a shorter text may skip a step, such as being split


def readers(count: Count = estimate) -> dict[str, Reader]:
    return {
        "Slack's markup": Reader(_from_slack, TYPED),
        "Discord's markup": Reader(lambda text: markup.readable(text, markup.Names(str, str, str)), TYPED),
        "masking keys": Reader(masked, MESSAGE),
        "decoding a file": Reader(_decoded, FILE, on_loop=False),
        "a page of Markdown": Reader(read_markdown, FILE, on_loop=False),
        "a page of MDX": Reader(read_mdx, FILE, on_loop=False),
        "a page of text": Reader(read_plain, FILE, on_loop=False),
        "imported fields": Reader(_imported, TYPED, on_loop=False),
        "token estimate": Reader(estimate, MESSAGE),
        "token count": Reader(count, MESSAGE, on_loop=False),
        "storable and printable": Reader(texts.printable, MESSAGE),
        "quoting in an answer": Reader(lambda text: (texts.plain(text), texts.excerpt(text)), TYPED),
        "transcript line": Reader(lambda text: transcript.line("Mina", text), MESSAGE),
        "speaker's name": Reader(lambda text: speakers._likeness(transcript.speaker_name(text)), TYPED),
        "shortening a message": Reader(lambda text: budget.shortened(_message(text), len(text) // 200, count), MESSAGE),
        "shortening a summary": Reader(lambda text: budget.fitted_summary([text], len(text) // 100, count), ANSWER),
        "search terms": Reader(terms, MESSAGE, on_loop=False),
        "index row": Reader(lambda text: keywords.entry("server", 1, text), MESSAGE, on_loop=False),
        "reading a question": Reader(_question, MESSAGE),
        "excerpt": Reader(lambda text: _excerpt(text, count), MESSAGE, on_loop=False, linear_from=1200),
        "names in a question": Reader(lambda text: lookup._focus([(text, ("1",))] * 4), MESSAGE),
        "names in a message": Reader(lambda text: (names.words_in(text), names.key(text)), MESSAGE, on_loop=False),
        "codes in an erased text": Reader(lambda text: set(dict(codes(text))), MESSAGE, on_loop=False),
        "statements": Reader(grounding.statements, MESSAGE, on_loop=False),
        "salvaging triples": Reader(grounding.salvage, TRIPLES, on_loop=False),
        "grounding triples": Reader(_grounded, MESSAGE, on_loop=False),
        "a whole answer": Reader(lambda text: _streamed(text, len(text)), ANSWER),
        "a streamed answer": Reader(lambda text: _streamed(text, 8), ANSWER, on_loop=False, linear_from=600),
        "telling a follow-up": Reader(lambda text: is_for_another(text, ["Tom", text]), TYPED),
        "links and channels in a question": Reader(_pointers, MESSAGE),
        "citations": Reader(lambda text: citations.with_links(text, {1}, lambda *_: "[[1]](u)"), ANSWER, on_loop=False),
        "command": Reader(_command, TYPED),
        "setting's value": Reader(_values, TYPED),
        "splitting for Discord": Reader(_split_for_discord, ANSWER, on_loop=False, linear_from=4000),
        "splitting for Slack": Reader(markdown.split, SLACK_PARTS, on_loop=False, linear_from=12_000),
        "splitting in three": Reader(lambda text: splitting.split(text, len(text) // 3), Limit(30_000), on_loop=False),
        "Slack's Markdown": Reader(markdown.content, SLACK_PART, on_loop=False),
        "Slack's mrkdwn": Reader(mrkdwn.render, SLACK_PART, on_loop=False),
        "terminal's markup": Reader(lambda text: terminal._MARKUP.sub(r"\1", text), ANSWER),
    }


def _message(text: str) -> Message:
    return Message(1, PLACE.session, "1", "user", "addressed", "1", "Mina", text, len(text), 1.8e9, 1.8e9, None, None)


def _from_slack(text: str) -> None:
    typed = {"type": "rich_text", "elements": [{"type": "text", "text": text}]}
    message = {"ts": "1.1", "user": "U1", "text": text, "blocks": [typed]}
    content.said(message, content.Lookups({}, {}, lambda _: records.absent_file("")))
    slack_text.mentions_group(text)
    slack_text.mentioned_channels(text)


def _split_for_discord(text: str) -> None:
    splitting.split(text, 2000)


def _pointers(text: str) -> None:
    list(links.message_links(text, PLACE))
    pointers.named_channels(links.without_links(f"#{text}"), {"1": "a", "2": text[:80]})


def _decoded(text: str) -> None:
    for encoding in ("utf-8", "cp949"):
        decode(text.encode(encoding, "replace"))


def _imported(text: str) -> None:
    records.tidied(Said("1", Author("1", text), text, 0))
    with suppress(InputError):
        times.parse_time(text[1:])


def _grounded(text: str) -> None:
    found = [grounding.Triple(1, "I", "likes", text[at : at + 20]) for at in range(60)]  # as many as 2,000 tokens hold
    grounding.ground(found, [_message(text)])


def _streamed(text: str, chunk: int) -> None:
    answer = ResponseReader(lambda draft: None, opens_in_thought=False)
    for at in range(0, len(text), chunk):
        answer.read([{"choices": [{"delta": {"content": text[at : at + chunk]}}]}])
    answer.visible.whole()


def _question(text: str) -> None:
    for asked in (text, "and then?"):
        read = query.read_query(_message(asked), [_message(text)], "UTC")
        query.without_names(read.text, ["mina"])


def _excerpt(text: str, count: Count) -> None:
    excerpts.with_excerpts([_message(text)], _message("x"), len(text) // 100, count)


def _command(text: str) -> None:
    command_words(text)
    for start in ("", "set persona ", "remember ", "k ", "/knowledge answer ", "/knowledge correct "):
        with suppress(InputError):
            parse(Call(PLACE, MINA, True, start + text))


def _values(text: str) -> None:
    for kind in (parsers.whole(0, 9), parsers.DURATION, parsers.TEMPERATURE, parsers.TEMPLATE, parsers.MODEL_NAME):
        with suppress(InputError):
            kind.parse("value", text[1:])
