CREATE TABLE sessions (
    session TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    channel TEXT NOT NULL,
    pool TEXT NOT NULL,
    joined BIGINT NOT NULL DEFAULT 0,   -- the thread's start has been read
    muted BIGINT NOT NULL DEFAULT 0,
    told BIGINT NOT NULL DEFAULT 0,     -- the bot has said here that it stores every message
    epoch BIGINT NOT NULL DEFAULT 0,    -- grows with every erasure
    active DOUBLE PRECISION NOT NULL DEFAULT 0  -- about when a live message was last stored
);
CREATE INDEX sessions_by_channel ON sessions (server, channel);

-- All that people or models wrote lives here, and other tables hold its id. storage/texts.py says why.
CREATE TABLE slots (
    id {serial},
    body {slot} NOT NULL
);
CREATE TABLE free_slots (
    size BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    PRIMARY KEY (size, slot)
){clustered};
CREATE VIEW texts AS SELECT id, {slot_text} AS body FROM slots;

CREATE TABLE log (
    id {serial},
    server TEXT NOT NULL,
    pool TEXT NOT NULL,
    session TEXT NOT NULL,
    external_id TEXT,                   -- null once a newer version has taken it
    role TEXT NOT NULL,
    origin TEXT NOT NULL,
    author_id TEXT NOT NULL,
    author_slot BIGINT NOT NULL,
    speaker_slot BIGINT NOT NULL,
    text_slot BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    position DOUBLE PRECISION NOT NULL,
    edited DOUBLE PRECISION NOT NULL,
    reply_to TEXT,
    chunk BIGINT,
    hidden BIGINT NOT NULL DEFAULT 0    -- erased, and waiting to be purged
);
CREATE UNIQUE INDEX log_by_external_id ON log (session, external_id);
CREATE INDEX log_in_order ON log (session, position, id);
CREATE INDEX log_by_chunk ON log (session, chunk, position, id);
CREATE INDEX log_by_pool ON log (pool, id);
CREATE INDEX log_by_age ON log (pool, position) WHERE origin <> 'own';
CREATE INDEX log_by_author ON log (server, author_id) WHERE role <> 'assistant';
CREATE INDEX log_notes ON log (pool) WHERE role = 'note';
CREATE INDEX log_hidden ON log (id) WHERE hidden = 1;

-- The log with its words. Write to `log`, read from here.
CREATE VIEW messages AS SELECT
    log.*,
    (SELECT body FROM texts WHERE texts.id = log.author_slot) AS author,
    (SELECT body FROM texts WHERE texts.id = log.speaker_slot) AS speaker,
    (SELECT body FROM texts WHERE texts.id = log.text_slot) AS text
FROM log;

-- The further posts of a reply that was split.
CREATE TABLE parts (
    session TEXT NOT NULL,
    external_id TEXT NOT NULL,
    message BIGINT NOT NULL,
    PRIMARY KEY (session, external_id)
){clustered};
CREATE INDEX parts_by_message ON parts (message);

-- Ids that must never be stored (again).
CREATE TABLE tombstones (
    session TEXT NOT NULL,
    external_id TEXT NOT NULL,
    PRIMARY KEY (session, external_id)
){clustered};

-- Counts the erasures in a pool and lists the latest, so that caches in any process can follow.
CREATE TABLE erasures (
    pool TEXT NOT NULL,
    number BIGINT NOT NULL,
    messages TEXT NOT NULL,             -- a JSON list of ids, or null for 'read it all again'
    PRIMARY KEY (pool, number)
);

-- Tells apart members who share a name.
CREATE TABLE speakers (
    server TEXT NOT NULL,
    author_id TEXT NOT NULL,
    name_hash TEXT NOT NULL,
    likeness TEXT NOT NULL,             -- a hash that names which look alike share
    number BIGINT NOT NULL,
    author_slot BIGINT NOT NULL,
    speaker_slot BIGINT NOT NULL,
    PRIMARY KEY (server, author_id, name_hash)
){clustered};
CREATE INDEX speakers_by_likeness ON speakers (server, likeness);

CREATE TABLE members (
    server TEXT NOT NULL,
    author_id TEXT NOT NULL,
    opted_out BIGINT NOT NULL DEFAULT 0,
    silent_until DOUBLE PRECISION NOT NULL DEFAULT 0,  -- nothing that they said before this is read back or imported
    asked TEXT NOT NULL DEFAULT '[]',   -- the times of their last minute's requests
    warned DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (server, author_id)
){clustered};

-- Whom the bot has answered in a thread.
CREATE TABLE partners (
    session TEXT NOT NULL,
    author_id TEXT NOT NULL,
    PRIMARY KEY (session, author_id)
){clustered};

-- A row lives from the storing of a request until its reply or notice is delivered.
CREATE TABLE turns (
    session TEXT NOT NULL,
    external_id TEXT NOT NULL,
    position DOUBLE PRECISION NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    owner TEXT NOT NULL,                -- the process that stored it or last took it over
    PRIMARY KEY (session, external_id)
){clustered};

-- What a reply drew on in one session: the listed ids, or else all from first_id to last_id.
CREATE TABLE sources (
    reply BIGINT NOT NULL,
    kind TEXT NOT NULL,
    session TEXT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL,
    ids TEXT,
    PRIMARY KEY (reply, kind, session)
){clustered};
CREATE INDEX sources_by_session ON sources (session, last_id);
CREATE INDEX sources_of_erased ON sources (reply) WHERE kind = 'erased';  -- storage/trail.py says why they stay

-- The prompt behind each session's last reply.
CREATE TABLE prompts (
    session TEXT PRIMARY KEY,
    reply BIGINT NOT NULL,
    slot BIGINT NOT NULL
);
CREATE INDEX prompts_by_reply ON prompts (reply);

CREATE TABLE settings (
    server TEXT NOT NULL,
    channel TEXT NOT NULL,              -- empty for the whole server
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (server, channel, name)
){clustered};

CREATE TABLE removals (
    server TEXT PRIMARY KEY,
    time DOUBLE PRECISION NOT NULL
);

CREATE TABLE usage (
    server TEXT NOT NULL,
    day TEXT NOT NULL,
    member TEXT NOT NULL,               -- empty for background work
    purpose TEXT NOT NULL,
    model TEXT NOT NULL,
    calls BIGINT NOT NULL,
    prompt_tokens BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    PRIMARY KEY (server, day, member, purpose, model)
){clustered};

CREATE TABLE audit (
    id {serial},
    server TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    actor_id TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL
);
CREATE INDEX audit_by_server ON audit (server, id);

-- Sessions that may lack a derivation. What exactly is lacking is asked anew at each step.
CREATE TABLE jobs (
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    server TEXT NOT NULL,
    due DOUBLE PRECISION NOT NULL,
    wakes BIGINT NOT NULL DEFAULT 0,    -- so that a wake during a step is not lost
    leased DOUBLE PRECISION NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (session, kind)
){clustered};
CREATE INDEX jobs_by_due ON jobs (due);
