"""The numbers by which a model's answer cites recalled conversations."""

import re
from collections.abc import Callable, Container, Mapping

_CODE = r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|``[^\n]{1,300}?``|`[^`\n]*+`"
_BRACKET = re.compile(r"[\[【]\d{1,4}(?:[ ]?[,，、][ ]?\d{1,4}){0,30}[\]】]")
# Not after an identifier or its subscript, nor escaped, nor the text of a link.
_RUN = re.compile(
    rf"{_CODE}|(?P<space> ?)(?<![A-Za-z0-9_\]\\])(?P<run>(?:{_BRACKET.pattern}){{1,30}}+)(?!\((?:https?:|<))", re.DOTALL
)


def _rewritten(text: str, offered: Container[int], write: Callable[[list[int]], str]) -> str:
    def bracket(match: re.Match[str]) -> str:
        numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", match[0]))))
        return write(numbers) if all(number in offered for number in numbers) else match[0]

    def run(match: re.Match[str]) -> str:
        if not match["run"] or (written := _BRACKET.sub(bracket, match["run"])) == match["run"]:
            return match[0]
        after_bang = text[match.start() - 1 : match.start()] == "!"  # Markdown would take the link for an image
        return written and (match["space"] or " " * after_bang) + written

    return _RUN.sub(run, text) if offered else text


def with_links(text: str, links: Mapping[int, str]) -> str:
    """`links` has the Markdown for each number that was offered."""
    return _rewritten(text, links, lambda numbers: "".join(links[number] for number in numbers))


def without_numbers(text: str, offered: Container[int]) -> tuple[str, list[int]]:
    """As it is stored, since the numbers mean something else in the next prompt; and those numbers."""
    cited: list[int] = []

    def note(numbers: list[int]) -> str:
        cited.extend(numbers)
        return ""

    return _rewritten(text, offered, note), list(dict.fromkeys(cited))
