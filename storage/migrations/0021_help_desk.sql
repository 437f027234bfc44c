-- The posts that answer no question. A row stays once it is sent, so that the same post is never owed twice.
CREATE TABLE outbox (
    server TEXT NOT NULL,
    kind TEXT NOT NULL,
    session TEXT NOT NULL,              -- if it is not empty, the subject is a message of this session, and the row goes with it
    subject TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    member TEXT NOT NULL DEFAULT '',    -- who caused it, where that is limited
    state TEXT NOT NULL DEFAULT 'waiting',
    target TEXT NOT NULL DEFAULT '',    -- the session that it may have been sent to
    parent TEXT NOT NULL DEFAULT '',    -- that session's channel, if it is a thread
    post TEXT NOT NULL DEFAULT '',
    version BIGINT NOT NULL DEFAULT 0,  -- so that a change during a send is not lost
    failures BIGINT NOT NULL DEFAULT 0,
    due DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (server, kind, session, subject)
){clustered};
CREATE INDEX outbox_waiting ON outbox (due) WHERE state = 'waiting';
CREATE INDEX outbox_by_subject ON outbox (session, subject);
CREATE INDEX outbox_with_member ON outbox (created) WHERE member <> '';
CREATE INDEX outbox_by_age ON outbox (server, kind, created);

-- Each member's newest rating of each reply, on whichever of its posts. A press of `solved` counts as 'up'.
CREATE VIEW ratings AS SELECT server, session, external_id, member, kind, time FROM (
    SELECT r.server, r.session, coalesce(m.external_id, r.external_id) AS external_id, r.member, r.time,
        CASE r.kind WHEN 'down' THEN 'down' ELSE 'up' END AS kind,
        row_number() OVER (
            PARTITION BY r.server, r.session, coalesce(m.external_id, r.external_id), r.member ORDER BY r.time DESC, r.kind
        ) AS newest
    FROM reactions r
    LEFT JOIN parts p ON p.session = r.session AND p.external_id = r.external_id
    LEFT JOIN log m ON m.id = p.message
    WHERE r.kind IN ('up', 'down', 'solved')
        AND NOT EXISTS (SELECT 1 FROM ignored_members i WHERE i.server = r.server AND i.author_id = r.member)
) ranked WHERE newest = 1;

-- A thread is left to people while the first of these times is later than the second.
ALTER TABLE sessions ADD COLUMN person_wrote DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN called_back DOUBLE PRECISION NOT NULL DEFAULT 0;
