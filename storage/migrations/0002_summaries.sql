-- A tree of three levels, so that an erasure costs one call at each.
CREATE TABLE summaries (
    id {serial},
    session TEXT NOT NULL,
    level TEXT NOT NULL,                -- chunk (of messages), section (of chunks) or digest (of all)
    position DOUBLE PRECISION NOT NULL,
    section BIGINT,                     -- the section that a chunk belongs to
    through BIGINT,                     -- a digest covers the chunks up to this id
    share BIGINT,                       -- and was made to fit this many tokens
    slot BIGINT                         -- null while the text is lacking
);
CREATE INDEX summaries_by_session ON summaries (session, level, id);
CREATE INDEX summaries_lacking ON summaries (session) WHERE slot IS NULL;
