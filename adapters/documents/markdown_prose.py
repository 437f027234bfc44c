"""Takes out of Markdown's prose what a reader of the page would not see, and leaves code as it is."""

import html
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from markdown_it.common.html_blocks import block_names
from markdown_it.common.utils import normalizeReference

_SHORT_ADDRESS = 60  # A longer address takes more room in a prompt than it is worth.
# Any other name in angle brackets is kept, because writers put <your-token> or List<String> in prose.
_TAGS = {*block_names, "a", "abbr", "b", "big", "br", "cite", "code", "del", "em", "font", "i", "img", "ins", "kbd"}
_TAGS |= {"mark", "picture", "pre", "s", "samp", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "video"}
_TAGS -= {"address", "base", "dir", "link", "option", "param", "search", "title"}
_IN_PLACE_OF = {"br": " ", "/td": " | ", "/th": " | ", "/tr": "\n", "li": "- ", "/li": "\n", "/p": "\n"}
_IN_PLACE_OF |= {"code": "`", "/code": "`", "/summary": "\n", "/dt": ": ", "/dd": "\n", "/div": "\n"}
_LABEL = r"(?:[^\[\]\\]|\\.|\[[^\[\]]*+\])*+"
_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{}~])|\\(?=\n[^\n])"
    r"|<(?P<hidden>script|style|svg)\b[^<>]*+>(?:(?!<(?P=hidden)\b).)*?</(?P=hidden)>"
    r"|<!--(?:(?!<!--).)*?-->"
    r"|<(?P<tag>/?[a-zA-Z][a-zA-Z0-9]*+)(?:\s[^<>]*+|/)?>"
    rf"|!?\[(?P<label>{_LABEL})\]"
    r"""(?:\(\s*+(?P<address><[^<>]*+>|(?:[^\s()]|\([^\s()]*+\))*+)\s*+(?:"[^"]*+"|'[^']*+')?\s*+\)"""
    r"|\[(?P<reference>[^\[\]]*+)\])?"
    r"|(?P<entity>&#?\w{1,30};)|\{:[^{}\n]*+\}|(?<=\))\{ ?\.[^{}\n]*+\}",
    re.DOTALL,
)
_ADMONITION = re.compile(r"^([ \t]*+)(?:!!!|\?\?\?\+?|===(?= \")|:{3,}+(?! \w+\.))[ \t]*+(.*)", re.MULTILINE)
_CODE = re.compile("\0([0-9]+)\0")


class Prose:
    def __init__(self, references: Mapping[str, str]) -> None:
        self._references = references
        self.links: list[str] = []

    def clean(self, text: str) -> str:
        text, code = without_code(text)
        text = self._markup(_ADMONITION.sub(_admonition, text))
        text = re.sub(r"(?<=\S)[ \t]{2,}+", " ", "\n".join(line.rstrip() for line in text.split("\n")))
        text = re.sub(r"(?m)^\|[-:| ]++$", lambda rule: re.sub("-{4,}", "---", rule[0]), text)
        return with_code(re.sub(r"\n{3,}", "\n\n", text), code)

    def _markup(self, text: str) -> str:
        return _MARKUP.sub(self._shown, text)

    def _shown(self, found: re.Match[str]) -> str:
        if tag := found["tag"]:
            return _IN_PLACE_OF.get(tag, "") if tag.lower().lstrip("/") in _TAGS else found[0]
        if found["entity"]:
            return html.unescape(found[0]).replace("\xa0", " ")
        if found["label"] is None:
            return found["escaped"] or ""
        label, address = self._markup(found["label"]), found["address"]
        if address is None:
            address = self._references.get(normalizeReference(found["reference"] or found["label"]))
        if address is None:
            return "" if label == "TOC" else found[0].replace(found["label"], label, 1)
        if found[0].startswith("!"):
            return label
        self.links.append(address := re.sub(r"\\(?=\W|_)", "", address.strip("<>")))
        useful = address.startswith(("http://", "https://", "mailto:")) and len(address) <= _SHORT_ADDRESS
        return f"[{label}]({address})" if useful and label and label not in address else label


def without_code(text: str) -> tuple[str, list[str]]:
    """Puts a number between two NULs in place of each code span. The text must have no NUL of its own."""
    parts, code, done = [], list[str](), 0
    for start, end in _code_spans(text):
        parts += [text[done:start], f"\0{len(code)}\0"]
        code.append(text[start:end])
        done = end
    return "".join([*parts, text[done:]]), code


def with_code(text: str, code: list[str]) -> str:
    return _CODE.sub(lambda found: code[int(found[1])], text)


def _code_spans(text: str) -> Iterator[tuple[int, int]]:
    """Pairs runs of backticks through queues, since a pattern would search the rest anew for each unclosed one."""
    for paragraph in re.finditer(r"(?:[^\n]++\n?)++", text):
        runs = [(run.start() + paragraph.start(), len(run[0])) for run in re.finditer("`+", paragraph[0])]
        starts, done = defaultdict[int, deque[int]](deque), 0
        for start, length in runs:
            starts[length].append(start)
        for start, length in runs:
            starts[length].popleft()
            if start >= done and starts[length] and text[start - 1 : start] != "\\":
                yield start, (done := starts[length][0] + length)


def _admonition(found: re.Match[str]) -> str:
    words = " ".join(re.sub(r'["\[\]{}]', " ", found[2]).split())
    return words and f"{found[1]}{words[0].upper()}{words[1:]}:"
