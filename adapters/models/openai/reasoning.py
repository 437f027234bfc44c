"""Takes inline reasoning out of an answer as it arrives.

Reasoning is a block at the start of the answer, or all before a closing tag that comes alone. A tag in code, in quotes
or in the middle of a sentence is part of the answer.
"""

import regex

_TAG = r"(?i:think|thinking|thought|seed:think)"
# Gemma writes <|channel>thought...<channel|>. gpt-oss writes <|channel|>analysis<|message|>...<|end|>, and then its
# answer in the same way under `final`.
_FINAL = r"<\|channel\|>final[^<]{0,20}(?:<\|constrain\|>[^<]{0,20})?<\|message\|>"
_CLOSERS = {
    "tag": regex.compile(rf"</{_TAG}>"),
    "gemma": regex.compile(r"<channel\|>"),
    "harmony": regex.compile(rf"<\|(?:end|call)\|>|{_FINAL}"),
    "bare_harmony": regex.compile(r"assistantfinal"),
}
# A group is named after the closer that it waits for. `bare` is what is left where a server drops special tokens.
_LEADING = regex.compile(
    rf"(?P<tag><{_TAG}>)|(?P<gemma><\|channel>|thought\n)|(?P<harmony><\|channel\|>(?:analysis|commentary))"
    rf"|(?P<bare_harmony>analysis(?=[A-Z]))|{_FINAL}|<\|start\|>assistant|</{_TAG}>|<channel\|>"
)
_INSIDE = regex.compile(
    rf"(?P<mention><{_TAG}>)|(?P<gemma><\|channel>thought)|(?P<harmony><\|channel\|>analysis)"
    rf"|(?P<lone></{_TAG}>|<channel\|>|{_FINAL})|<\|(?:end|return)\|>|<\|start\|>assistant"
)
_QUOTES = frozenset("`\"'“‘*(")
_AFTER_A_WORD = frozenset(" .,;:)")
_MAX_MARKERS = 1_000  # Past this the model is looping, so the rest is not searched.


class Visible:
    """Collects the text outside reasoning. The result does not depend on how the answer was cut into pieces."""

    def __init__(self, opens_in_thought: bool = False) -> None:
        self.tagged = False  # Reasoning was found.
        self.opened_in_thought = False  # Reasoning was found by its closing tag alone.
        self.size = 0  # characters
        self._expects_closer, self.may_close = opens_in_thought, True
        self._parts: list[str] = []
        self._closer: regex.Pattern[str] | None = None  # This is set while the model thinks.
        self._thought: list[str] = []
        self._undecided = ""  # This text may be the start of a marker.
        self._before = ""  # These are the last two characters that were read.
        self._backticks = self._markers = 0

    @property
    def may_be_reasoning(self) -> bool:
        """The text so far is probably reasoning whose closing tag is still to come."""
        return self._expects_closer and self.may_close

    def add(self, piece: str) -> None:
        self._read(self._undecided + piece, more=True)

    def so_far(self) -> str:
        return "".join(self._parts).strip()

    def whole(self, truncated: bool = False) -> str:
        self._read(self._undecided, more=False)
        if self._closer and not (truncated or self._parts):
            unclosed = "".join(self._thought)
            if regex.match(rf"<{_TAG}> [a-z]|[a-z]", unclosed):  # The answer is about the tag: "<think> tags hold..."
                return unclosed.strip()
        return self.so_far()

    def _read(self, text: str, *, more: bool) -> None:
        at = 0
        while at < len(text):
            if not (self._closer or self._parts):
                at = regex.match(r"\s*", text, pos=at).end()  # type: ignore[union-attr]
            marker, leading = self._next_marker(text, at, more)
            end = marker.start() if marker else len(text)
            self._keep(text[at:end])
            at = end
            if not marker or (more and marker.end() == len(text)):  # Only what follows a marker tells what it is.
                break
            at = marker.end()
            self._handle_marker(marker, leading, text[at : at + 1])
        self._undecided = text[at:]

    def _next_marker(self, text: str, at: int, more: bool) -> tuple[regex.Match[str] | None, bool]:
        if self._markers >= _MAX_MARKERS:
            return None, False
        if not (self._closer or self._parts) and (marker := _LEADING.match(text, at, partial=more)):
            return marker, True
        return (self._closer or _INSIDE).search(text, at, partial=more), False

    def _keep(self, text: str) -> None:
        if not text:
            return
        self._before = (self._before + text[-2:])[-2:]
        if self._closer:
            self._thought.append(text)
        else:
            self._parts.append(text)
            self.size += len(text)
            self._backticks += text.count("`")

    def _handle_marker(self, marker: regex.Match[str], leading: bool, after: str) -> None:
        self._markers += 1
        kind = marker.lastgroup
        if not (leading or self._is_real(kind, after)):
            self._keep(marker[0])
            if not (self._closer or self._expects_closer):
                self.may_close = False  # The answer is about these tags.
            return
        if kind == "lone":
            self._parts, self.size, self._backticks, self.opened_in_thought = [], 0, 0, True
        if leading or kind:
            self.tagged, self.may_close = True, False
        self._closer, self._thought, self._before = _CLOSERS.get(kind or ""), [marker[0]], ""

    def _is_real(self, kind: str | None, after: str) -> bool:
        """Tells whether a marker inside the answer is the model's own, and not something that it talks about."""
        before = self._before[-1:]
        if self._closer or (kind == "lone" and self.may_be_reasoning):
            return not (before in _QUOTES and after == before)
        if kind == "mention" or (kind == "lone" and not self.may_close) or self._backticks % 2:
            return False
        if before in _QUOTES and not (kind == "lone" and after == "\n"):
            return False
        in_a_sentence = before == " " and self._before[0] not in ".!?"
        if kind == "lone":
            return not (in_a_sentence and (not after or after in _AFTER_A_WORD))
        return not in_a_sentence and (self.tagged or self.may_close)
