-- The messages that a correction overrules. A row counts only while its official answer stands.
CREATE TABLE overruled (
    answer BIGINT NOT NULL,             -- the row of the log that holds the right answer
    message BIGINT NOT NULL,
    external_id TEXT NOT NULL,          -- with the time, it names the message's edits and its copy in a thread too
    time DOUBLE PRECISION NOT NULL,
    words TEXT NOT NULL,                -- a JSON list of where the wrong words stand among the message's terms
    PRIMARY KEY (answer, message)
){clustered};
CREATE INDEX overruled_by_external_id ON overruled (external_id);
CREATE INDEX overruled_by_message ON overruled (message);
