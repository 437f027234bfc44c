-- Ties a SQLite file to the journal beside it (storage/engine/sqlite/journal.py). It has one row, or none on PostgreSQL.
CREATE TABLE journal_mark (
    database_id TEXT NOT NULL,          -- the same in the database and in all of its backups
    journal_id TEXT NOT NULL,
    number BIGINT NOT NULL              -- of the last change that was journalled
);
