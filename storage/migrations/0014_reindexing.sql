-- storage/search/reindexing.py goes through all messages again, to mask their keys and index their other word forms.
DELETE FROM reindexing;
INSERT INTO reindexing SELECT id + 1 FROM log ORDER BY id DESC LIMIT 1;
