-- The reactions to stored messages that counted when they were made.
CREATE TABLE reactions (
    server TEXT NOT NULL,
    session TEXT NOT NULL,
    external_id TEXT NOT NULL,
    member TEXT NOT NULL,
    kind TEXT NOT NULL,
    edited DOUBLE PRECISION NOT NULL,   -- the version of the message that was marked. A later one is not marked
    time DOUBLE PRECISION NOT NULL,     -- when the row was stored
    by_command BIGINT NOT NULL,         -- the platform shows no reaction for it
    PRIMARY KEY (session, external_id, member, kind)
){clustered};
CREATE INDEX reactions_by_server ON reactions (server, kind, member);
