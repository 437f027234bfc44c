-- The members whose words feed nobody else's answers.
CREATE TABLE ignored_members (
    server TEXT NOT NULL,
    author_id TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (server, author_id)
){clustered};

-- The bot's replies that repeated a member when that member came to be ignored.
CREATE TABLE ignored_replies (
    server TEXT NOT NULL,
    message BIGINT NOT NULL,
    position DOUBLE PRECISION NOT NULL, -- after a restore, another message may get the same id
    author_id TEXT NOT NULL,
    PRIMARY KEY (server, message, position, author_id)
){clustered};

-- A JSON list of the ignored members whose words a chunk's summary was made without.
ALTER TABLE summaries ADD COLUMN left_out TEXT;
CREATE INDEX summaries_left_out ON summaries (session) WHERE left_out IS NOT NULL;
