package store

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Attention is how much one turn's reply attended to a span.
type Attention struct {
	Turn   int
	Span   int64
	Weight float64
}

// Attend stores the attention of a reply.
func (s *Store) Attend(ctx context.Context, reply record.ID, attention []Attention) error {
	return s.change(ctx, "store attention", func() error {
		return s.conn.each(`INSERT OR REPLACE INTO attention VALUES (?, ?, ?)`, len(attention), func(i int) []any {
			return []any{reply, attention[i].Span, attention[i].Weight}
		})
	})
}

// AttentionSince returns that of the turns after one.
func (s *Store) AttentionSince(ctx context.Context, turn int) (attention []Attention, err error) {
	err = s.use(ctx, "read attention", func() error {
		attention, err = list(s.conn, func(a *Attention) []any { return []any{&a.Turn, &a.Span, &a.Weight} },
			`SELECT r.turn, a.span, a.weight FROM records r CROSS JOIN attention a ON a.reply = r.id
			WHERE r.turn > ? ORDER BY r.turn, a.span`, max(turn, 0))
		return err
	})
	return attention, err
}

// Promote makes the spans the only ones of L3 that are held in L2.
func (s *Store) Promote(ctx context.Context, spans []int64) error {
	return s.change(ctx, "promote spans", func() error {
		if err := s.conn.exec(`DELETE FROM promoted WHERE span NOT IN (SELECT value FROM json_each(?))`, numbers(spans)); err != nil {
			return err
		}
		return s.conn.exec(`INSERT OR IGNORE INTO promoted SELECT value FROM json_each(?)`, numbers(spans))
	})
}

// LastUses returns, for each document in a tier, the latest turn whose reply gave one of its spans at least
// an even share of attention, or else the last turn before it was added.
func (s *Store) LastUses(ctx context.Context, tier record.Tier) (map[record.ID]int, error) {
	uses := map[record.ID]int{}
	return uses, s.use(ctx, "read attention", func() error {
		return s.conn.query(`SELECT id, max(before, coalesce((SELECT max(reply.turn)
					FROM spans s JOIN attention a ON a.span = s.id JOIN records reply ON reply.id = a.reply
					WHERE s.record = r.id AND a.weight >= 1), 0))
			FROM (SELECT id, tier, turn, max(turn) OVER (ORDER BY id) AS before FROM records) r WHERE tier = ? AND turn = 0`,
			func(row *sqlite3.Stmt) { uses[record.ID(row.ColumnInt64(0))] = row.ColumnInt(1) }, tier)
	})
}
