-- The messages that the model has read for facts. A batch is named by its lowest message id.
CREATE TABLE extractions (
    message BIGINT NOT NULL PRIMARY KEY,
    batch BIGINT NOT NULL
){clustered};
CREATE INDEX extractions_by_batch ON extractions (batch);

-- Spares each step a scan of the session: nothing below this id is waiting. An erasure drops the row.
CREATE TABLE extraction_marks (
    session TEXT NOT NULL PRIMARY KEY,
    below BIGINT NOT NULL
){clustered};

CREATE TABLE facts (
    message BIGINT NOT NULL,            -- the one that stated it
    number BIGINT NOT NULL,
    subject_id TEXT NOT NULL,           -- an author id, or empty if it is not known to be a member
    slot BIGINT NOT NULL,               -- subject, aspect, relation and object, a line each
    PRIMARY KEY (message, number)
){clustered};

-- What finds a fact, newest first. A term is a hash of the server and a word, a member or a relation.
CREATE TABLE fact_keys (
    term BIGINT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    message BIGINT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (term, time, message, number)
){clustered};
CREATE INDEX fact_keys_by_message ON fact_keys (message);
