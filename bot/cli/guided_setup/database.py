"""Makes the database's key, unless that could lock the bot out of a database that it already has."""

import secrets
from pathlib import Path

from bot.cli import doctor
from bot.cli.guided_setup.dialogue import DATABASE_KEY, Settings, agrees, show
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
    path, wanted = sqlite_path(settings.config().database), discord or not has_tokens
    if path and not settings.get(DATABASE_KEY):
        if not _exists(path):
            _make_key(settings, has_tokens)
        elif settings.get(_NEW_KEY) or (wanted and all(one.ok for one in settings.check("database", doctor.database))):
            _encrypt(settings, path, has_tokens)
    checks = settings.check("database", doctor.database)
    show(check for check in checks if check.subject == "database" and check.ok and not check.warning)
    settings.show_problems(checks)


def _exists(path: Path | None) -> bool:
    return path is not None and any(file.exists() for file in data_files(path))


def _make_key(settings: Settings, has_tokens: bool) -> None:
    """Settings that are in use may serve a database that cannot be seen from here, such as one in Docker."""
    of_file = settings.in_file.get("BACKSCROLL_DATABASE", "").strip() or Config.database
    if has_tokens or settings.get("POSTGRES_PASSWORD") or is_postgres(of_file) or _exists(sqlite_path(of_file)):
        print("I can make a key that encrypts a new SQLite database. Answer no if this .env is in use, as by Docker.")
        if not agrees("Make a key?", default=False):
            return
    settings.save({DATABASE_KEY: secrets.token_hex(32)})
    print(f"I made a key that encrypts it.\n{_COPY}")


def _encrypt(settings: Settings, path: Path, has_tokens: bool) -> None:
    """The key is saved first under the name that `rekey` reads, so that a second run finishes what a kill broke off."""
    print(f"There is a database already, perhaps from `backscroll chat`, and .env has no key for it:\n{path}")
    print("Encrypting it loses nothing. Answer no if a bot that starts from another folder uses it.")
    if not agrees("Encrypt it now?", default=not has_tokens):
        return
    settings.save({_NEW_KEY: (key := settings.get(_NEW_KEY) or secrets.token_hex(32))})
    try:
        rekey(path, "", key)
    except BackscrollError as error:
        settings.show_problems([Check("encryption", False, str(error))])
        return
    settings.save({DATABASE_KEY: key, _NEW_KEY: ""})
    print(_COPY)
