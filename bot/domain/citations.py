"""The numbers by which a model's answer cites recalled conversations."""

import re
from collections.abc import Callable, Container, Mapping

_CODE = (
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|``[^\n]{1,300}?``|`[^`\n]*+`"
    r"|(?<=\n\n)(?:(?: {4}|\t)(?![ \t]{0,40}[-*+\d])[^\n]*+\n?)++"  # Indented lines are code, unless they are a list.
)
_NUMBERS = r"\d{1,4}(?:(?: ?[-–,;，、] ?|,? and )\^?\d{1,4}){0,30}"
_LABEL = r"(?:\^|(?i:sources?|refs?|cite|citation)[:：]? ?)"
_DAGGER = r"†[^\[\]【】\n]{0,60}"
# Models also write [[1]], [#1], [^1], [^1^], [Source 1], [cite: 1] and 【1†source】 from habit.
_BRACKET = re.compile(rf"\[\[{_NUMBERS}\]\]|(?:\[|[【［] ?)(?:{_LABEL}|#)?{_NUMBERS}(?:\^|{_DAGGER})?(?:\]| ?[】］])")
# A plain bracket after an identifier or its subscript is an index. The other forms can be nothing but a citation.
_NO_IDENTIFIER = "".join(rf"(?<![A-Za-z_\]][0-9]{{{digits}}})" for digits in range(4))
_NO_INDEX = rf"(?:{_NO_IDENTIFIER}|(?=[【［]|\[(?:{_LABEL}|{_NUMBERS}†)))"
_BRACKETS = rf"(?P<run>(?:{_BRACKET.pattern}){{1,30}}+)"
# A citation is not escaped, nested, or the text of a link. Neither platform shows <sup>.
_RUN = re.compile(
    rf"{_CODE}|(?P<space> ?)(?:<sup>)?(?<![\[\\]){_NO_INDEX}{_BRACKETS}(?:</sup>)?(?!\((?:https?:|<))",
    re.DOTALL,
)
_NEEDS_A_NOUN = re.compile(r"(?:\A|\n|\b(?:to|see|in|and|per|from|of|at|by))\Z", re.IGNORECASE)
_LONGEST_RANGE = 10


def _numbers(bracket: str) -> list[int]:
    found: list[int] = []
    for first, last in re.findall(r"(\d+)(?: ?[-–] ?(\d+))?", bracket.partition("†")[0]):
        span = range(int(first), int(last or first) + 1)
        found += span if 0 < len(span) <= _LONGEST_RANGE else [0]  # 0 is never offered.
    return list(dict.fromkeys(found))


def _rewritten(text: str, offered: Container[int], write: Callable[[list[int]], str]) -> str:
    def bracket(match: re.Match[str]) -> str:
        numbers = _numbers(match[0])
        return write(numbers) if all(number in offered for number in numbers) else match[0]

    def run(match: re.Match[str]) -> str:
        if not match["run"] or (written := _BRACKET.sub(bracket, match["run"])) == match["run"]:
            return match[0]
        before = text[max(match.start() - 10, 0) : match.start()]
        written = written or "(link)" * bool(_NEEDS_A_NOUN.search(before))  # This avoids "According to, it is".
        return written and (match["space"] or " " * before.endswith("!")) + written  # "![" begins an image

    return _RUN.sub(run, text) if offered else text


def with_links(text: str, links: Mapping[int, str]) -> str:
    """`links` has the Markdown for each number that was offered."""
    return _rewritten(text, links, lambda numbers: "".join(links[number] for number in numbers))


def without_numbers(text: str, offered: Container[int]) -> tuple[str, list[int]]:
    """Takes the citations out, as their numbers mean something else in the next prompt, and returns them too."""
    cited: list[int] = []

    def collect(numbers: list[int]) -> str:
        cited.extend(numbers)
        return ""

    return _rewritten(text, offered, collect), list(dict.fromkeys(cited))
