"""Masks tokens, API keys and private keys. Kingfisher knows their shapes; it is never asked to try one out."""

import asyncio
import re
import string
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from kingfisher_sdk import Scanner

MASK = "[secret]"

# One pass of `translate` clears nearly all chat, so stored text can be checked each time that it is read.
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_+/=-").encode()
_MARKED = bytes(ord("x") if byte in _KEY_CHARACTERS else byte for byte in range(256))
_SHORTEST, _LONGEST = 20, 8000  # characters of a key
_WORD = re.compile(rb"[\w+=-]{%d,}" % _SHORTEST)
_JUMBLED = re.compile(rb"\d[A-Za-z]|[a-z][A-Z]")
# This finds a password in a link or a variable. What begins with a mark such as `$` or `<` only stands for one.
_PASSWORD = re.compile(
    rb"""(?: ://[^\s:/@]{0,128}: (?!\d{1,5}[?\#,;)]) (?=[^\s/@]{1,256}@) ([^\s/@$<{\[*][^\s/@]*+)
    | PASSWORD=["']? (?=[^\s\d]{0,128}\d) ([^\s"'`$<{\[*%][^\s"'`]{7,}+) )""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(rb"(?:(?:your|my|db)[_-]?)?(?:pass(?:word|wd)?|pwd?|secret|token|x+|\.+|%s)", re.IGNORECASE)
# Kingfisher is made for source code, where no key ends at a comma, a full stop or a Markdown mark.
_PUNCTUATION = re.compile(rb"[,?!*|~&<>()\[\]{}]|[.:_](?![\w/-])|(?<![\w-])_")
_PUBLIC = re.compile(r"-(?:id|pub|public)(?:-|\.|$)")  # These are the rules for client ids and public keys.
# Some rules take any hash or UUID after a maker's name for a key. In chat it is one only if something says so.
_HASH = re.compile(rb"[0-9a-f-]+")
_CALLED_A_KEY = re.compile(rb"key|token|secret|pass|auth|cred|bearer|://", re.IGNORECASE)
# Kingfisher lacks these platforms' tokens, and keys that are cut off, stand alone or are of an unknown make.
_MORE = re.compile(
    rb"""
    (-----BEGIN[ A-Z]{1,30}PRIVATE\ KEY[ A-Z]{0,6}----- (?:(?:[\s>]|\\n){1,9}+ [A-Za-z0-9+/=]{16,}+)++)
    | /api/(?:v\d\d?/)?webhooks/\d{17,20}/([\w-]{60,}+)                             # Discord's webhooks
    | (?<![A-Za-z0-9]) (
        [MNO][\w-]{22,27} \. [\w-]{6} \. [\w-]{27,}+                                # Discord's tokens
        | (?:(?<=/)bot)? \d{8,10}:AA[\w-]{33}                                       # Telegram's tokens
        | (?:AKIA|ASIA(?=[A-Z]{0,15}\d))[A-Z0-9]{16} (?![A-Za-z0-9])                # AWS, with its second half
            (?:\W{1,5} [A-Za-z0-9/+]{40} (?![A-Za-z0-9]))?
        | (?:xox[a-z]|xapp)-\d [\w-]{30,}+                                          # Slack's tokens
        | (?:sk-|AIza|GOCSPX-|ya29\.|whsec_|[sr]k_live_|hf_)                        # models, Google and Stripe
            (?=[\w-]{0,60}?[A-Za-z0-9]{20} | (?>[\w-]{0,30}?(?:[a-z][A-Z]|\d[A-Z])){4}) (?=[\w-]{0,60}?\d) [\w+-]{24,}+
    )
    | Authorization:\ Basic\ ([A-Za-z0-9+/]{20,}+=*)
    | Private-Lines:\ \d+\s+ ((?:\s*+[A-Za-z0-9+/=]{16,}+)++)                       # PuTTY's key files
    """,
    re.VERBOSE,
)
_LABELLED = re.compile(
    rb"""(?:(?:api|access|secret|private)[ _-]?key|token|secret|bearer|password(?==))
    (?:\ is)? [\s"'`*:=]{1,6} (?!0x) ([\w+/-][\w+/.-]{18,500}[\w+/-]=*)""",
    re.VERBOSE | re.IGNORECASE,
)


def masked(text: str) -> str:
    parts, done = [], 0
    for start, end in spans(text):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]]) if parts else text


def spans(text: str) -> list[tuple[int, int]]:
    """Returns where each secret starts and ends, in order. They may overlap."""
    data = text.encode("ascii", "replace")  # A byte stands for each character, so offsets hold for both.
    if b"x" * _SHORTEST not in data.translate(_MARKED) and not ("PASSWORD=" in text or ("@" in text and "://" in text)):
        return []
    # Kingfisher would take a text with NULs for UTF-16, and a mask in a link for a password.
    return sorted(_find(data.replace(b"\0", b" ").replace(MASK.encode(), b" " * len(MASK))))


def _find(data: bytes) -> Iterator[tuple[int, int]]:
    yield from (match.span(match.lastindex or 0) for match in _MORE.finditer(data))
    for match in _LABELLED.finditer(data):
        if len(_JUMBLED.findall(match[1])) > 3 and re.search(rb"\d[A-Za-z]", match[1]):  # Names are no keys.
            yield match.span(1)
    for match in _PASSWORD.finditer(data):
        if not _PLACEHOLDER.fullmatch(match[match.lastindex or 0]):
            yield match.span(match.lastindex or 0)
    if _needs_scanner(data):
        for version in {data, _PUNCTUATION.sub(b" ", data)}:
            yield from _scan(version)


def _needs_scanner(data: bytes) -> bool:
    return any(map(_JUMBLED.search, _WORD.findall(data)))


async def prepare(text: str) -> None:
    """Waits for the scanner if this text needs it, so that masking the text does not hold up the event loop."""
    if _needs_scanner(text.encode("ascii", "replace")):
        await load_scanner()


async def load_scanner() -> None:
    if not _scanner().done():
        await asyncio.shield(asyncio.wrap_future(_scanner()))


def _scan(data: bytes) -> Iterator[tuple[int, int]]:
    """It reads overlapping windows, since some rules take quadratic time on a text that repeats their start."""
    for at in range(0, max(len(data) - _LONGEST, 1), _LONGEST):
        for finding in _scanner().result().scan(data[at : at + 2 * _LONGEST]):
            start, end = at + finding.location["start_offset"], at + finding.location["end_offset"]
            is_id = _HASH.fullmatch(data, start, end) and not _CALLED_A_KEY.search(data, max(start - 80, 0), start)
            if finding.visible and not (is_id or _PUBLIC.search(finding.rule_id)):
                yield start, end


@cache
def _scanner() -> Future[Scanner]:
    """Loading the rules takes 50 MB and up to some seconds, so it waits for a text that may hold a key."""
    return ThreadPoolExecutor(1).submit(Scanner, base64=False)
