"""Asks an OpenAI-compatible server, tries again where that can help, and learns what the server refuses."""

import asyncio
import logging
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from adapters.models.openai import faults, quirks, responses
from adapters.models.openai.answer import ResponseReader
from adapters.models.openai.faults import Fault
from adapters.models.openai.profiles import Profile, profile
from adapters.models.openai.server import Server
from adapters.models.openai.written_calls import WrittenCalls
from bot.concurrency.retry import backoff
from bot.concurrency.threads import in_daemon_thread
from bot.domain.errors import ContextOverflowError, ModelError
from bot.domain.model_calls import Completion, Request
from bot.settings import hosted_models
from bot.settings.environment import EMBEDDED, Config

log = logging.getLogger(__name__)

FIRST_WAIT = 0.5  # seconds
_MAX_WAIT_SECONDS = 60.0  # If the server asks for a longer wait, the request fails at once.
_MOST_SPOILT = 3  # After this many, a model that has never made a proper call is offered no more tools.


@dataclass(slots=True)
class _ModelState:
    known: Profile
    opens_in_thought: bool
    quirks: set[str] = field(default_factory=set)
    window: int | None = None
    has_called: bool = False  # The model has made a proper tool call.
    spoilt: int = 0  # This many requests in a row were answered only once the tools were left out.


class ChatClient:
    def __init__(self, server: Server, config: Config) -> None:
        self._server, self._config = server, config
        self._models: dict[str, _ModelState] = {}

    async def prepare(self) -> None:
        if not self._config.embedded:
            await in_daemon_thread(hosted_models.load)
        await self._server.sdk()

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        try:
            return await self.ask(request, on_text)
        except Fault as fault:
            cause = fault.cause
            advice = f"; {cause.advice}" if cause.advice else ""
            log.warning("%s: %s (status %s)%s", request.model, cause.words, fault.status or "none", advice)
            if cause is faults.OVERFLOW and fault.window:
                self._state(request.model).window = fault.window
        raise (ContextOverflowError if cause is faults.OVERFLOW else ModelError)(cause.words)

    async def ask(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        """Works like `complete`, but raises Fault."""
        state = self._state(request.model)
        suspected: dict[str, bool] = {}  # Each quirk that is being tried maps to whether it is worth remembering.
        retries, spoilt = 0, False
        while True:
            avoided = state.quirks.union(suspected)
            body = quirks.request_body(request, avoided, stream=on_text is not None, known=state.known)
            try:
                completion = await self._attempt(request, body, on_text, quirks.uses_responses(body, avoided))
                break
            except Fault as fault:
                spoilt |= "tools" in body and fault.cause in quirks.SPOILT_BY_TOOLS
                if (quirk := quirks.suspect(fault, request, body, avoided)) and quirk not in suspected:
                    # A server that has made tool calls takes tools, whatever it dislikes in their results.
                    suspected[quirk] = quirks.is_lasting(fault, quirk) and not (
                        quirk == quirks.NO_TOOLS and request.steps
                    )
                    continue
                if retries >= fault.cause.retries or (fault.wait or 0) > _MAX_WAIT_SECONDS:
                    raise
                # The server's chat template, or its parser of calls, may fail on the tools.
                if fault.cause in (faults.BROKEN, faults.CUT_OFF) and retries and "tools" in body:
                    suspected[quirks.NO_TOOLS] = False
                wait = backoff(retries, FIRST_WAIT, _MAX_WAIT_SECONDS) if fault.wait is None else fault.wait
            await asyncio.sleep(wait * random.uniform(1, 1.25))
            retries += 1
        state.has_called |= bool(completion.calls)
        if spoilt or "tools" in body:
            state.spoilt = state.spoilt + 1 if spoilt else 0
        if state.spoilt >= _MOST_SPOILT and not state.has_called:
            suspected[quirks.NO_TOOLS] = True
        for quirk, lasting in suspected.items():  # The call succeeded, which confirms them.
            if lasting and quirk not in state.quirks:
                state.quirks.add(quirk)
                log.info("%s: adapting to its server from now on: %s", request.model, quirk)
        return completion

    def context_window(self, model: str) -> int:
        stated = self._config.context_window or self._state(model).known.window
        return min(stated, self._state(model).window or stated)

    def takes_images(self, model: str) -> bool:
        stated = self._state(model).known.images if self._config.images is None else self._config.images
        return stated and "no images" not in self._state(model).quirks

    def takes_tools(self, model: str) -> bool:
        return quirks.NO_TOOLS not in self._state(model).quirks

    async def close(self) -> None:
        await self._server.close()

    async def _attempt(
        self, request: Request, body: responses.Json, on_text: Callable[[str], None] | None, by_responses: bool
    ) -> Completion:
        """Makes one try, and reports its cost to `request.on_lost_try` if it is billed and gives no answer."""
        state, written_calls = self._state(request.model), WrittenCalls(request.tools) if request.tools else None
        as_chunks = responses.as_chunks if by_responses else None
        answer = ResponseReader(on_text, written_calls, as_chunks, opens_in_thought=state.opens_in_thought)
        path, sent = ("/responses", responses.request_body(body)) if by_responses else ("/chat/completions", body)
        report = request.on_lost_try or (lambda _: None)
        try:
            try:
                await self._server.post(path, sent, answer.read)
            except Fault:
                if answer.finish is None:  # After the finish, only the usage figures are lost.
                    raise
            completion = _usable(answer, request, body)
        except Fault as fault:
            if answer.begun or fault.cause in (faults.SILENT, faults.CUT_OFF):
                report(answer.lost())
            raise
        except asyncio.CancelledError:
            report(replace(answer.lost(), prompt_tokens=0))  # The caller counts the prompt of a call that it cancels.
            raise
        state.opens_in_thought = answer.visible.opened_in_thought
        return completion

    def _state(self, model: str) -> _ModelState:
        if model not in self._models:
            known = profile(model, self._server.url)
            if (effort := self._config.reasoning_effort) and model != EMBEDDED:
                known = replace(known, reasoning_effort="" if effort == "default" else effort)
            self._models[model] = _ModelState(known, known.opens_in_thought)
        return self._models[model]


def _usable(answer: ResponseReader, request: Request, body: responses.Json) -> Completion:
    completion = answer.completion()
    if completion.calls and "tools" not in body and completion.text:
        completion = replace(completion, calls=())
    elif completion.calls and ("tools" not in body or "tool_choice" in body):
        raise Fault(faults.UNOFFERED_TOOL)
    written = None if completion.calls else answer.written_calls
    if written and written.are_in(completion.text, tools_sent="tools" in body, looked_up=bool(request.steps)):
        raise Fault(faults.WRITTEN_CALL)
    is_limited = "max_tokens" in body or "max_completion_tokens" in body
    if completion.truncated and answer.mostly_thought and is_limited and quirks.limits_thinking(request):
        raise Fault(faults.ONLY_THOUGHT)  # The limit was meant for the answer alone.
    return completion
