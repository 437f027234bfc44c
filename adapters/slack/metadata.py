"""Tells the bot's posts apart by their metadata. Imports no SDK."""

from adapters.slack.blocks import Json

REPLY = "backscroll_reply"
ANSWER = "backscroll_answer"  # This marks all that is no part of a conversation, such as a draft for staff.


def kind_of(message: Json) -> str | None:
    metadata = message.get("metadata")
    return metadata.get("event_type") if isinstance(metadata, dict) else None
