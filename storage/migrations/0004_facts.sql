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
    subject TEXT NOT NULL,
    subject_id TEXT NOT NULL,           -- an author id, or empty if it is not known to be a member
    aspect TEXT NOT NULL,               -- something of the subject's, as in "my dog"
    relation TEXT NOT NULL,
    object TEXT NOT NULL,
    PRIMARY KEY (message, number)
){clustered};

-- The words and members that find a fact, newest first.
CREATE TABLE fact_keys (
    server TEXT NOT NULL,
    term TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    message BIGINT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (server, term, time, message, number)
){clustered};
CREATE INDEX fact_keys_by_message ON fact_keys (message);
