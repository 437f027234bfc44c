-- The automatic answers that wait for staff. They are outside the log until they are posted, so they feed nothing.
CREATE TABLE drafts (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    session TEXT NOT NULL,
    question_id TEXT NOT NULL,          -- the question's id on its platform
    created DOUBLE PRECISION NOT NULL,
    state TEXT NOT NULL,
    member TEXT NOT NULL,               -- who posted, edited or discarded it
    sources TEXT NOT NULL,              -- a JSON list of each source's kind and row of the log
    slot BIGINT                         -- its texts in JSON, for as long as it may go up
);
CREATE INDEX drafts_by_question ON drafts (session, question_id);
CREATE INDEX drafts_by_server ON drafts (server, state);
CREATE INDEX drafts_by_age ON drafts (created);

-- A draft loses its texts when one of these rows of the log is erased. Its question is among them.
CREATE TABLE draft_sources (
    message BIGINT NOT NULL,
    draft TEXT NOT NULL,
    PRIMARY KEY (message, draft)
){clustered};
CREATE INDEX draft_sources_by_draft ON draft_sources (draft);
