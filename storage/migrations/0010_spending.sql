-- The parts of prompt_tokens that the provider read from its cache, and wrote to it.
ALTER TABLE usage ADD COLUMN cached_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN cache_write_tokens BIGINT NOT NULL DEFAULT 0;

-- What calls under way are expected to cost, so that calls made at once cannot each take the last of a budget.
CREATE TABLE held_tokens (
    hold TEXT NOT NULL,
    server TEXT NOT NULL,
    member TEXT NOT NULL,
    model TEXT NOT NULL,
    prompt_tokens BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    until DOUBLE PRECISION NOT NULL,    -- by then the process that made the call has died
    PRIMARY KEY (hold, server)
){clustered};

-- The Discord servers that are known to be the operator's. The row 'discord' has the time of the first connection.
CREATE TABLE own_servers (
    server TEXT PRIMARY KEY,
    since DOUBLE PRECISION NOT NULL     -- 0 if it was in use before this table was made
);
INSERT INTO own_servers SELECT DISTINCT server, 0 FROM sessions WHERE server LIKE 'discord:%';
