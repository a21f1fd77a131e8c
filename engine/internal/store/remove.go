package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/record"
)

// Descendants returns the records with all that was derived from them. With versions, it also takes
// those that they superseded, which hold much the same text, and documents that hold the very same.
func (s *Store) Descendants(ctx context.Context, ids []record.ID, versions bool) ([]record.Record, error) {
	return s.find(ctx, `id IN (WITH RECURSIVE gone (id) AS (
			SELECT value FROM json_each(?1)
			UNION SELECT child FROM gone JOIN lineage ON parent = gone.id
			UNION SELECT records.id FROM gone JOIN records ON successor = gone.id WHERE ?2
			UNION SELECT copy.id FROM gone JOIN records r ON r.id = gone.id JOIN records copy ON copy.digest = r.digest WHERE ?2 AND r.turn + copy.turn = 0 AND r.tokens > 0
		) SELECT id FROM gone)`, numbers(ids), versions)
}

// Remove deletes records and every trace of their text, and returns the cache keys that they had
// entered. What archives hold under those is left to Purges. With stubs, each record stays as
// record.Collected, with its labels and lineage.
func (s *Store) Remove(ctx context.Context, records []record.Record, stubs bool) (keys []string, err error) {
	err = s.change(ctx, "remove records", func() error {
		var ids []record.ID
		for _, r := range records {
			if ids = append(ids, r.ID); indexed(r) {
				if err := s.reindex(r.ID, false); err != nil {
					return err
				}
			}
		}
		const gone = ` IN (SELECT value FROM json_each(?))`
		if keys, err = list(s, itself[string], `SELECT DISTINCT key FROM kv WHERE record`+gone, numbers(ids)); err != nil {
			return err
		}
		steps := []string{`UPDATE records SET similar = 0 WHERE similar`, `UPDATE records SET successor = 0 WHERE successor`, `DELETE FROM records WHERE id`}
		if stubs {
			steps = []string{
				`DELETE FROM spans WHERE record`, `DELETE FROM kv WHERE record`, `DELETE FROM sketches WHERE record`,
				fmt.Sprintf(`UPDATE records SET state = %d, tokens = 0, spans = 0, tail = '', summary = '' WHERE id`, record.Collected),
			}
		}
		for _, sql := range slices.Insert(steps, 0, `INSERT OR IGNORE INTO purges SELECT location, name FROM kv WHERE location != '' AND record`) {
			if err := s.exec(sql+gone, numbers(ids)); err != nil {
				return err
			}
		}
		return nil
	})
	return keys, err
}

// Marks returns what stands for a record once it is revoked. A document is known by its text too,
// which the mark does not give away.
func Marks(r record.Record) []string {
	if r.Turn > 0 {
		return []string{r.UID}
	}
	return []string{r.UID, Digest("revoked " + r.Digest)}
}

// SetRevoked adds marks, or takes them back, and reports whether that changed any.
func (s *Store) SetRevoked(ctx context.Context, marks []string, revoked bool) (changed bool, err error) {
	sql := `INSERT OR IGNORE INTO revoked VALUES (?)`
	if !revoked {
		sql = `DELETE FROM revoked WHERE mark = ?`
	}
	err = s.change(ctx, "mark revoked records", func() error {
		before := s.conn.TotalChanges()
		err := s.each(sql, len(marks), func(i int) []any { return []any{marks[i]} })
		changed = s.conn.TotalChanges() > before
		return err
	})
	return changed, err
}

// Revoked returns every mark.
func (s *Store) Revoked(ctx context.Context) (marks []string, err error) {
	err = s.use(ctx, "list revoked records", func() error {
		marks, err = list(s, itself[string], `SELECT mark FROM revoked ORDER BY mark`)
		return err
	})
	return marks, err
}

// Loan is lineage from a record of a mounted workspace.
type Loan struct {
	Child record.ID
	UID   string
}

// Borrow stores loans.
func (s *Store) Borrow(ctx context.Context, loans []Loan) error {
	return s.change(ctx, "store lineage", func() error {
		return s.each(`INSERT OR IGNORE INTO borrowed VALUES (?, ?)`, len(loans), func(i int) []any { return []any{loans[i].Child, loans[i].UID} })
	})
}

// Loans returns them all.
func (s *Store) Loans(ctx context.Context) (loans []Loan, err error) {
	err = s.use(ctx, "list lineage", func() error {
		loans, err = list(s, func(l *Loan) []any { return []any{&l.Child, &l.UID} }, `SELECT child, uid FROM borrowed`)
		return err
	})
	return loans, err
}

// KV says that a record's text has entered a cache key, and which archive may hold it under what name.
type KV struct {
	Record              record.ID
	Key, Location, Name string
}

// Register comes before KV is made, so that no crash can leave any that Remove does not know of.
func (s *Store) Register(ctx context.Context, kv []KV) error {
	return s.change(ctx, "register KV", func() error {
		return s.each(`INSERT OR IGNORE INTO kv VALUES (?, ?, ?, ?)`, len(kv), func(i int) []any {
			return []any{kv[i].Record, kv[i].Key, kv[i].Location, kv[i].Name}
		})
	})
}

// Purges returns the names that archives have yet to delete, by location.
func (s *Store) Purges(ctx context.Context) (map[string][]string, error) {
	purges := map[string][]string{}
	return purges, s.use(ctx, "list purges", func() error {
		rows, err := list(s, func(kv *KV) []any { return []any{&kv.Location, &kv.Name} }, `SELECT location, name FROM purges`)
		for _, kv := range rows {
			purges[kv.Location] = append(purges[kv.Location], kv.Name)
		}
		return err
	})
}

// Purged notes that an archive has deleted the names.
func (s *Store) Purged(ctx context.Context, location string, names []string) error {
	return s.change(ctx, "note a purge", func() error {
		return s.each(`DELETE FROM purges WHERE location = ? AND name = ?`, len(names), func(i int) []any { return []any{location, names[i]} })
	})
}
