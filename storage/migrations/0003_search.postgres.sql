CREATE EXTENSION IF NOT EXISTS vector;

-- The words are hashes of the server and a term.
CREATE TABLE terms (
    message BIGINT PRIMARY KEY,
    words TSVECTOR NOT NULL,
    traits BIGINT NOT NULL
);
-- Every search reads the whole pending list, so keep it short.
CREATE INDEX terms_by_word ON terms USING gin (words) WITH (gin_pending_list_limit = 64);

-- A pool's messages are embedded in the order of their ids, so its last vector says how far that has come.
CREATE TABLE vectors (
    message BIGINT PRIMARY KEY,
    pool TEXT NOT NULL,
    model TEXT NOT NULL,
    vector HALFVEC NOT NULL             -- whole numbers from -127 to 127
);
CREATE INDEX vectors_by_pool ON vectors (pool, model, message);

-- ANALYZE would keep samples of people's words, where no erasure reaches them.
ALTER TABLE slots ALTER body SET STATISTICS 0;
