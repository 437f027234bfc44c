-- When each message was last edited, stored or not, so that an older version that arrives later is turned away.
CREATE TABLE edits (
    session TEXT NOT NULL,
    external_id TEXT NOT NULL,
    edited DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session, external_id)
){clustered};

-- The last wipe or deletion of a place, so that an earlier message that arrives later is turned away.
CREATE TABLE wipes (
    server TEXT NOT NULL,
    channel TEXT NOT NULL,              -- with its threads; or empty
    session TEXT NOT NULL,              -- if this is empty too, the whole server
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (server, channel, session)
){clustered};

-- Channels and private threads in which the bot may have missed edits and deletes, because it had no access.
CREATE TABLE absences (
    server TEXT NOT NULL,
    pool TEXT NOT NULL,
    returned DOUBLE PRECISION,          -- null while it is still out
    PRIMARY KEY (server, pool)
){clustered};

-- The time of a thread's newest message that the bot let pass and has not read back. 0 if there is none.
ALTER TABLE sessions ADD COLUMN unread DOUBLE PRECISION NOT NULL DEFAULT 0;
