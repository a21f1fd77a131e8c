-- Format 2 has these in place of terms_v1. postings.go says what shards and places are.
-- A list is of ascending numbers, each the varint of its distance from the one before, or from 0.

-- A list of the IDs of a shard's spans, and one of their ends.
CREATE TABLE shards (id INTEGER PRIMARY KEY, spans BLOB NOT NULL, ends BLOB NOT NULL) STRICT;

-- A bucket, whose ID is 64 times its shard's, plus the CRC-32 of each of its stems modulo 64.
-- For each it has the stem and the list of its places, both after the varint of their length.
CREATE TABLE postings (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

DROP TABLE terms_v1;

DROP INDEX records_by_digest;
CREATE INDEX records_by_digest ON records (digest, source);
-- Channel 6 is record.Condensed.
CREATE INDEX records_condensed ON records (state) WHERE channel = 6;

-- Format 1 was written without scrubbing. This changes no value, but writes each page that has a text or a name.
UPDATE spans SET start = ~start;
UPDATE spans SET start = ~start;
UPDATE records SET tokens = ~tokens;
UPDATE records SET tokens = ~tokens;
REINDEX records;
