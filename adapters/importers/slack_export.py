"""Slack's export zip: lists of members and conversations, and a folder of daily files for each conversation.

An Enterprise Grid export repeats that layout under `teams/<name>/`, and keeps shared channels and DMs at its top.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from adapters.importers import records
from adapters.importers.archive import Archive, open_archive
from adapters.importers.records import Item, Record, as_record, composed, id_in, located, text_in
from adapters.slack.text import is_content, is_from_app, markup, readable
from bot.commands.parse import command_words
from bot.errors import InputError
from bot.places import parse_session
from bot.text import storable
from bot.types import Author, Entry, Said

_MEMBERS = ("users.json", "org_users.json")
_CONVERSATIONS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TS = re.compile(r"\d{1,11}\.\d{1,6}")
_LEADING_MENTIONS = re.compile(r"\A(\s*<@[^<>]+>[,:]?)+")


@dataclass(frozen=True, slots=True)
class _Directory:
    users: dict[str, str]  # names by id
    channels: dict[str, str]
    folders: dict[PurePosixPath, str]  # a conversation's id by its folder
    teams: dict[PurePosixPath, str]  # a workspace's id by its folder


def read(path: Path) -> Iterator[Item]:
    with open_archive(path) as archive:
        directory = _directory(archive)
        days = defaultdict(list)
        for file in sorted(archive.files):
            if _DAY.fullmatch(file.stem):
                days[file.parent].append(file)
        for folder, files in days.items():
            channel = _channel(archive, directory, folder, files)
            for file in files:
                for where, message in archive.records(file):
                    with located(where):
                        found = _entry(message, channel, directory) if channel else "in a folder that no list names"
                    yield Item(where, found)


def _directory(archive: Archive) -> _Directory:
    directory = _Directory({}, {}, {}, {})
    if not (lists := sorted(path for path in archive.files if path.name in _CONVERSATIONS)):
        raise InputError(f"this zip is not a Slack export in JSON: it holds none of {', '.join(_CONVERSATIONS)}")
    founders = set()
    for path in lists:
        for where, conversation in archive.records(path):
            with located(where):
                channel, name = id_in(conversation, "id", required=True), composed(id_in(conversation, "name"))
                if conversation.get("is_general"):
                    founders.add(id_in(conversation, "creator"))
            directory.channels[channel] = name
            directory.folders.update({path.parent / folder: channel for folder in (name, channel) if folder})
    for path in sorted(path for path in archive.files if path.name in _MEMBERS):
        votes: Counter[str] = Counter()
        for where, user in archive.records(path):
            with located(where):
                user_id, team = id_in(user, "id", required=True), id_in(user, "team_id")
                directory.users[user_id] = _name(user, user.get("profile"))
            # Guests from other organisations are listed too, and may outnumber the hosts.
            votes[team] += 10**9 if user_id in founders else 1
        if team := _likeliest_team(votes):
            directory.teams[path.parent] = team
    return directory


def _channel(archive: Archive, directory: _Directory, folder: PurePosixPath, files: Iterable[PurePosixPath]) -> str:
    """The session id of a folder's conversation; empty if the export does not list it."""
    if folder not in directory.folders:
        return ""
    team, known = directory.teams.get(folder.parent, ""), set(directory.teams.values())
    if not team or folder.parent / "org_users.json" in archive.files:
        # Grid lists no workspace for these conversations, but their messages name their authors'.
        votes = Counter(str(message.get("team")) for file in files for _, message in archive.records(file))
        inside = Counter({name: votes[name] for name in known if votes[name]})
        team = _likeliest_team(inside) or team or _likeliest_team(votes) or _likeliest_team(Counter(sorted(known)))
    if not team:
        raise InputError('the export names no workspace: its users.json is missing, or has no "team_id"')
    return f"slack:{team}:{directory.folders[folder]}"


def _likeliest_team(votes: Counter[str]) -> str:
    return next((team for team, _ in votes.most_common() if team.startswith("T")), "")  # "E" is an organisation


def _entry(message: Record, channel: str, directory: _Directory) -> Entry | str:
    if (subtype := id_in(message, "subtype")) in ("message_changed", "message_deleted"):
        return "a record of an edit or a deletion"
    if not is_content({"subtype": subtype, "ts": "any"}):
        return records.FROM_SYSTEM
    ts = _timestamp(message, "ts")
    thread = _timestamp(message, "thread_ts") if message.get("thread_ts") else ""
    from_app = is_from_app(message)
    if from_app and thread != ts:  # as in live chat, a thread keeps its root whoever wrote it
        return records.FROM_BOT
    written = _markup(message)
    if command_words(_LEADING_MENTIONS.sub("", written)) is not None:
        return records.COMMAND
    if not (text := composed(readable(written, directory.users, directory.channels))).strip():
        return records.NO_TEXT
    edit = as_record(message.get("edited") or {}, '"edited"')
    edited = float(_timestamp(edit, "ts")) if edit.get("ts") else 0.0
    said = Said(ts, _author(message, directory.users, from_app), text, float(ts), edited)
    return Entry(parse_session(f"{channel}:{thread}" if thread else channel), said)


def _markup(message: Record) -> str:
    try:
        return storable(markup({**message, "text": text_in(message, "text")}))
    except (AttributeError, TypeError, RecursionError):
        raise InputError('"blocks" or "attachments" is not laid out as Slack writes it') from None


def _timestamp(record: Record, name: str) -> str:
    if not _TS.fullmatch(value := id_in(record, name, required=True)):
        raise InputError(f'"{name}" must be a Slack timestamp, such as 1683554160.000100; got {value[:40]!r}')
    return value.ljust(value.index(".") + 7, "0")


def _author(message: Record, users: Mapping[str, str], from_app: bool) -> Author:
    user_id = id_in(message, "user", required=not from_app) or id_in(message, "bot_id") or "app"
    name = users.get(user_id) or _name({"name": message.get("username")}, message.get("user_profile"))
    return Author(user_id, name or user_id, is_bot=from_app)


def _name(user: Record, profile: object) -> str:
    profile = as_record(profile or {}, "a profile")
    names = (id_in(profile, "display_name"), id_in(profile, "real_name"), id_in(user, "real_name"), id_in(user, "name"))
    return composed(next(filter(None, names), ""))
