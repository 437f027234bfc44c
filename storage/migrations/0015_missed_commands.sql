-- The latest command about each thing that a member or an admin can choose, kept while a server's gap is being read.
CREATE TABLE choices (
    server TEXT NOT NULL,
    name TEXT NOT NULL,                 -- a setting, mute, opt-out or restore
    target TEXT NOT NULL,               -- a channel, a thread or a member's id, and empty for the whole server
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (server, name, target)
){clustered};

-- A gap is now read for its commands first.
UPDATE backfills SET purpose = 'commands', archived = 0, page = '' WHERE purpose = 'gap';
