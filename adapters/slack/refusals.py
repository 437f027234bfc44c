"""Says how to mend a read that Slack refuses."""

from collections.abc import Iterator
from contextlib import contextmanager

from adapters.slack.api import Refused
from bot.domain.errors import CannotReadError, NoAccessError, NoSuchChannelError

INVITE = "invite the bot there with /invite"
_CURES = {
    "missing_scope": "add the scope under OAuth & Permissions, and install the app again",
    "is_archived": "unarchive the channel first",
    **dict.fromkeys(("not_in_channel", "channel_not_found", "method_not_supported_for_channel_type"), INVITE),
}
_KINDS = {"not_in_channel": NoAccessError, "channel_not_found": NoSuchChannelError}
_OTHER_CURE = "ask the workspace's admins what the app may do there"


def add_scope(scope: str) -> str:
    return f"add the scope {scope} under OAuth & Permissions, and install the app again"


@contextmanager
def explaining_refusals(only: str | None = None) -> Iterator[None]:
    """Raises CannotReadError for a refusal that trying again cannot mend, or `only` for the one with that code."""
    try:
        yield
    except Refused as error:
        if not error.is_final or only not in (None, error.code):
            raise
        kind = _KINDS.get(error.code, CannotReadError)
        raise kind(f"{error}; {_CURES.get(error.code, _OTHER_CURE)}") from None
