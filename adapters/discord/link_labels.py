"""Rewrites the links that Discord would break: in a label it shows backslashes, and an emoji stops the link."""

import regex

_LINK = regex.compile(
    r"\\.|```.*?(?:```|\Z)|`[^`\n]++`"  # Escaped text and code hold no link.
    r"|\[(?P<label>(?:\\.|[^\[\]\\\n]){1,300}+)\]\((?P<url><?https?://[^\s)]{1,2000}+)\)",
    regex.DOTALL,
)
_HARMLESS_ESCAPE = regex.compile(r"(?<=[A-Za-z0-9])\\(?=_[A-Za-z0-9])")  # Within a word, `_` begins no italics.
_UNFIT = regex.compile(r"[\\\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\u20e3]|<a?:|https?://")


def with_working_links(text: str) -> str:
    return _LINK.sub(_working, text) if "](" in text else text


def _working(found: regex.Match[str]) -> str:
    """A label that cannot stay in its link is put before it."""
    if not found["label"]:
        return found[0]
    label = _HARMLESS_ESCAPE.sub("", found["label"])
    return f"{found['label']} ([link]({found['url']}))" if _UNFIT.search(label) else f"[{label}]({found['url']})"
