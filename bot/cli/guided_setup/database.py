"""Makes the database's key, unless that could lock the bot out of a database that it already has."""

import secrets
from pathlib import Path

from bot.cli import doctor
from bot.cli.guided_setup.dialogue import DATABASE_KEY, Settings, agrees, show, show_problems
from bot.cli.rekey import rekey
from bot.domain.errors import BackscrollError
from bot.domain.ports import Check
from bot.settings.environment import Config
from storage.engine.sqlite.file import data_files
from storage.store import is_postgres, sqlite_path

_NEW_KEY = "BACKSCROLL_NEW_DATABASE_KEY"
_COPY = f"Keep a copy of {DATABASE_KEY} from .env in a safe place: nothing can be read without it."


def set_up(settings: Settings, *, has_tokens: bool, discord: bool) -> None:
    print("\nDatabase")
    path = sqlite_path(settings.config().database)
    if path and not settings.get(DATABASE_KEY):
        if not _exists(path):
            _make_key(settings, has_tokens)
        elif settings.get(_NEW_KEY) or (discord and all(one.ok for one in settings.check("database", doctor.database))):
            _encrypt(settings, path)
    checks = settings.check("database", doctor.database)
    show(check for check in checks if check.subject == "database")
    show_problems(check for check in checks if check.subject != "database")


def _exists(path: Path | None) -> bool:
    return path is not None and any(file.exists() for file in data_files(path))


def _make_key(settings: Settings, has_tokens: bool) -> None:
    """Settings that are in use may serve a database that cannot be seen from here, such as one in Docker."""
    of_file = settings.in_file.get("BACKSCROLL_DATABASE", "").strip() or Config.database
    if has_tokens or settings.get("POSTGRES_PASSWORD") or is_postgres(of_file) or _exists(sqlite_path(of_file)):
        print("A key encrypts a new SQLite database. If this .env already serves another, as in Docker, answer no.")
        if not agrees("Make a key?", default=False):
            return
    settings.save({DATABASE_KEY: secrets.token_hex(32)})
    print(f"I made a key that encrypts it.\n{_COPY}")


def _encrypt(settings: Settings, path: Path) -> None:
    """The key is saved first under the name that `rekey` reads, so that a second run finishes what a kill broke off."""
    print(f"{path} has no key in .env. Once it is encrypted, only a bot that has the key can open it.")
    if not agrees("Encrypt it now?", default=False):
        return
    settings.save({_NEW_KEY: (key := settings.get(_NEW_KEY) or secrets.token_hex(32))})
    try:
        rekey(path, "", key)
    except BackscrollError as error:
        show([Check("encryption", False, str(error))])
        return
    settings.save({DATABASE_KEY: key, _NEW_KEY: ""})
    print(_COPY)
