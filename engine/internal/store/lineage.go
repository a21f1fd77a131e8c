package store

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Descendants returns the records with all that was derived from them. With versions, it also takes
// those that they superseded, which hold much the same text, and documents that hold the very same.
func (s *Store) Descendants(ctx context.Context, ids []record.ID, versions bool) ([]record.Record, error) {
	// Copies are reached through their digest, as a row of its own, so that each is visited once.
	return s.find(ctx, `id IN (WITH RECURSIVE gone (id) AS (
			SELECT value FROM json_each(?1)
			UNION SELECT child FROM gone JOIN lineage ON parent = gone.id
			UNION SELECT records.id FROM gone JOIN records ON successor = gone.id WHERE ?2
			UNION SELECT r.digest FROM gone JOIN records r ON r.id = gone.id WHERE ?2 AND r.turn = 0 AND r.tokens > 0 AND r.channel != ?3
			UNION SELECT copy.id FROM gone CROSS JOIN records copy INDEXED BY records_by_digest
				ON copy.digest = CAST(gone.id AS TEXT) WHERE copy.turn = 0
		) SELECT id FROM gone)`, numbers(ids), versions, record.Condensed)
}

// Earlier returns a record's ID, with those of the versions of a document that it has superseded.
func (s *Store) Earlier(ctx context.Context, id record.ID) (ids []record.ID, err error) {
	err = s.use(ctx, "list versions", func() error {
		ids, err = list(s.conn, itself[record.ID], `WITH RECURSIVE versions (id) AS (
				SELECT ?
				UNION SELECT r.id FROM versions CROSS JOIN records r INDEXED BY records_by_successor ON r.successor = versions.id
					WHERE r.turn = 0 AND r.channel = (SELECT channel FROM records WHERE id = versions.id)
			) SELECT id FROM versions`, id)
		return err
	})
	return ids, err
}

// Children returns the records in a state that were made directly of any of some.
func (s *Store) Children(ctx context.Context, state record.State, ids ...record.ID) ([]record.Record, error) {
	return s.find(ctx, `state = ? AND id IN (SELECT child FROM lineage WHERE parent IN (SELECT value FROM json_each(?)))`, state, numbers(ids))
}

// Extent is the bytes of a record, from Start up to End, that a reply read.
type Extent struct {
	Record record.ID `json:"record"`
	Start  int       `json:"start"`
	End    int       `json:"end"`
}

// SetExtents narrows a reply's lineage. Of a parent that none is in, it read all.
func (s *Store) SetExtents(ctx context.Context, reply record.ID, extents []Extent) error {
	return s.change(ctx, "store lineage", func() error {
		return s.conn.each(`INSERT INTO extents VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET end = max(end, excluded.end)`, len(extents),
			func(i int) []any { return []any{reply, extents[i].Record, extents[i].Start, extents[i].End} })
	})
}

// Extents returns those of a reply.
func (s *Store) Extents(ctx context.Context, reply record.ID) (extents []Extent, err error) {
	err = s.use(ctx, "list lineage", func() error {
		extents, err = extentsOf(s.conn, reply)
		return err
	})
	return extents, err
}

func extentsOf(c *connection, reply record.ID) ([]Extent, error) {
	return list(c, func(e *Extent) []any { return []any{&e.Record, &e.Start, &e.End} },
		`SELECT parent, start, end FROM extents WHERE child = ?`, reply)
}

// Borrow stores a reply's lineage from records of mounted workspaces, by their UIDs.
func (s *Store) Borrow(ctx context.Context, reply record.ID, uids []string) error {
	return s.change(ctx, "store lineage", func() error {
		return s.conn.each(`INSERT OR IGNORE INTO borrowed VALUES (?, ?)`, len(uids), func(i int) []any { return []any{reply, uids[i]} })
	})
}

// Borrowed returns all that Borrow has stored, by reply.
func (s *Store) Borrowed(ctx context.Context) (map[record.ID][]string, error) {
	borrowed := map[record.ID][]string{}
	return borrowed, s.use(ctx, "list lineage", func() error {
		return s.conn.query(`SELECT child, uid FROM borrowed`, func(row *sqlite3.Stmt) {
			reply := record.ID(row.ColumnInt64(0))
			borrowed[reply] = append(borrowed[reply], row.ColumnText(1))
		})
	})
}
