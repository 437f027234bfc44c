"""Decodes a page and gives it to its format's reader, which is imported only then."""

import codecs
import re
from contextlib import suppress
from email.message import Message

from bot.domain.documents import Document, Fetched
from bot.domain.errors import InputError

_DECLARED = re.compile(rb"<(?:meta[^<>]{0,200}?charset|\?xml[^<>]{0,50}?encoding)\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
# Browsers read each of these as a larger character set, and pages rely on that.
_SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


def read_text(kind: str, fetched: Fetched) -> Document:
    text = _decode(fetched, kind)
    if kind == "markdown":
        from adapters.documents.markdown import read_markdown

        return read_markdown(text, fetched.address, fetched.media_type)
    if kind == "mdx":
        from adapters.documents.mdx import read_mdx

        return read_mdx(text, fetched.address)
    if kind == "plain":
        from adapters.documents.plain import read_plain

        return read_plain(text)
    if kind == "rst":
        from adapters.documents.rst import rst_to_html

        text = rst_to_html(text)
    from adapters.documents.html import read_html

    return read_html(text, fetched.address)


def _decode(fetched: Fetched, kind: str) -> str:
    """UTF-8 comes before what is declared, which is often a server's default. Other text is hardly ever valid UTF-8."""
    data = fetched.data or b""
    if b"\0" not in data and b"\x1b$" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    header = Message()
    header["Content-Type"] = fetched.media_type
    in_page = _DECLARED.search(data[:4096]) if kind == "html" else None
    declared = [header.get_content_charset(), in_page and in_page[1].decode()]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        declared = []
    for name in filter(None, declared):
        with suppress(LookupError, ValueError):
            encoding = codecs.lookup(name).name
            text = data.decode(_SUPERSETS.get(encoding, encoding), errors="replace")
            # A few broken bytes do not make the declaration wrong.
            if "\0" not in text and text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore")):
                return text
    from bot.domain.text.decoding import decode

    if (guessed := decode(data)) is None:
        raise InputError("it is not text")
    return guessed
