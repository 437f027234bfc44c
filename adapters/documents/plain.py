"""Reads plain text, in which only an underlined line is a heading."""

import re

from adapters.documents.markdown import Block, Heading, assemble, normalized
from bot.domain.documents import Document

_UNDERLINED = re.compile(r"(?:\A|(?<=\n\n))(\w.{0,100})\n(={3,}+|-{3,}+)[ \t]*+$", re.MULTILINE)


def read_plain(text: str) -> Document:
    first, *rest = _UNDERLINED.split(normalized(text).replace("\f", "\n"))
    blocks: list[Block] = [first]
    for words, line, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        blocks += [Heading(1 if line[0] == "=" else 2, words.strip()), body]
    return assemble(blocks)
