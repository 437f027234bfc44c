"""What a model is told of the tools. Every `hybrid` prompt pays for these words."""

from bot.domain.model_calls import Tool

TOKENS = 350  # The definitions may take at most so many.
LONGEST_ARGUMENTS = 2_000  # characters
_WHERE = {"channel": "name, or here", "since": "ISO date or time", "until": ""}
TOOLS = (
    Tool(
        "search",
        "Search past chat and docs, with a few words in their language, which may not be the question's. "
        "Messages with all the words come first, and are counted.",
        {"query": "", "order": "best, newest or oldest", "author": "", **_WHERE},
        ("query",),
    ),
    Tool(
        "read",
        "Read a whole page, or messages in order: around a source, or in a channel.",
        {"source": "a [number] or a link", **_WHERE},
    ),
    Tool(
        "catch_up",
        "Notes on all that was said in a period, by default the last week in all channels. Slow.",
        _WHERE,
    ),
)
