-- A model's notes on a run of one pool's messages. All who catch up on those messages share them.
CREATE TABLE chunk_notes (
    id {serial},
    made DOUBLE PRECISION NOT NULL,
    slot BIGINT NOT NULL                -- JSON: each note, with the ids of the messages that it cites
);

CREATE TABLE chunk_messages (
    message BIGINT NOT NULL,
    chunk BIGINT NOT NULL,
    PRIMARY KEY (message, chunk)
){clustered};
CREATE INDEX chunk_messages_by_chunk ON chunk_messages (chunk);

-- A digest or an automatic answer. Its turn opens when its reply is stored, and never ends in a notice.
ALTER TABLE turns ADD COLUMN unasked BIGINT NOT NULL DEFAULT 0;

-- On a channel: no digest that was due by this time is still to be posted.
ALTER TABLE sessions ADD COLUMN digested DOUBLE PRECISION NOT NULL DEFAULT 0;

-- A digest has no request to expire with.
CREATE INDEX log_digests ON log (pool, position) WHERE origin = 'own' AND reply_to IS NULL;
