package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// Skipped counts the records of an export that Import did not add.
type Skipped struct {
	// Present were in the workspace already. Revoked were revoked here, or derive from one that was.
	Present, Revoked int
}

// Import adds the records of an export as data, and revokes what the export has revoked.
func (w *Writer) Import(ctx context.Context, x *Export) (Change, Skipped, error) {
	if err := w.ready(); err != nil {
		return Change{}, Skipped{}, err
	}
	m := merge{writer: w, here: map[record.ID]record.ID{}, turns: map[int]int{}, present: map[string]record.ID{}}
	change, err := w.transact(ctx, x.bytes > longBytes, func(t *transaction) error {
		existing, err := t.store.Records(ctx)
		if err != nil {
			return err
		}
		if len(existing) == 0 {
			saved := w.ledger.Saved()
			saved.Settings = saved.Settings.Or(x.Settings)
			if err := t.store.Save(ctx, savedName, saved); err != nil {
				return err
			}
		}
		if err := m.run(ctx, t.store, existing, x.lines); err != nil {
			return err
		}
		if err := t.store.Log(ctx, record.Event{Action: record.Import}); err != nil {
			return err
		}
		gone, err := t.followExport(ctx, existing, x.revoked)
		if err != nil {
			return err
		}
		// The quota spares none: unlike Add, this has not refused a text that is too large alone.
		return t.finish(ctx, 0, slices.DeleteFunc(m.added, func(id record.ID) bool { return among(gone, id) })...)
	})
	return change, m.skipped, err
}

// ImportRevocations is Import of none of the export's records.
func (w *Writer) ImportRevocations(ctx context.Context, x *Export) (Change, error) {
	return w.transactOnAll(ctx, func(t *transaction) error {
		existing, err := t.store.Records(ctx)
		if err != nil {
			return err
		}
		_, err = t.followExport(ctx, existing, x.revoked)
		return err
	})
}

// followExport takes over an export's marks, and revokes the records that they name. It returns all that went, in order.
func (t *transaction) followExport(ctx context.Context, existing []record.Record, marks []string) ([]record.ID, error) {
	if _, err := t.store.SetRevoked(ctx, marks, true); err != nil {
		return nil, err
	}
	slices.Sort(marks)
	named := slices.DeleteFunc(existing, func(r record.Record) bool { return !among(marks, r.UID) })
	gone, err := t.revoke(ctx, idsOf(named))
	if len(gone) > 0 {
		t.warn("%d records were revoked, as the export says that they are", len(gone))
	}
	return idsOf(gone), err
}

// merge brings the lines of an export into a store.
type merge struct {
	writer   *Writer
	revoked  []string // the store's marks, in order
	lastTurn int
	// here is by the export's ID, turns by its turn, and present by UID. What is left out is in none.
	here    map[record.ID]record.ID
	turns   map[int]int
	present map[string]record.ID

	added   []record.ID
	skipped Skipped
}

func (m *merge) run(ctx context.Context, tx *store.Store, existing []record.Record, lines []exportLine) (err error) {
	if m.revoked, err = tx.Revoked(ctx); err != nil {
		return err
	}
	if m.lastTurn, err = tx.LastTurn(ctx); err != nil {
		return err
	}
	for _, r := range existing {
		m.present[r.UID] = r.ID
	}
	var superseded []exportLine
	for _, line := range lines {
		switch id := m.present[line.UID]; {
		case id != 0:
			m.here[line.ID] = id
			m.skipped.Present++
		case m.isRevoked(line):
			m.skipped.Revoked++
		default:
			if err := m.add(ctx, tx, line); err != nil {
				return err
			}
			if line.Successor != 0 {
				superseded = append(superseded, line)
			}
		}
	}
	// A successor tends to come after its record.
	for _, line := range superseded {
		r, err := tx.Get(ctx, m.here[line.ID])
		if err == nil && r.State != record.Active && r.Successor == 0 {
			r.Successor = m.here[line.Successor]
			err = tx.Update(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *merge) isRevoked(line exportLine) bool {
	marked := slices.ContainsFunc(append(store.Marks(line.Record), line.Borrowed...), func(mark string) bool { return among(m.revoked, mark) })
	return marked || slices.ContainsFunc(line.Lineage, func(parent record.ID) bool { return m.here[parent] == 0 })
}

func (m *merge) add(ctx context.Context, tx *store.Store, line exportLine) error {
	d, err := m.draft(ctx, line)
	if err != nil {
		return fmt.Errorf("record %s of the export: %w", line.ID, err)
	}
	for _, parent := range line.Lineage {
		d.Lineage = append(d.Lineage, m.here[parent])
	}
	if line.Turn > 0 {
		if m.turns[line.Turn] == 0 {
			m.lastTurn++
			m.turns[line.Turn] = m.lastTurn
		}
		d.Turn = m.turns[line.Turn]
	}
	if len(m.added) > 0 {
		d.peers = m.added[0]
	}
	r, err := admit(ctx, tx, d)
	if err != nil {
		return err
	}
	m.here[line.ID], m.present[r.UID], m.added = r.ID, r.ID, append(m.added, r.ID)
	var extents []store.Extent
	for _, e := range line.Extents {
		if slices.Contains(line.Lineage, e.Record) {
			extents = append(extents, store.Extent{Record: m.here[e.Record], Start: e.Start, End: e.End})
		}
	}
	if err := tx.SetExtents(ctx, r.ID, extents); err != nil {
		return err
	}
	return tx.Borrow(ctx, r.ID, line.Borrowed)
}

// draft takes a line's text and labels, and none of its authority.
func (m *merge) draft(ctx context.Context, line exportLine) (*Draft, error) {
	line.Trusted = false
	if now := time.Now(); line.Time.After(now) {
		line.Time = now // or it would outrank every later version
	}
	if line.State == record.Collected {
		return &Draft{Record: record.Record{
			UID: line.UID, Digest: store.Digest(""), Provenance: line.Provenance, Tenant: m.writer.author.Tenant,
			Tier: record.L3, State: line.State, Note: line.Note, Imported: true,
		}}, line.Check()
	}
	d, err := m.writer.Draft(ctx, line.Provenance, line.Text)
	if err != nil {
		return nil, err
	}
	if d.UID, d.Imported = line.UID, true; d.Text == line.Text {
		d.Summary = line.Summary
	}
	command := isCommand(line.Record)
	switch {
	case line.State != record.Active || d.State == record.Active && !command && !line.Pinned:
		d.State, d.Note = line.State, line.Note
	case d.State == record.Active && command:
		d.State, d.Note = record.Unconfirmed, "it was a command; pin it to make it one here"
	case d.State == record.Active:
		d.Note = "it was pinned; pin it to hold it in L2 here"
	}
	return d, nil
}
