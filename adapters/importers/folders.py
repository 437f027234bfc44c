"""Finds the history in a folder."""

import os
import re
from pathlib import Path

from adapters.importers import discord_package, slack_export
from adapters.importers.records import shown
from bot.domain.text.strings import counted

SUFFIXES = (".json", ".jsonl", ".ndjson", ".zip", ".db", ".sqlite", ".sqlite3")
# This matches hidden files, what macOS, Windows and Synology leave, and DiscordChatExporter's media folders.
_CLUTTER = re.compile(r"\..*|__macosx|thumbs\.db|desktop\.ini|@eadir|.*\.(json|html|txt|csv)_files", re.I | re.S)
# The exporter ends a download's name so. Downloads are left out, since a member could attach a made-up export.
_DOWNLOAD = re.compile(r"-[0-9a-f]{16}\Z")
_NUMBER = re.compile(r"([0-9]+)")


def search(top: Path, faults: list[str], remarks: list[str]) -> list[Path]:
    """Returns files and unpacked Slack exports. What it leaves out is told in `faults` and `remarks`."""
    histories, others, waiting, earlier_faults = list[Path](), list[Path](), [top], len(faults)
    while waiting:
        if slack_export.is_unpacked(folder := waiting.pop()):
            histories.append(folder)
            continue
        try:
            with os.scandir(folder) as listing:
                children = sorted((child for child in listing if not _CLUTTER.fullmatch(child.name)), key=_order)
        except OSError as error:
            faults.append(f"{shown(folder)} cannot be read: {error.strerror}")
            continue
        below = []
        for child in children:
            if child.is_dir(follow_symlinks=False):  # A link could lead in a circle.
                below.append(folder / child.name)
            else:
                (histories if _is_history(child) else others).append(folder / child.name)
        waiting += reversed(below)
    for messages in sorted(map(Path, discord_package.message_folders(histories + others))):
        # The package's other folders, such as the account's, lie beside its messages and hold no history either.
        package = messages.parent if any(messages.parent.glob("*/user.json")) else messages
        histories = [path for path in histories if not path.is_relative_to(package)]
        others = [path for path in others if not path.is_relative_to(package)]
        faults.append(f"{shown(package)}: {discord_package.REFUSAL}")
    if not histories and len(faults) == earlier_faults:
        faults.append(
            f"{shown(top)} holds no Slack export and no file that ends in {', '.join(SUFFIXES)}; "
            "export as JSON, or name a file itself"
        )
    elif others:
        first = shown(others[0])
        remarks.append(f"Passed over {counted(len(others), 'other file')} (first: {first}). To import one, name it.")
    return histories


def _is_history(child: os.DirEntry[str]) -> bool:
    stem, suffix = os.path.splitext(child.name)
    # Reading a pipe would never end. A link that leads nowhere is taken, so that it is named as broken.
    is_file = child.is_file(follow_symlinks=False) or os.path.isfile(child) or not os.path.exists(child)
    return is_file and suffix.lower() in SUFFIXES and not _DOWNLOAD.search(stem)


def _order(child: os.DirEntry[str]) -> tuple[list[str | int], str]:
    """Sorts a file before its later parts, and part 2 before part 10."""
    parts = _NUMBER.split(os.path.splitext(child.name)[0])
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], child.name
