"""Reads Slack's export: lists of members and conversations, and a folder of daily files for each conversation.

An Enterprise Grid export repeats that layout under `teams/<name>/`, and keeps shared channels and DMs at its top.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from adapters.importers import records
from adapters.importers.archive import Archive, open_archive, records_in
from adapters.importers.records import Item, Record, as_record, composed, id_in, located, text_in
from adapters.slack import content, markup, metadata
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Entry
from bot.domain.places import parse_session

_MEMBERS = ("users.json", "org_users.json")
_CONVERSATIONS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_GUEST = ("is_restricted", "is_ultra_restricted", "is_stranger")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TS = re.compile(r"\d{1,11}(\.\d{1,6})?")
_LEADING_MENTIONS = re.compile(r"\A(\s*<@[^<>]+>[,:]?)+")


@dataclass(frozen=True, slots=True)
class _Directory:
    users: dict[str, content.User] = field(default_factory=dict)
    guests: set[str] = field(default_factory=set)  # Members of other organisations count as guests.
    channels: dict[str, str] = field(default_factory=dict)  # names by id
    public: set[str] = field(default_factory=set)
    members: dict[str, set[str]] = field(default_factory=dict)  # by conversation
    folders: dict[PurePosixPath, str] = field(default_factory=dict)  # a conversation's id by its folder
    teams: dict[PurePosixPath, str] = field(default_factory=dict)  # a workspace's id by its folder

    def channel_name(self, here: str, key: str) -> str:
        """Names a channel only if all members of `here` can see it. Guests see only the channels they are in."""
        if key == here or (key in self.public and self.members[here] & self.guests <= self.members[key]):
            return self.channels[key]
        return content.HIDDEN_CHANNEL


def is_unpacked(folder: Path) -> bool:
    """Names alone do not tell: the export of a Discord channel may be called groups.json too."""
    for name in (*_CONVERSATIONS, "org_users.json"):
        with suppress(OSError):
            if (folder / name).is_file() and _holds_a_list(folder / name):
                return any((folder / other).exists() for other in _MEMBERS) or any(folder.glob("*/????-??-??.json"))
    return False


def _holds_a_list(path: Path) -> bool:
    with path.open("rb") as file:
        return b"[" in file.read(100).partition(b"{")[0]


def read(path: Path) -> Iterator[Item]:
    with open_archive(path) as archive:
        directory = _directory(archive)
        days = defaultdict(list)
        for file in sorted(archive):
            if _DAY.fullmatch(file.stem):
                days[file.parent].append(file)
        seen: dict[str, set[str]] = defaultdict(set)  # Grid may keep one channel under several workspaces.
        for folder, files in days.items():
            channel = _channel(archive, directory, folder, files)
            unlisted = f"in the folder {records.shown(str(folder))}, which no list such as channels.json names"
            for file in files:
                for where, message in records_in(archive, file):
                    with located(where, "Slack"):
                        found = _entry(message, channel, directory, seen[channel]) if channel else unlisted
                    yield where, found


def _directory(archive: Archive) -> _Directory:
    directory = _Directory()
    if not (lists := sorted(path for path in archive if path.name in _CONVERSATIONS)):
        raise InputError(f"this zip is not a Slack export in JSON: it holds none of {', '.join(_CONVERSATIONS)}")
    workspace_creators = set()
    for path in lists:
        for where, conversation in records_in(archive, path):
            with located(where):
                if not (channel := id_in(conversation, "id")):
                    continue
                name, members = composed(text_in(conversation, "name").strip()), conversation.get("members")
                if conversation.get("is_general"):
                    workspace_creators.add(id_in(conversation, "creator"))
            directory.channels[channel] = name
            directory.members[channel] = set(map(str, members)) if isinstance(members, list) else set()
            if path.name == "channels.json" and not conversation.get("is_private"):
                directory.public.add(channel)
            directory.folders.update({path.parent / folder: channel for folder in (name, channel) if folder})
    user_teams = {}
    for path in sorted(path for path in archive if path.name in _MEMBERS):
        votes: Counter[str] = Counter()
        for where, user in records_in(archive, path):
            with located(where):
                user_id, team = id_in(user, "id"), id_in(user, "team_id")
                as_record(user.get("profile") or {}, "a profile")
            if not user_id:
                continue
            directory.users[user_id] = content.User(content.name_of(user), bool(user.get("is_bot")))
            user_teams[user_id] = team
            if any(user.get(key) for key in _GUEST) and not user.get("deleted"):
                directory.guests.add(user_id)
            # Guests from other organisations are listed too, and may outnumber the hosts.
            votes[team] += 10**9 if user_id in workspace_creators else 1
        if team := _likeliest_team(votes):
            directory.teams[path.parent] = team
    hosts = set(directory.teams.values())
    directory.guests.update(user for user, team in user_teams.items() if team.startswith("T") and team not in hosts)
    return directory


def _channel(archive: Archive, directory: _Directory, folder: PurePosixPath, files: Iterable[PurePosixPath]) -> str:
    """Returns the session id of a folder's conversation, or "" if the export does not list it."""
    if folder not in directory.folders:
        return ""
    team, known = directory.teams.get(folder.parent, ""), set(directory.teams.values())
    if not team or folder.parent / "org_users.json" in archive:
        # Grid lists no workspace for these conversations, but their messages name their authors'.
        votes = Counter(str(message.get("team")) for file in files for _, message in records_in(archive, file))
        inside = Counter({name: votes[name] for name in known if votes[name]})
        team = _likeliest_team(inside) or team or _likeliest_team(votes) or _likeliest_team(Counter(sorted(known)))
    if not team:
        raise InputError('the export names no workspace: its users.json is missing, or has no "team_id"')
    return f"slack:{team}:{directory.folders[folder]}"


