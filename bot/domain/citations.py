"""The numbers by which a model's answer cites recalled conversations."""

import re
from collections.abc import Callable, Container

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
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")
_LONGEST_SENTENCE = 400  # characters


def _numbers(bracket: str) -> list[int]:
    found: list[int] = []
    for first, last in re.findall(r"(\d+)(?: ?[-–] ?(\d+))?", bracket.partition("†")[0]):
        span = range(int(first), int(last or first) + 1)
        found += span if 0 < len(span) <= _LONGEST_RANGE else [0]  # 0 is never offered.
    return list(dict.fromkeys(found))


def with_links(text: str, offered: Container[int], link: Callable[[int, str], str]) -> str:
    """`link` is given each cited number in turn, with the words that it backs, and returns what is shown instead."""
    done = 0

    def run(match: re.Match[str]) -> str:
        nonlocal done
        if not match["run"]:
            return match[0]
        before, after = text[max(match.start() - _LONGEST_SENTENCE, 0) : match.start()], ""
        if leads := bool(_NEEDS_A_NOUN.search(before[-10:])):  # In "According to [1], it is", the claim follows.
            after = _SENTENCE_END.split(text[match.end() : match.end() + _LONGEST_SENTENCE])[0]
        since_last = before[max(len(before) - match.start() + done, 0) :]
        sentence, parts = _SENTENCE_END.split(since_last.rstrip("。！？"))[-1] + after, list[str]()
        for bracket in _BRACKET.findall(match["run"]):
            numbers = _numbers(bracket)
            known = all(number in offered for number in numbers)
            parts += [link(number, sentence) for number in numbers] if known else [bracket]
        if "".join(parts) == match["run"]:
            return match[0]
        done, written = match.end(), "".join(dict.fromkeys(parts)) or "(link)" * leads
        return written and (match["space"] or " " * before.endswith("!")) + written  # "![" begins an image

    return _RUN.sub(run, text) if offered else text


def without_numbers(text: str, offered: Container[int]) -> tuple[str, list[int]]:
    """Takes the citations out, as their numbers mean something else in the next prompt, and returns them too."""
    cited: list[int] = []

    def collect(number: int, _: str) -> str:
        cited.append(number)
        return ""

    return with_links(text, offered, collect), list(dict.fromkeys(cited))
