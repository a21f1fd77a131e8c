-- Format 2 adds these tables, and each may lack any row. So a store of format 1 that cannot be written is
-- read with empty ones beside it. {db} is main or temp.

-- The CRC-32 of each span's text.
CREATE TABLE {db}.sums (span INTEGER PRIMARY KEY REFERENCES spans ON DELETE CASCADE, sum INTEGER NOT NULL) STRICT;

-- The bytes of a parent that a reply read. With no row for a parent, it read all of them.
CREATE TABLE {db}.extents (
	child  INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
	parent INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
	start  INTEGER NOT NULL,
	end    INTEGER NOT NULL,
	PRIMARY KEY (child, parent, start)
) STRICT, WITHOUT ROWID;
CREATE INDEX {db}.extents_by_parent ON extents (parent);

-- How a file was last reached: its path with any links still in it, and the folder or file that was given.
CREATE TABLE {db}.files (
	record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
	path   TEXT NOT NULL,
	root   TEXT NOT NULL
) STRICT;

-- The UIDs of revoked records that a stored export may still hold.
CREATE TABLE {db}.unswept (uid TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
