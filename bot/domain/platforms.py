"""What the core must know of each platform. Its code is in a folder of `adapters`."""

from dataclasses import dataclass

_NAME = r"[^:\x00-\x1f\x7f\ud800-\udfff]{1,200}"


@dataclass(frozen=True, slots=True)
class PlatformKind:
    session_pattern: str  # what follows the platform's name and a colon
    forms: str  # the same, for people
    dm_pattern: str = "(?!)"  # how that part begins in a DM
    dm_is_server: bool = False  # a DM belongs to no guild, so its member is its admin
    thread_in_channel_id: bool = False  # a thread's session id extends its channel's
    events_to_any_process: bool = False  # so two messages of one session may be stored out of order
    local: bool = False  # its one member is the operator, and its message ids are unique only within a session


PLATFORMS = {
    "terminal": PlatformKind(f"{_NAME}:{_NAME}", "NAME, terminal:<server>:<name>", local=True),
    "discord": PlatformKind(
        r"(dm|\d+):\d+", "discord:<guild id>:<channel id>, discord:dm:<channel id>", "dm:", dm_is_server=True
    ),
    "slack": PlatformKind(
        r"\w+:\w+(:\d+\.\d+)?",
        "slack:<team id>:<channel id> or slack:<team id>:<channel id>:<thread_ts>",
        r"\w+:D",
        thread_in_channel_id=True,
        events_to_any_process=True,
    ),
}
OTHER = PlatformKind("", "")  # for an adapter that another program brings
