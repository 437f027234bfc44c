-- An official answer's words are the rows `question` and `answer` of a session in the log.
CREATE TABLE official_answers (
    session TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    pool TEXT NOT NULL,
    number BIGINT NOT NULL,             -- an answer takes the number of the one that it replaces
    replaced BIGINT NOT NULL,           -- it has a successor, and is about to be erased
    question_hash TEXT NOT NULL,        -- this and the next two are empty once the question is erased
    asked_in TEXT NOT NULL,             -- the session and the id of the message that the question is a copy of
    asked_id TEXT NOT NULL
){clustered};
CREATE INDEX official_answers_by_pool ON official_answers (server, pool, question_hash);
CREATE INDEX official_answers_by_original ON official_answers (asked_in, asked_id);

-- The last number that each server has given, so that none is given twice.
CREATE TABLE answer_numbers (
    server TEXT PRIMARY KEY,
    latest BIGINT NOT NULL
);
