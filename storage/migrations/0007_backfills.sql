-- The places whose past is still to be read from the platform. A server's job of the kind 'past' works through them.
CREATE TABLE backfills (
    server TEXT NOT NULL,
    session TEXT NOT NULL,              -- empty while the server's channels are yet to be listed
    channel TEXT NOT NULL,
    pool TEXT NOT NULL,
    purpose TEXT NOT NULL,              -- gap or learn
    started DOUBLE PRECISION NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    everything BIGINT NOT NULL,         -- else only what is addressed to the bot is kept
    archived BIGINT NOT NULL,           -- archived threads are looked for too
    must_join BIGINT NOT NULL,
    head_start DOUBLE PRECISION NOT NULL,
    priority DOUBLE PRECISION NOT NULL, -- the time that it has come to, plus its head start
    page TEXT NOT NULL,                 -- the platform's cursor
    seen BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    due DOUBLE PRECISION NOT NULL,      -- of the next try after a failure
    problem TEXT NOT NULL,              -- why it was given up
    PRIMARY KEY (server, session, purpose)
){clustered};
CREATE INDEX backfills_in_order ON backfills (server, purpose, priority DESC) WHERE problem = '';

CREATE TABLE servers (
    server TEXT PRIMARY KEY,
    heard DOUBLE PRECISION NOT NULL,    -- all events until then were seen, or a backfill covers them
    greeted BIGINT NOT NULL
);

-- On a channel: how far back `learn` was asked to read. Null if it never was, or all of the channel was wiped since.
ALTER TABLE sessions ADD COLUMN learned DOUBLE PRECISION;
