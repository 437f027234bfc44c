-- Who wrote the parts of a message that need not be its author's: the title of its thread, and what it forwards.
CREATE TABLE passages (
    message BIGINT NOT NULL,
    number BIGINT NOT NULL,             -- 0 is the title, which is the first line. The forwards end the text, in this order
    server TEXT NOT NULL,
    author_id TEXT NOT NULL,
    original TEXT NOT NULL,             -- the platform's id of the message that was forwarded
    time DOUBLE PRECISION NOT NULL,     -- when it was written
    length BIGINT NOT NULL,             -- in characters. A title that is withheld has 0
    PRIMARY KEY (message, number)
){clustered};
CREATE INDEX passages_by_author ON passages (server, author_id);
CREATE INDEX passages_by_original ON passages (server, original) WHERE original <> '';

-- Who wrote what was deleted, edited or has expired, so that a later forget-me or wipe finds the replies that drew on it.
CREATE TABLE erased_messages (
    server TEXT NOT NULL,
    author_id TEXT NOT NULL,
    message BIGINT NOT NULL,
    session TEXT NOT NULL,
    position DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (server, author_id, message)
){clustered};

-- The request was addressed to the bot, and is no follow-up. An edit can take that back.
ALTER TABLE turns ADD COLUMN mentioned BIGINT NOT NULL DEFAULT 0;
