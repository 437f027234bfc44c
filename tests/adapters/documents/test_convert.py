"""Bytes become a document by their media type, name and charset, and no page can hold up the bot."""

import pytest

from adapters.documents import convert_process
from adapters.documents.convert import convert
from bot.domain.documents import Fetched
from bot.domain.errors import InputError

WORDS = "Код шкафчика"


@pytest.mark.parametrize(
    ("name", "media_type", "data"),
    [
        ("a", "text/html; charset=koi8-r", f"<p>{WORDS}".encode("koi8-r")),
        ("a.html", "", f"<meta charset=windows-1251><p>{WORDS}".encode("cp1251")),
        ("a.md", "text/html; charset=iso-8859-1", f"<p>{WORDS}".encode()),
        ("a.HTM", "text/html; charset=utf-8", f"<p>{WORDS}".encode("utf-16")),
        ("a", "application/octet-stream", f"<!DOCTYPE html><p>{WORDS}".encode("utf-8-sig")),
        ("a.md", "text/plain; charset=unknown", f"---\nslug: b\n---\n{WORDS}".encode()),
        ("a.rst", "", f".. comment\n\n{WORDS}".encode()),
        ("a.md", "text/html", f"---\nslug: b\n---\n{WORDS}".encode()),
    ],
    ids=range(8),
)
async def test_the_format_and_the_charset_are_found(name: str, media_type: str, data: bytes) -> None:
    document = await convert(Fetched(f"https://docs.example.org/{name}?v=1", data, media_type))
    assert (document.title, [section.text for section in document.sections]) == ("a", [WORDS])


@pytest.mark.parametrize(("name", "cause"), [("a.png", "not HTML"), ("a.txt", "not text")])
async def test_a_picture_is_refused(name: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        await convert(Fetched(name, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))))


async def test_a_page_that_takes_too_long_is_refused_and_the_next_is_read(monkeypatch: pytest.MonkeyPatch) -> None:
    with monkeypatch.context() as patch, pytest.raises(InputError, match="too much time"):
        patch.setitem(convert_process.SECONDS, "html", 0.05)
        await convert(Fetched("a.html", b"<div>" * 100_000))
    assert (await convert(Fetched("b.html", b"<p>Fine"))).sections[0].text == "Fine"
