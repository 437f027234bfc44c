"""`backscroll rekey`: encrypts the database, changes its key, or decrypts it."""

import argparse

from bot.cli import signals
from bot.domain.errors import InputError
from bot.domain.text.strings import printable
from bot.settings.environment import Config
from storage.admin.rekey import rekey
from storage.store import sqlite_path


async def main(arguments: argparse.Namespace, config: Config) -> int:
    signals.unwind()
    new = config.new_database_key
    if not (path := sqlite_path(config.database)):
        raise InputError("only a SQLite file has a key; for PostgreSQL, encrypt the server's disk")
    if arguments.decrypt and new:
        raise InputError("--decrypt removes the key, but BACKSCROLL_NEW_DATABASE_KEY is set; choose one of them")
    if not (arguments.decrypt or new):
        raise InputError("put the new key in BACKSCROLL_NEW_DATABASE_KEY, or give --decrypt to remove the encryption")
    state = "encrypted with the new key" if new else "not encrypted"
    changed = rekey(path, config.database_key, new)
    print(printable(f"The database {path} is {'now' if changed else 'already'} {state}."))
    if new:
        print("Put that key in BACKSCROLL_DATABASE_KEY, and unset BACKSCROLL_NEW_DATABASE_KEY.")
    else:
        print("Unset BACKSCROLL_DATABASE_KEY.")
    print("Earlier backups, and files that a restore set aside, stay as they were.")
    return 0
