"""Knows the data package that Discord sends to a member, which operators mistake for an export of their server."""

import re
from collections.abc import Iterable
from pathlib import PurePath

REFUSAL = (
    "this is from Discord's personal data package, which holds only what one member wrote and none of the answers, "
    "so it is not imported. To load a server's history, have an admin run `/memory learn` there, "
    "or export its channels as JSON with DiscordChatExporter and import those files"
)
# The package's messages.json and messages.csv begin like this.
OPENING = re.compile(rb"\W*ID\W+(\d+\W+)?Timestamp\W.{0,60}Contents", re.S)
_CHANNEL = re.compile(r"c?\d+")


def message_folders(files: Iterable[PurePath]) -> set[PurePath]:
    """Finds a package's folder of messages by what is in it, because Discord translates the folder's name."""
    paths = set(files)
    return {
        path.parent.parent
        for path in paths
        if path.name in ("messages.json", "messages.csv")
        and _CHANNEL.fullmatch(path.parent.name)
        and path.with_name("channel.json") in paths
    }
