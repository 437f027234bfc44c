-- Messages below this id, and their facts, were indexed when C++, C# and C were one word. The row goes once
-- storage/search/reindexing.py has been through them, so that this migration takes no time however long the log is.
CREATE TABLE reindexing (
    below BIGINT NOT NULL PRIMARY KEY
){clustered};
INSERT INTO reindexing SELECT id + 1 FROM log ORDER BY id DESC LIMIT 1;
