"""Recognises a tool call that arrives as an answer's text, as it does when a server fails to parse it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import regex

from bot.domain.model_calls import Tool

_GAP = r"\s{0,40}+"
# The model families begin a call with these tags and special tokens.
_MARKER = (
    r"<[|｜]{0,2} ?(?:DSML ?[|｜]{1,2} ?|\w{1,12}:|start_)?"
    r"(?:(?:tool|function)[_▁-]?(?:call|use|code|request)[\w▁]{0,20}|python_tag|function(?==)|(?:invoke|function) name)"
    r"|\[TOOL_(?:CALLS?|REQUEST)|to=functions\.|```tool_\w{1,10}"
)
_NAME_KEY = r"name|tool|tool_name|function|action|recipient_name"
_ARGUMENTS_KEY = r"arguments|parameters|args|input|action_input"
_IN_A_SENTENCE = r"[^()\n]{0,200}+\)[,:]? [\w–—-]"  # This matches "read() returns the whole file".
_CODE = regex.compile(r"```(?!tool_).*?(?:```|\Z)|`[^`\n]++`", regex.DOTALL)
# A sentence about a marker goes on with a word or with punctuation.
_MARKED_CALL = regex.compile(
    rf"""(?:{_MARKER})(?:=|[|｜>\]]{{0,3}}+{_GAP}(?:[{{<\["']|\Z|[\w.:]{{1,60}}+{_GAP}[{{<\[(]))"""
)


class WrittenCalls:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._keys = {key for tool in tools for key in tool.arguments}
        self._start, self._named, self._with_arguments, self._function = _patterns(
            "|".join(regex.escape(tool.name) for tool in tools), "|".join(map(regex.escape, sorted(self._keys)))
        )

    def before(self, draft: str) -> str:
        """Returns the draft up to the first thing that may turn out to be a call."""
        found = self._start.search(draft, partial=True)
        return draft[: found.start()].rstrip() if found else draft

    def are_in(self, answer: str, *, tools_sent: bool, looked_up: bool = False) -> bool:
        """An example in code is part of the answer if text follows it, or the model knows of no such tool."""
        prose = _CODE.sub("…", answer)
        if _MARKED_CALL.search(prose) or self._function.search(prose):
            return True
        before, _, last_block = answer[:-3].rpartition("```")
        if not answer.endswith("```") or (before and not (tools_sent or looked_up)):
            last_block = ""
        if any(self._named.search(part) and self._with_arguments.search(part) for part in (prose, last_block)):
            return True
        return tools_sent and self._is_only_a_call(answer)

    def _is_only_a_call(self, answer: str) -> bool:
        """Small models also call tools that do not exist, or write the arguments alone."""
        with suppress(ValueError, RecursionError, LookupError, AttributeError):
            parsed = json.loads(answer)
            return bool((parsed[0] if isinstance(parsed, list) else parsed).keys() <= self._keys) or _is_call(answer)
        return _is_call(answer)


def _is_call(answer: str) -> bool:
    keys = (_NAME_KEY, "arguments|parameters")
    return answer.startswith(("{", "[{", "[\n")) and all(regex.search(_key(one), answer) for one in keys)


def _key(names: str) -> str:
    return rf"""["'](?:{names})["']{_GAP}:"""


@cache
def _patterns(names: str, keys: str) -> list[regex.Pattern[str]]:
    name = rf"(?:functions\.)?(?:{names})"
    # This matches search(query="x"), [catch_up()], search{"query": "x"}, and what `tool_calls.as_text` writes.
    arguments = rf"\(?{_GAP}\{{|\({_GAP}(?:(?:{keys}) ?[=:]|(?!{_IN_A_SENTENCE})[\"')])"
    function = rf"(?:(?m:^) {{0,8}}|\[(?:You looked up )?){name}(?:{arguments})"
    first_key = _key(f"{_NAME_KEY}|{_ARGUMENTS_KEY}|{keys}|type|id|tool_calls?|function_call")
    start = rf"{_MARKER}|{function}|(?:```\w{{0,10}}{_GAP})?(?:\[{_GAP})?\{{{_GAP}{first_key}"
    named = rf"""{_key(_NAME_KEY)}{_GAP}["']{name}["']"""
    return [regex.compile(pattern) for pattern in (start, named, _key(f"{_ARGUMENTS_KEY}|{keys}"), function)]
