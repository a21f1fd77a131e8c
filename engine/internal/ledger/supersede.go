package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// contextBytes is how much on each side of a passage must be the same too, where a new version is cut elsewhere.
const contextBytes = 32

// supersede takes a record out of use in favour of one that is stored. next may lack its text.
func supersede(ctx context.Context, tx *store.Store, old record.ID, next *Draft) error {
	return retire(ctx, tx, old, record.Superseded, next)
}

// retire takes a record out of use, with what was made directly of it: its denser forms, its summary
// in L1 and, unless it is a command, the replies that read a passage which next does not have.
func retire(ctx context.Context, tx *store.Store, id record.ID, state record.State, next *Draft) error {
	old, err := tx.Get(ctx, id)
	if err != nil || old.State == record.Superseded {
		return err
	}
	event := record.Event{Action: record.Supersede, Record: id}
	if state == record.Withdrawn {
		event.Action = record.Withdraw
	}
	old.State, old.Successor, old.Tier = state, next.ID, record.L3
	old.Pinned = old.Pinned && state == record.Withdrawn // in case its file comes back
	if err := update(ctx, tx, old, event); err != nil || old.Channel == record.Reply {
		return err
	}
	// A reply that outlived earlier versions still has those in its lineage.
	c := comparison{store: tx, next: next, texts: map[record.ID]string{}, known: map[store.Extent]bool{}}
	if c.versions, err = tx.Earlier(ctx, id); err != nil {
		return err
	}
	children, err := tx.Children(ctx, record.Active, c.versions...)
	if err != nil {
		return err
	}
	for _, child := range children {
		stands := outlives(child, old)
		if !stands && child.Turn > 0 && old.Turn == 0 && sameLabels(old, child, next.Provenance) {
			if stands, err = c.stands(ctx, child); err != nil {
				return err
			}
		}
		if !stands {
			if err := supersede(ctx, tx, child.ID, &Draft{Record: record.Record{ID: next.ID}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// outlives reports whether a record stands whatever becomes of a parent, as a reply does of commands and earlier turns.
func outlives(child, parent record.Record) bool {
	return child.Turn > 0 && (isCommand(parent) || parent.Turn > 0 && child.Turn != parent.Turn)
}

// sameLabels reports whether a reply to one version is no easier to see than a reply to the next would be.
func sameLabels(old, reply record.Record, next record.Provenance) bool {
	labels := reply.Provenance
	inherit(&labels, next)
	return labels == reply.Provenance && old.Owner == next.Owner && old.Purpose == next.Purpose && old.Scope == next.Scope
}

// comparison finds the passages of a document's versions in the next.
type comparison struct {
	store    *store.Store
	versions []record.ID
	next     *Draft

	texts map[record.ID]string
	known map[store.Extent]bool
}

// stands reports whether all that a reply read of the versions is unchanged.
func (c *comparison) stands(ctx context.Context, reply record.Record) (bool, error) {
	extents, err := c.store.Extents(ctx, reply.ID)
	if err != nil {
		return false, err
	}
	for _, parent := range reply.Lineage {
		if slices.Contains(c.versions, parent) && !slices.ContainsFunc(extents, func(e store.Extent) bool { return e.Record == parent }) {
			return false, nil
		}
	}
	for _, e := range extents {
		if !slices.Contains(c.versions, e.Record) {
			continue
		}
		if _, compared := c.known[e]; !compared {
			text, err := c.text(ctx, e.Record)
			if err != nil {
				return false, err
			}
			c.known[e] = c.unchanged(text, e.Start, e.End)
		}
		if !c.known[e] {
			return false, nil
		}
	}
	return true, nil
}

// text is empty for a version that was collected or is damaged.
func (c *comparison) text(ctx context.Context, id record.ID) (string, error) {
	if text, read := c.texts[id]; read {
		return text, nil
	}
	text, err := c.store.Text(ctx, id)
	if _, damaged := errors.AsType[*DamageError](err); err != nil && !damaged {
		return "", err
	}
	c.texts[id] = text
	return text, nil
}

// unchanged reports whether a passage is a span of the next version, or stands in it amid the same text.
func (c *comparison) unchanged(old string, start, end int) bool {
	if start < 0 || start >= end || end > len(old) {
		return false
	}
	if slices.ContainsFunc(c.next.Spans, func(s record.Span) bool { return s.Text == old[start:end] }) {
		return true
	}
	from, to := max(start-contextBytes, 0), min(end+contextBytes, len(old))
	switch passage := old[from:to]; {
	case from == 0 && to == len(old):
		return c.next.Text == passage
	case from == 0:
		return strings.HasPrefix(c.next.Text, passage)
	case to == len(old):
		return strings.HasSuffix(c.next.Text, passage)
	default:
		return strings.Contains(c.next.Text, passage)
	}
}
