"""Dates a page by its last commit. A checkout's own file times would make an old page outweigh recent news."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path

_SECONDS = 10
# Unlike `git status`, this runs no filter or hook that the folder's own settings name.
_LAST_COMMIT = (
    "git", "--literal-pathspecs", "log", "-1", "--format=%at", "--raw", "-c", "--root", "--no-abbrev", "--no-renames",
    "--no-follow", "--no-show-signature", "--",
)  # fmt: skip


def committed_at(file: Path, data: bytes) -> float:
    """Returns 0 unless the file's last commit holds these very bytes."""
    if not any((folder / ".git").exists() for folder in file.parents):
        return 0
    # Git gets none of the bot's secrets, and a partial clone may fetch nothing.
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | {"GIT_ALLOW_PROTOCOL": ""}
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        shown = subprocess.run(
            [*_LAST_COMMIT, file.name], cwd=file.parent, env=env, capture_output=True, timeout=_SECONDS, check=True
        ).stdout
        time, *_, blob, _ = shown.partition(b"\t")[0].decode().split()
        kind = "sha1" if len(blob) == 40 else "sha256"
        for text in (data, data.replace(b"\r\n", b"\n")):  # A checkout may have changed the ends of lines.
            if hashlib.new(kind, b"blob %d\0%b" % (len(text), text), usedforsecurity=False).hexdigest() == blob:
                return float(time)
    return 0