def _likeliest_team(votes: Counter[str]) -> str:
    """A workspace's id begins with T, and an organisation's with E."""
    return next((team for team, _ in votes.most_common() if team.startswith("T")), "")


def _entry(message: Record, channel: str, directory: _Directory, seen: set[str]) -> Entry | str:
    """`seen` holds the ids of the conversation's messages so far."""
    if id_in(message, "subtype") in ("message_changed", "message_deleted"):
        return "a record of an edit or a deletion"
    if message.get("is_hidden_by_limit"):
        return "hidden by the free plan's limit"
    if not (markup.is_content(message) and (ts := _timestamp(message, "ts"))):
        return records.FROM_SYSTEM
    if metadata.kind_of(message) == metadata.ANSWER:
        return "a post of this bot's that is no reply"
    thread = _timestamp(message, "thread_ts")
    message = {**message, "ts": ts, "text": text_in(message, "text")}
    texts = [markup.markup(part) for part in content.with_shares(message)]
    if command_words(_LEADING_MENTIONS.sub("", texts[0])) is not None:
        return records.COMMAND
    if ts in seen:
        return "a second record of one message"
    place = parse_session(f"{channel}:{thread}" if thread else channel)
    quote = content.quote_in(message, place)
    mentioned = markup.mentioned_channels("\n".join(texts))
    channels = {key: directory.channel_name(channel.rpartition(":")[2], key) for key in mentioned}
    lookups = content.Lookups(directory.users, channels, lambda file: records.absent_file(content.file_name(file)))
    said = content.said(message, lookups, quote if quote and quote["ts"] in seen else None)
    if isinstance(found := records.entry_of(place, said), Entry):
        seen.add(ts)
    return found


def _timestamp(record: Record, name: str) -> str:
    """Returns "" if the timestamp is absent or all zeros."""
    if (value := id_in(record, name)) and not _TS.fullmatch(value):
        raise InputError(f'"{name}" must be a Slack timestamp, such as 1683554160.000100; got {value[:40]!r}')
    seconds, _, fraction = value.partition(".")
    return f"{seconds}.{fraction:0<6}" if value.strip("0.") else ""
