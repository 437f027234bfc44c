"""Takes inline reasoning out of an answer as it arrives."""

import re

_NAMES = ("think", "thinking", "thought")
_TAGS = tuple(f"<{slash}{name}>" for name in _NAMES for slash in ("", "/"))
_TAG = re.compile("|".join(_TAGS), re.IGNORECASE)
_LONGEST = max(map(len, _TAGS))


class Visible:
    """The text outside <think> tags. A closing tag with no opening one makes reasoning of all before it."""

    def __init__(self) -> None:
        self.tagged = False
        self.opened_in_thought = False
        self._text = ""
        self._undecided = ""  # may be the start of a tag
        self._thinking = False

    def add(self, piece: str) -> None:
        rest, self._undecided = self._undecided + piece, ""
        if "<" in rest:
            start = 0
            for tag in _TAG.finditer(rest):
                self._keep(rest[start : tag.start()])
                self._meet(tag[0])
                start = tag.end()
            rest = rest[start:]
            last = rest.rfind("<", -_LONGEST)
            if last >= 0 and any(tag.startswith(rest[last:].lower()) for tag in _TAGS):
                rest, self._undecided = rest[:last], rest[last:]
        self._keep(rest)

    def so_far(self) -> str:
        return self._text.strip()

    def whole(self) -> str:
        return self.so_far() if self._thinking else (self._text + self._undecided).strip()

    def _keep(self, text: str) -> None:
        if not self._thinking:
            self._text += text

    def _meet(self, tag: str) -> None:
        if not self._thinking and self._text.endswith("`") and self._text.count("`") % 2:
            self._text += tag  # an answer about the tag, which quotes it as code
            return
        closing = tag.startswith("</")
        if closing and not self.tagged:
            self._text, self.opened_in_thought = "", True
        self._thinking, self.tagged = not closing, True
