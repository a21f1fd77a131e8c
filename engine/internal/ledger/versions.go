package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// versionsOf returns the other records, active or withdrawn, that an active one is a version of. Data cannot
// take a command's place, nor that of what another owns.
func versionsOf(ctx context.Context, s *store.Store, r record.Record) ([]record.Record, error) {
	if r.Source == "" || r.State != record.Active {
		return nil, nil
	}
	versions, err := s.Versions(ctx, r.Tenant, r.Source)
	return slices.DeleteFunc(versions, func(v record.Record) bool {
		return v.ID == r.ID || v.Channel != r.Channel || v.Owner != r.Owner && r.Owner != ""
	}), err
}

// rankVersions returns the versions that a draft supersedes. If one is later than the draft, there
// are none, and the draft is superseded itself.
func rankVersions(ctx context.Context, tx *store.Store, d *Draft) ([]record.Record, error) {
	versions, err := versionsOf(ctx, tx, d.Record)
	if err != nil {
		return nil, err
	}
	versions = slices.DeleteFunc(versions, func(v record.Record) bool { return d.peers != 0 && v.ID >= d.peers })
	for _, v := range slices.Backward(versions) {
		if v.State == record.Active && v.Time.UnixMilli() > d.Time.UnixMilli() {
			d.State, d.Successor, d.Tier, d.Pinned = record.Superseded, v.ID, record.L3, false
			return nil, nil
		}
	}
	// An export may not displace what was added here.
	return slices.DeleteFunc(versions, func(v record.Record) bool { return d.Imported && !v.Imported }), nil
}

// present gives a draft the labels of its present version, and returns the record that it then repeats, if any.
func present(ctx context.Context, s *store.Store, d *Draft, given record.Provenance) (record.Record, error) {
	if err := keepLabels(ctx, s, d, given); err != nil {
		return record.Record{}, err
	}
	return duplicate(ctx, s, d)
}

// keepLabels gives a draft those of its present version that were not given, so that adding a file
// again never lays it open.
func keepLabels(ctx context.Context, s *store.Store, d *Draft, given record.Provenance) error {
	probe := d.Record
	probe.State = record.Active
	versions, err := versionsOf(ctx, s, probe)
	if len(versions) == 0 || d.Channel.IsField() {
		return err
	}
	v := versions[len(versions)-1]
	d.Owner, d.Purpose, d.Scope = cmp.Or(d.Owner, v.Owner), cmp.Or(d.Purpose, v.Purpose), cmp.Or(d.Scope, v.Scope)
	d.Sensitivity, d.Confidence, d.Pinned = cmp.Or(d.Sensitivity, v.Sensitivity), cmp.Or(given.Confidence, v.Confidence), v.Pinned
	d.Trusted = d.Trusted || v.Trusted && v.Digest == d.Digest
	if d.Expires.IsZero() && v.Expires.After(time.Now()) {
		d.Expires = v.Expires
	}
	return nil
}

// duplicate returns the record that a draft repeats in all but its name and an unstated time, if any.
func duplicate(ctx context.Context, s *store.Store, d *Draft) (record.Record, error) {
	records, err := s.WithText(ctx, d.Digest, d.Source)
	if err != nil {
		return record.Record{}, err
	}
	for _, r := range records {
		p := d.Provenance
		dated := p.Time.UnixMilli() == r.Time.UnixMilli()
		sameTimes := (p.Time.IsZero() || dated) && p.Expires.UnixMilli() == r.Expires.UnixMilli()
		p.Name, p.Time, p.Expires = r.Name, r.Time, r.Expires
		if p != r.Provenance || !sameTimes || r.Tenant != d.Tenant || r.Turn != 0 {
			continue
		}
		// A command stands only while it is in L1, or its summary is.
		if r.State == record.Active && isCommand(r) {
			derived, err := s.Descendants(ctx, []record.ID{r.ID}, false)
			if err != nil {
				return record.Record{}, err
			}
			if !slices.ContainsFunc(derived, func(d record.Record) bool { return d.Tier == record.L1 }) {
				continue
			}
		}
		if r.State == record.Active || r.State == record.Quarantined || r.State == record.Refused || r.State == record.Superseded && dated {
			// A damaged record is mended by adding its text again.
			_, err := s.Text(ctx, r.ID)
			if _, damaged := errors.AsType[*DamageError](err); !damaged {
				return r, err
			}
		}
	}
	return record.Record{}, nil
}

// supersedeOthers makes a stored record the only version in use.
func supersedeOthers(ctx context.Context, tx *store.Store, r record.Record) error {
	versions, err := versionsOf(ctx, tx, r)
	if err != nil {
		return err
	}
	for _, v := range versions {
		if err := supersede(ctx, tx, v.ID, &Draft{Record: r}); err != nil {
			return err
		}
	}
	return nil
}

// update saves a record, and the event that changed it.
func update(ctx context.Context, tx *store.Store, r record.Record, event record.Event) error {
	if err := tx.Update(ctx, r); err != nil {
		return err
	}
	return tx.Log(ctx, event)
}
