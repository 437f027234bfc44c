"""Reads a web address, or a number from `list`, as members type it and as the platforms deliver it."""

import re
from urllib.parse import unquote, urlsplit

from bot.domain.errors import InputError

_TARGET = r"(?P<address>(?:https?://)?\S+)"
_WRAPPED = (
    rf"\[.*\]\(<?{_TARGET}\)",  # a Markdown link
    r"<(?P<address>[^\s|<>]+)(?:\|[^<>]*)?>",  # Slack's link, and Discord's without a preview
    r"(?!https?://).* \((?P<address>https?://\S+)\)",  # Slack's link, as its adapter may spell it
    rf"\({_TARGET}\)",
    r"(?P<mark>`{1,3}|\*{1,3}|_{1,2}|\|\|)\s*(?P<address>.+?)\s*(?P=mark)",
    r"[\"'“„«‘](?P<address>.+)[\"'”“»’]",
)
_LONGEST = 4_000  # This leaves room for the marks around the longest address that can be read.


def number_in(text: str) -> int | None:
    """Official answers and sources share one run of numbers, which `list` shows."""
    found = re.fullmatch(r"[`*]*#?(\d{1,18})\.?[`*]*", text)
    return int(found[1]) if found else None


def unwrapped(text: str) -> str:
    """Takes off the marks of a link, of code and of quotation, and the punctuation of the sentence around it."""
    text = text[:_LONGEST].replace("\u200b", "")
    for _ in _WRAPPED:  # One kind of mark may enclose another.
        text = text.strip().rstrip(".,;:!?…。，")
        if found := next(filter(None, (re.fullmatch(form, text, re.DOTALL) for form in _WRAPPED)), None):
            text = found["address"]
        elif text.endswith((" |", ">")) or (text.endswith(")") and text.count(")") > text.count("(")):
            text = text[:-1]
    return text


def one_address(text: str) -> str:
    """A misspelt `channel` must not pass for a part of the address, which would open the source to the server."""
    if len((address := unwrapped(text)).split()) > 1:
        raise InputError("give one address, without spaces, and after it at most `server` or `channel`")
    return address


def comparable(address: str) -> str:
    """Gives the same text for the usual spellings of one address."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        port = f":{url.port}" if url.port not in (None, 80, 443) else ""
        host = (url.hostname or "").rstrip(".").removeprefix("www.").encode("idna").decode()
    except ValueError:
        return address
    path = re.sub(r"/(?:index\.html?)?\Z", "", unquote(url.path))
    return f"{host}{port}{path}{'?' * bool(url.query)}{url.query}"
