-- A row's id is its message's. Its words are hashes of the server and a term.
CREATE VIRTUAL TABLE terms USING fts5 (words, traits UNINDEXED, tokenize = 'ascii', detail = none, columnsize = 0);
INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1);

-- A pool's messages are embedded in the order of their ids, so its last vector says how far that has come.
CREATE TABLE vectors (
    message INTEGER PRIMARY KEY,
    pool TEXT NOT NULL,
    model TEXT NOT NULL,
    vector BLOB NOT NULL                -- one signed byte a dimension
);
CREATE INDEX vectors_by_pool ON vectors (pool, model, message);
