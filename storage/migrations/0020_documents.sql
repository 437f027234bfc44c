-- A site, folder or file of documentation. Its pages are sessions, and their pieces are rows of the log.
CREATE TABLE document_sources (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    pool TEXT NOT NULL,
    number BIGINT NOT NULL,
    kind TEXT NOT NULL,
    address_slot BIGINT NOT NULL,
    base_slot BIGINT NOT NULL,
    fault_slot BIGINT,
    removed BIGINT NOT NULL DEFAULT 0,          -- its pages are about to be erased
    run BIGINT NOT NULL DEFAULT 0,              -- counts its readings
    stage TEXT NOT NULL DEFAULT '',             -- empty between readings
    addresses BIGINT NOT NULL DEFAULT 0,        -- this and the next are its pages' totals, for the limits
    pieces BIGINT NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,             -- the pages that it had when the reading began
    bytes BIGINT NOT NULL DEFAULT 0,            -- this and the next are what the reading has used
    seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
    repeated TEXT NOT NULL DEFAULT '[]',        -- hashes of the paragraphs that most of its pages have
    read_at DOUBLE PRECISION NOT NULL DEFAULT 0,
    due DOUBLE PRECISION NOT NULL DEFAULT 0,
    tell TEXT NOT NULL DEFAULT ''               -- the place that is told when the reading ends, as JSON
);
CREATE INDEX document_sources_by_server ON document_sources (server, pool);

-- An address that a reading has reached. It need not have any pieces.
CREATE TABLE document_pages (
    id {serial},
    name TEXT NOT NULL,                         -- a hash of the source and the address, which ends the session's id
    source TEXT NOT NULL,
    address_slot BIGINT NOT NULL,
    about_slot BIGINT,                          -- its title, link and anchors, as JSON
    fault_slot BIGINT,
    link_hash TEXT NOT NULL DEFAULT '',
    run BIGINT NOT NULL,                        -- the last reading that reached it
    state TEXT NOT NULL DEFAULT 'waiting',      -- waiting, later or done
    outcome TEXT NOT NULL DEFAULT '',
    version TEXT NOT NULL DEFAULT '',
    data_hash TEXT NOT NULL DEFAULT '',
    seen_hash TEXT NOT NULL DEFAULT '',         -- of the text that was last fetched
    text_hash TEXT NOT NULL DEFAULT '',         -- of the text that is stored
    canonical TEXT NOT NULL DEFAULT '',         -- the name of the page that it says it is a copy of
    pieces BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX document_pages_by_name ON document_pages (name);
CREATE INDEX document_pages_by_state ON document_pages (source, state, id);
CREATE INDEX document_pages_by_text ON document_pages (text_hash);
CREATE INDEX document_pages_by_link ON document_pages (link_hash);

-- These long lists are kept apart, so that the table above is quick to count.
CREATE TABLE document_lists (
    page BIGINT PRIMARY KEY,
    links TEXT NOT NULL,                        -- the ids of the pages that it links to, as JSON
    paragraphs TEXT NOT NULL                    -- hashes of those that it kept, if its theme marks no main element
);
