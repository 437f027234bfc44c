"""All storage behind one object, by topic."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bot.domain.errors import InputError
from storage.engine.database import Database
from storage.engine.migrate import migrate
from storage.engine.sqlite.database import Sqlite
from storage.engine.sqlite.file import MEMORY
from storage.erasure.eraser import Eraser
from storage.erasure.pages import PageEraser
from storage.search.keywords import Search
from storage.search.reindexing import Reindexing
from storage.tables.answer_entries import AnswerEntries
from storage.tables.backfills import Backfills
from storage.tables.chunk_points import StoredPoints
from storage.tables.corrected_replies import CorrectedReplies
from storage.tables.corrections import Corrections
from storage.tables.desk import Desk
from storage.tables.document_readings import DocumentReadings
from storage.tables.documents import Documents
from storage.tables.draft_turns import DraftTurns
from storage.tables.drafts import Drafts
from storage.tables.edits_and_wipes import EditsAndWipes
from storage.tables.facts import Facts
from storage.tables.feedback import StoredFeedback
from storage.tables.history import StoredHistory
from storage.tables.ignored import Ignored
from storage.tables.jobs import Jobs
from storage.tables.ledger import Ledger
from storage.tables.log import Log
from storage.tables.lost_access import LostAccess
from storage.tables.members import Members
from storage.tables.notes import Notes
from storage.tables.official_answers import OfficialAnswers
from storage.tables.outbox import Outbox
from storage.tables.passages import Passages
from storage.tables.reactions import Reactions
from storage.tables.reply_sources import ReplySources
from storage.tables.report_messages import ReportMessages
from storage.tables.servers import OwnServers, Servers
from storage.tables.sessions import Digests, Sessions
from storage.tables.settings import StoredSettings
from storage.tables.summaries import Summaries
from storage.tables.sweeps import Sweeps
from storage.tables.turns import Turns


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.has_other_processes = database.dialect == "postgres"  # Only one `run` can use a SQLite file.
        self.lost_access = LostAccess(database)
        self.answer_entries = AnswerEntries(database)
        self.backfills = Backfills(database)
        self.chunk_points = StoredPoints(database)
        self.corrected_replies = CorrectedReplies(database)
        self.corrections = Corrections(database)
        self.desk = Desk(database)
        self.digests = Digests(database)
        self.documents = Documents(database)
        self.document_readings = DocumentReadings(database)
        self.drafts = Drafts(database)
        self.draft_turns = DraftTurns(database)
        self.page_eraser = PageEraser(database)
        self.eraser = Eraser(database)
        self.facts = Facts(database)
        self.feedback = StoredFeedback(database)
        self.history = StoredHistory(database)
        self.ignored = Ignored(database)
        self.jobs = Jobs(database)
        self.edits_and_wipes = EditsAndWipes(database)
        self.ledger = Ledger(database)
        self.log = Log(database)
        self.members = Members(database)
        self.notes = Notes(database)
        self.official_answers = OfficialAnswers(database)
        self.outbox = Outbox(database)
        self.own_servers = OwnServers(database)
        self.passages = Passages(database)
        self.reactions = Reactions(database)
        self.settings = StoredSettings(database)
        self.reindexing = Reindexing(database)
        self.report_messages = ReportMessages(database)
        self.search = Search(database)
        self.servers = Servers(database)
        self.sessions = Sessions(database)
        self.summaries = Summaries(database)
        self.sweeps = Sweeps(database)
        self.reply_sources = ReplySources(database)
        self.turns = Turns(database)


def is_postgres(target: str) -> bool:
    return target.startswith(("postgresql://", "postgres://"))


def sqlite_path(target: str) -> Path | None:
    if target == MEMORY or is_postgres(target):
        return None
    if "://" in target:
        scheme = target.partition("://")[0]
        raise InputError(f"a database is a SQLite path, :memory:, or a postgresql:// URL; got a {scheme}:// URL")
    return Path(target).expanduser().resolve()


async def open_database(target: str, key: str = "") -> Database:
    if not is_postgres(target):
        return await Sqlite.open(str(sqlite_path(target) or MEMORY), key)
    if key:
        raise InputError(
            "BACKSCROLL_DATABASE_KEY encrypts only SQLite files, and the database is PostgreSQL; "
            "unset it, and encrypt the server's disk instead"
        )
    from storage.engine.postgres.database import Postgres  # SQLite's users need not wait for asyncpg to load.

    return await Postgres.open(target)


@asynccontextmanager
async def open_store(target: str, key: str = "") -> AsyncIterator[Store]:
    database = await open_database(target, key)
    try:
        await migrate(database)
        yield Store(database)
    finally:
        await database.close()
