"""Remembers what Slack last said about people's rights, whichever call it answered."""

import time
from typing import Any

FRESH_SECONDS = 240  # A change of rights must show within five minutes.


class People:
    def __init__(self) -> None:
        self.admins, self.apps = set[str](), set[str]()
        self.outsiders = set[str]()  # These are of another organisation, deactivated, or unknown to Slack.
        self._seen: dict[str, float] = {}

    def note(self, user: dict[str, Any], *, belongs: bool) -> None:
        key, is_app, is_outsider = user["id"], user.get("is_bot"), not belongs or user.get("deleted")
        has_rights = user.get("is_admin") or user.get("is_owner") or user.get("is_primary_owner")
        is_admin = has_rights and not (is_app or is_outsider)
        for group, is_in in ((self.admins, is_admin), (self.apps, is_app), (self.outsiders, is_outsider)):
            (group.add if is_in else group.discard)(key)
        self._seen[key] = time.monotonic()

    def knows(self, key: str) -> bool:
        return key in self._seen and time.monotonic() - self._seen[key] < FRESH_SECONDS
