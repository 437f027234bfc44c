"""Connects to a PostgreSQL server, and puts its failures into words that never hold the password."""

import re
import socket
import ssl
from hashlib import blake2b
from typing import Any

import asyncpg

from bot.domain.errors import DisconnectedError, InputError, StorageError

FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_CONNECT_SECONDS = 10
# A plan that is kept suits the average channel, and reads the whole of a large one. The time-out is for a frozen
# process, which must not keep a server's lock.
_SESSION = """
    SET plan_cache_mode = force_custom_plan; SET enable_seqscan = off; SET jit = off;
    SET idle_in_transaction_session_timeout = '60s'"""
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 30_000}
# Only of a URL this plain is it certain which part is not the password.
_PLAIN_URL = re.compile(r"\w+://(?:[^@/?#]*@)?((?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:/[\w-]*)?)(?:\?[^@]*)?")
_REFUSED_LOGIN = "refused the user name or password; check the URL and the server's pg_hba.conf"
_NO_PGVECTOR = "needs the pgvector extension, 0.7 or newer; install it on the server"
_DAMAGED = "is damaged; see the server's log, and restore a backup"
# The keys are SQLSTATE codes, or their first characters.
_BAD_SETTINGS = {
    "28": _REFUSED_LOGIN,
    "3D000": "does not exist; create it with `createdb`",
    "3F000": "has no schema that this user may create tables in; make the user the database's owner",
    "42501": "denies this user a permission; make the user the database's owner",
    "42P07": "holds another program's tables; give Backscroll a database of its own",
}
_CAUSES = {
    "25006": "is read-only; point the URL at the primary, and check default_transaction_read_only",
    "53100": "cannot grow, because the disk is full; free some space",
    "53200": "is out of memory, or of room for locks; raise max_locks_per_transaction",
    "53": "has run out of a resource; see the server's log",
    "40": "gave up a transaction that clashed with another; try again",
    "55P03": "is locked by another program; close that program or wait for it",
    "57014": "cancelled a statement; check statement_timeout",
    "58": "cannot be read or written; its disk may be full or failing",
    "XX001": _DAMAGED,
    "XX002": _DAMAGED,
}
_TEMPORARY = {
    "08": "is out of reach: the connection was lost",
    "25P03": "is out of reach: the connection was lost",
    "57P": "is out of reach: the server is stopping or starting, or it ended the connection",
    "53300": "has no free connection; raise max_connections, or run fewer processes",
}


def name_of(url: str) -> str:
    plain = _PLAIN_URL.fullmatch(url)
    return f"the PostgreSQL database {plain[1]}" if plain else "the PostgreSQL database"


def lock_number(kind: str, key: str) -> int:
    return int.from_bytes(blake2b(f"{kind} {key}".encode(), digest_size=8).digest(), signed=True) >> 1


def explain(error: Exception, url: str, *, lost: bool = False) -> Exception:
    """Puts a fault of the server or of its settings into words. Any other error is a bug, and stays as it is."""
    name, code = name_of(url), getattr(error, "sqlstate", None) or ""
    if code == "42501" and '"vector"' in str(error):
        return InputError(f"{name} needs pgvector; as a superuser, run `CREATE EXTENSION vector` in it")
    if code in ("0A000", "58P01", "42704") and re.search(r'"vector"|vector\.control|"halfvec"', str(error)):
        return InputError(f"{name} {_NO_PGVECTOR}")
    for kind, causes in ((InputError, _BAD_SETTINGS), (DisconnectedError, _TEMPORARY), (StorageError, _CAUSES)):
        if cause := causes.get(code) or causes.get(code[:3]) or causes.get(code[:2]):
            return kind(f"{name} {cause}")
    if isinstance(error, ssl.SSLError) and not lost:
        return StorageError(f"{name} failed the TLS check; check sslmode and sslrootcert in the URL")
    if lost or isinstance(error, OSError):
        return DisconnectedError(f"{name} is out of reach; check that the server runs, and its address and sslmode")
    return error


async def connect(url: str) -> Any:
    try:
        connection = await asyncpg.connect(url, timeout=_CONNECT_SECONDS, statement_cache_size=512)
    except (ValueError, IndexError, OverflowError):  # The messages of these errors quote parts of the URL.
        raise InputError(
            "the PostgreSQL URL cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any of @ : / ? # % in the password percent-encoded"
        ) from None
    except FAULTS as error:
        if (explained := explain(error, url)) is error:
            explained = DisconnectedError(f"{name_of(url)} refused the connection ({type(error).__name__})")
        raise explained from None
    try:
        if connection.get_settings().server_encoding != "UTF8":
            raise InputError(f"{name_of(url)} must be in UTF-8; create it with `createdb -E UTF8 -T template0`")
        _enable_keepalive(connection._transport.get_extra_info("socket"))
        await connection.execute(_SESSION)
    except BaseException as error:
        connection.terminate()
        raise (explain(error, url, lost=True) if isinstance(error, FAULTS) else error) from None
    return connection


def _enable_keepalive(link: Any) -> None:
    """Without keepalive, a query to a machine that has vanished waits for ever. asyncpg has no setting for it."""
    if link.family in (socket.AF_INET, socket.AF_INET6):
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEPALIVE.items():
            if hasattr(socket, option):
                link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
