-- The sessions that may hold messages which were edited or deleted while the bot was not listening.
CREATE TABLE sweeps (
    session TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    gap BIGINT NOT NULL,                -- a random number that stands for the latest time away
    last_id BIGINT NOT NULL,            -- messages above this id were stored after that time
    since DOUBLE PRECISION NOT NULL,    -- how long it has waited; 0 once a reader has asked for it
    reached DOUBLE PRECISION NOT NULL,  -- the position from which the sweep goes on backwards
    due DOUBLE PRECISION NOT NULL       -- of the next try after a failure
);
CREATE INDEX sweeps_in_order ON sweeps (since, reached DESC);

-- The gap after which the platform last showed this message.
ALTER TABLE log ADD COLUMN confirmed BIGINT NOT NULL DEFAULT 0;

-- A row now means that the bot is out. `missing` is when the platform first denied that the channel exists.
UPDATE absences SET returned = NULL;
ALTER TABLE absences RENAME COLUMN returned TO missing;
