package store

import (
	"context"

	"github.com/divkv/divkv/engine/record"
)

// Origin says how the file that a record holds was last reached.
type Origin struct {
	Record record.ID
	// Source and State are the record's.
	Source string
	State  record.State
	// Path is absolute, with any links still in it. Root is the folder or file that was given, with none.
	// Both are empty if they were never noted.
	Path, Root string
}

// Origins returns those of a tenant's records that have a source, and are active or withdrawn.
func (s *Store) Origins(ctx context.Context, tenant string) (origins []Origin, err error) {
	err = s.use(ctx, "list files", func() error {
		origins, err = list(s.conn, func(o *Origin) []any { return []any{&o.Record, &o.Source, &o.State, &o.Path, &o.Root} },
			`SELECT id, source, state, path, root FROM records LEFT JOIN files ON record = id
			WHERE source != '' AND tenant = ? AND state IN (?, ?) ORDER BY id`, tenant, record.Active, record.Withdrawn)
		return err
	})
	return origins, err
}

// SetOrigins notes the Path and Root of each. It writes nothing where they are as they were.
func (s *Store) SetOrigins(ctx context.Context, origins []Origin) error {
	return s.change(ctx, "note files", func() error {
		return s.conn.each(`INSERT INTO files VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET path = ?2, root = ?3 WHERE path != ?2 OR root != ?3`,
			len(origins), func(i int) []any { return []any{origins[i].Record, origins[i].Path, origins[i].Root} })
	})
}
