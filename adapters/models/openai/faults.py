"""Classifies failed calls. A provider's error text may quote a prompt or a key, so it is never shown or logged."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Cause:
    words: str  # Members see these.
    advice: str = ""  # Only the operator sees this.
    retries: int = 0


_CHECK_URL = "check that it is running, and that OPENAI_BASE_URL is its address, which mostly ends in /v1"
_IN_A_CONTAINER = "from a container, this machine is host.docker.internal, not localhost"
UNREACHABLE = Cause("the model's server cannot be reached", f"{_CHECK_URL}; {_IN_A_CONTAINER}", 2)
SILENT = Cause("the model's server took too long to answer", "if it is only slow, raise BACKSCROLL_MODEL_TIMEOUT", 1)
CUT_OFF = Cause("the model's answer broke off", "look at the server's log, and at any proxy in between", 2)
GARBLED = Cause("the model's server sent something that is no answer", _CHECK_URL, 1)
EMPTY = Cause("the model gave an empty answer", retries=1)
WRITTEN_CALL = Cause("the model wrote a tool call in place of an answer", "choose one that is better at tools", 1)
UNOFFERED_TOOL = Cause("the model called a tool where it had to answer", retries=1)
ENDLESS = Cause("the model's answer did not end")
ONLY_THOUGHT = Cause("the model used up its output limit before it began to answer")
FILTERED = Cause("the model's provider blocked this with its content filter")
OVERFLOW = Cause("the conversation is too long for the model", "set BACKSCROLL_CONTEXT_WINDOW to the server's size")
BAD_KEY = Cause("the model's server did not accept the bot's key", "check OPENAI_API_KEY")
FORBIDDEN = Cause("the model's server does not let the bot use this model", "check what OPENAI_API_KEY may use")
NO_QUOTA = Cause("the bot's account with the model's provider is out of credit", "add credit or raise its limit")
NO_MODEL = Cause("the model's server does not know this model", "check BACKSCROLL_MODEL, or pull the model first")
NO_ROUTE = Cause("the model's server has no chat service at this address", _CHECK_URL)
BUSY = Cause("the model's server is getting too many requests", "wait, or lower BACKSCROLL_CONCURRENCY", 2)
BROKEN = Cause("the model's server had an error", "look at its log or its status page", 2)
NO_WORKSPACE = Cause(
    "the model's provider wants to be told the bot's workspace",
    "put anthropic-workspace-id in BACKSCROLL_MODEL_HEADERS",
)
REFUSED = Cause("the model's server refused the request", "look at its log, and check that this is a chat model")

_OVERFLOW = (
    r"context.(length|size|window|limit)|maximum (prompt|model|sequence) length|max_model_len"
    r"|(prompt|input|request|message)s?( is| are)? too (long|large)|too many (input )?tokens|reduce the length"
    r"|input token count|exceeds? the max\w* number of tokens|max_new_tokens. must be|must have less than \d+ tokens"
)
# The first match wins. Words go before statuses, about which servers disagree most.
_BY_WORDS = tuple(
    (re.compile(pattern), cause)
    for pattern, cause in (
        (r"insufficient.(quota|credit|balance)|billing_|credit balance", NO_QUOTA),
        (r"invalid.api.key|api.key.(is )?(not valid|invalid)|incorrect api key", BAD_KEY),
        (r"anthropic-workspace-id", NO_WORKSPACE),
        (_OVERFLOW, OVERFLOW),
        (r"content.(filter|policy|management)", FILTERED),
        (r"model.not.found|\bmodel\b.{0,120}(not found|does not exist)|(invalid|unknown|not a valid) model", NO_MODEL),
    )
)
_BY_STATUS = {401: BAD_KEY, 402: NO_QUOTA, 403: FORBIDDEN, 404: NO_ROUTE, 405: NO_ROUTE, 413: OVERFLOW, 429: BUSY}
_BY_STATUS |= {408: BROKEN, 409: BROKEN, 501: REFUSED}
_WINDOW = re.compile(r"(?:maximum context length (?:is|of)|configured limit of|n_ctx|tokens >) (\d{3,9})\b")
_ERROR_FIELDS = ("error", "message", "code", "type", "param", "status", "detail", "msg", "loc", "metadata", "raw")


class Fault(Exception):
    """A failed call. `text` is the server's error in lower case, and `wait` its Retry-After in seconds."""

    def __init__(self, cause: Cause, status: int = 0, text: str = "", wait: float | None = None) -> None:
        super().__init__(cause.words)
        self.cause, self.status, self.text, self.wait = cause, status, text, wait
        found = _WINDOW.search(text)
        self.window = int(found[1]) if found else None  # The error names this context size.


def refusal(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    text = " ".join(_error_texts(body)).lower()[:4_000]
    by_status = _BY_STATUS.get(status, BROKEN if status >= 500 else REFUSED)
    cause = next((cause for pattern, cause in _BY_WORDS if pattern.search(text)), by_status)
    if cause is OVERFLOW and status == 429 and "too large" not in text:
        cause = BUSY  # There were too many tokens in a minute, not in this prompt.
    wait = math.inf if headers.get("x-should-retry") == "false" else _retry_after(headers)
    return Fault(cause, status, text, wait)


def refusal_in_answer(error: Any) -> Fault:
    """Routers, and streams that have begun, report errors under status 200."""
    code = error.get("code") if isinstance(error, dict) else None
    return refusal(code if isinstance(code, int) and 400 <= code < 600 else 500, error, {})


def _error_texts(body: Any) -> Iterator[str]:
    """Leaves out the fields in which servers echo the request, whose words would mislead."""
    if isinstance(body, dict):
        for key in _ERROR_FIELDS:
            yield from _error_texts(body.get(key))
        if "n_ctx" in body:
            yield f"n_ctx {body['n_ctx']}"
    elif isinstance(body, list):
        for item in body:
            yield from _error_texts(item)
    elif body is not None:
        yield str(body)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", text := headers.get(name, "").strip()):
            return float(text) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
