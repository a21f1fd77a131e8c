package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// isCommand reports whether a record's provenance makes it a standing command, in force or not.
func isCommand(r record.Record) bool {
	return r.Turn == 0 && triage.Platform(r.Provenance, "", r.Tokens).Tier == record.L1
}

// versionsOf returns the other active records that an active one is a version of. Data cannot take a
// command's place, nor that of what another owns.
func versionsOf(ctx context.Context, s *store.Store, r record.Record) ([]record.Record, error) {
	if r.Source == "" || r.State != record.Active {
		return nil, nil
	}
	versions, err := s.Versions(ctx, r.Tenant, r.Source)
	return slices.DeleteFunc(versions, func(v record.Record) bool {
		return v.ID == r.ID || v.Channel != r.Channel || v.Owner != r.Owner && r.Owner != ""
	}), err
}

// keepLabels gives an entry those of its present version that were not given, so that adding a file
// again never lays it open.
func (w *Workspace) keepLabels(ctx context.Context, e *entry, given record.Provenance) error {
	probe := e.Record
	probe.State = record.Active
	versions, err := versionsOf(ctx, w.store, probe)
	if len(versions) == 0 || e.Channel.IsField() {
		return err
	}
	v := versions[len(versions)-1]
	e.Owner, e.Purpose, e.Scope = cmp.Or(e.Owner, v.Owner), cmp.Or(e.Purpose, v.Purpose), cmp.Or(e.Scope, v.Scope)
	e.Sensitivity, e.Confidence, e.Pinned = cmp.Or(e.Sensitivity, v.Sensitivity), cmp.Or(given.Confidence, v.Confidence), v.Pinned
	e.Trusted = e.Trusted || v.Trusted && v.Digest == e.Digest
	if e.Expires.IsZero() && v.Expires.After(time.Now()) {
		e.Expires = v.Expires
	}
	return nil
}

// duplicate returns the record that an entry repeats in all but its name and an unstated time, if any.
func (w *Workspace) duplicate(ctx context.Context, s *store.Store, e *entry) (record.Record, error) {
	records, err := s.WithDigest(ctx, e.Digest)
	for _, r := range records {
		p := e.Provenance
		dated := p.Time.UnixMilli() == r.Time.UnixMilli()
		sameTimes := (p.Time.IsZero() || dated) && p.Expires.UnixMilli() == r.Expires.UnixMilli()
		p.Name, p.Time, p.Expires = r.Name, r.Time, r.Expires
		if p != r.Provenance || !sameTimes || r.Tenant != e.Tenant || r.Turn != 0 {
			continue
		}
		// A command stands only while it is in L1, or its summary is.
		if r.State == record.Active && isCommand(r) {
			derived, err := s.Descendants(ctx, []record.ID{r.ID}, false)
			if err != nil {
				return record.Record{}, err
			} else if !slices.ContainsFunc(derived, func(d record.Record) bool { return d.Tier == record.L1 }) {
				continue
			}
		}
		if r.State == record.Active || r.State == record.Quarantined || r.State == record.Refused || r.State == record.Superseded && dated {
			return r, nil
		}
	}
	return record.Record{}, err
}

// supersede takes a record out of use, with what was made directly of it: its denser forms, its
// summary in L1 and, unless it is a command, the replies that read it.
func supersede(ctx context.Context, tx *store.Store, old record.Record, successor record.ID) error {
	records, err := tx.Descendants(ctx, []record.ID{old.ID}, false)
	spoken := old.Channel == record.Reply || isCommand(old)
	for _, r := range records {
		made := slices.Contains(r.Lineage, old.ID) && r.State == record.Active && (r.Turn == 0 || !spoken && (old.Turn == 0 || r.Turn == old.Turn))
		if err == nil && (made || r.ID == old.ID && r.State != record.Superseded) {
			r.State, r.Successor, r.Tier, r.Pinned = record.Superseded, successor, record.L3, false
			err = cmp.Or(tx.Update(ctx, r), tx.Log(ctx, record.Event{Action: record.Supersede, Record: r.ID}))
		}
	}
	return err
}
