package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/internal/textfile"
)

const (
	exportFormat  = "divkv-export"
	exportVersion = 1
	// MaxExportBytes is the size of the largest export that can be made or imported.
	MaxExportBytes = 256 << 20
)

// An export is JSON Lines: a header, and then a line for each record, oldest first. It holds no KV.
type exportHeader struct {
	Format   string   `json:"format"`
	Version  int      `json:"version"`
	Records  int      `json:"records"`
	Settings Settings `json:"settings"`
	Revoked  []string `json:"revoked"`
}

type exportLine struct {
	record.Record
	Borrowed []string `json:"borrowed,omitempty"`
	Text     string   `json:"text"`
}

// Export returns the workspace as one file, encrypted if it has a key. Any model can import it.
func (w *Workspace) Export(ctx context.Context) ([]byte, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	var file bytes.Buffer
	records, err := w.store.Records(ctx)
	marks, errMarks := w.store.Revoked(ctx)
	loans, errLoans := w.store.Loans(ctx)
	if err := cmp.Or(err, errMarks, errLoans); err != nil {
		return nil, err
	}
	borrowed := map[record.ID][]string{}
	for _, loan := range loans {
		borrowed[loan.Child] = append(borrowed[loan.Child], loan.UID)
	}
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(exportHeader{exportFormat, exportVersion, len(records), w.saved.Settings, marks})
	for i := 0; i < len(records) && err == nil; i++ {
		line := exportLine{Record: records[i], Borrowed: borrowed[records[i].ID]}
		line.Text, err = w.store.Text(ctx, line.ID)
		if err = cmp.Or(err, encoder.Encode(line)); err == nil && file.Len() > MaxExportBytes-1024 {
			err = fmt.Errorf("an export is at most %d MiB; copy the workspace's folder instead", MaxExportBytes>>20)
		}
	}
	if err == nil && !w.storage.ReadOnly {
		err = w.store.Log(ctx, record.Event{Action: record.Export})
	}
	switch {
	case err != nil:
		return nil, err
	case w.storage.Key != "":
		return blob.Seal(w.storage.Key, file.Bytes()), nil
	}
	return file.Bytes(), nil
}

// Imported is what Import did.
type Imported struct {
	Records []record.Record `json:"records"`
	// Present were in the workspace already. Revoked were revoked here, or derive from one that was.
	Present int `json:"present"`
	Revoked int `json:"revoked"`
}

// Import adds the records of an export, all or nothing. It makes no command and no pin: those are
// Unconfirmed until PinRecord. What the export has revoked is revoked here too, and what is over the
// quota is collected. An empty workspace takes the export's remembered settings, from its next opening.
func (w *Workspace) Import(ctx context.Context, export []byte) (result Imported, err error) {
	header, lines, err := w.readExport(export)
	if err != nil {
		return result, fmt.Errorf("the export cannot be read: %w", err)
	}
	err = w.change(true, func() error {
		existing, err := w.store.Records(ctx)
		if err != nil {
			return err
		}
		saved, theirs := w.saved, header.Settings
		if _, err := w.engine.settle(saved.Settings.Or(theirs)); err != nil {
			theirs.L1, theirs.L2 = 0, 0 // they were for another model
		}
		if len(existing) == 0 {
			saved.Settings = saved.Settings.Or(theirs)
		}
		err = w.store.Atomically(ctx, func(tx *store.Store) error {
			if result, err = w.importLines(ctx, tx, existing, lines); err == nil {
				_, err = tx.SetRevoked(ctx, header.Revoked, true)
			}
			return cmp.Or(err, tx.Save(ctx, "workspace", saved), tx.Log(ctx, record.Event{Action: record.Import}))
		})
		slices.Sort(header.Revoked)
		existing = slices.DeleteFunc(existing, func(r record.Record) bool {
			_, revoked := slices.BinarySearch(header.Revoked, r.UID)
			return !revoked
		})
		if err == nil && len(existing) > 0 {
			var gone Revocation
			gone, err = w.revoke(ctx, idsOf(existing))
			w.warnLater("%d records were revoked, as the export says that they are", len(gone.Records))
		}
		if err == nil && w.settings.Quota > 0 {
			w.makeRoom(ctx, 0) // which spares none: unlike Add, this has not refused a text that is too large alone
			for i, r := range result.Records {
				if now, err := w.store.Get(ctx, r.ID); err == nil {
					result.Records[i] = now
				}
			}
		}
		return err
	})
	if err != nil {
		return Imported{}, err
	}
	return result, nil
}

func (w *Workspace) readExport(export []byte) (header exportHeader, lines []exportLine, err error) {
	if blob.IsSealed(export) {
		if w.storage.Key == "" {
			return header, nil, errors.New("it is encrypted, and the workspace has no key")
		}
		if export, err = blob.Unseal(w.storage.Key, export); err != nil {
			return header, nil, err
		}
	}
	text, err := textfile.Decode("it", bytes.NewReader(export))
	if err != nil {
		return header, nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	switch err := decoder.Decode(&header); {
	case err != nil || header.Format != exportFormat:
		return header, nil, errors.New("it does not start as divkv workspace export writes it")
	case header.Version != exportVersion:
		return header, nil, fmt.Errorf("its format is version %d, and this program reads %d; use a newer divkv", header.Version, exportVersion)
	}
	for {
		var line exportLine
		switch err := decoder.Decode(&line); {
		case err == io.EOF && len(lines) == header.Records:
			return header, lines, header.Settings.Check()
		case err == io.EOF:
			return header, nil, fmt.Errorf("it has %d of its %d records", len(lines), header.Records)
		case err != nil:
			return header, nil, fmt.Errorf("record %d: %w", len(lines)+1, err)
		case line.Digest != store.Digest(line.Text) && line.State != record.Collected, line.UID == "", len(line.UID)+len(line.Note)+len(line.Summary) > 4096,
			line.Turn < 0, line.Turn > 0 && line.Channel != record.UserMessage && line.Channel != record.Reply:
			return header, nil, fmt.Errorf("record %d is damaged, or its text was changed", len(lines)+1)
		}
		lines = append(lines, line)
	}
}

func (w *Workspace) importLines(ctx context.Context, tx *store.Store, existing []record.Record, lines []exportLine) (result Imported, err error) {
	revoked, errMarks := tx.Revoked(ctx)
	last, errTurn := tx.LastTurn(ctx)
	if err := cmp.Or(errMarks, errTurn); err != nil {
		return result, err
	}
	present := map[string]record.ID{}
	for _, r := range existing {
		present[r.UID] = r.ID
	}
	isRevoked := func(mark string) bool {
		_, found := slices.BinarySearch(revoked, mark)
		return found
	}
	// here is by the export's ID, and turns by its turn. What is left out is in neither.
	here, turns := map[record.ID]record.ID{}, map[int]int{}
	successors := map[record.ID]record.ID{}
	for _, line := range lines {
		if id := present[line.UID]; id != 0 {
			here[line.ID], result.Present = id, result.Present+1
			continue
		}
		if slices.ContainsFunc(append(store.Marks(line.Record), line.Borrowed...), isRevoked) || slices.ContainsFunc(line.Lineage, func(parent record.ID) bool { return here[parent] == 0 }) {
			result.Revoked++
			continue
		}
		e, err := w.importEntry(ctx, line)
		if err != nil {
			return result, fmt.Errorf("record %s of the export: %w", line.ID, err)
		}
		for _, parent := range line.Lineage {
			e.Lineage = append(e.Lineage, here[parent])
		}
		if line.Turn > 0 {
			if turns[line.Turn] == 0 {
				last++
				turns[line.Turn] = last
			}
			e.Turn = turns[line.Turn]
		}
		r, err := w.admit(ctx, tx, e)
		for _, uid := range line.Borrowed {
			err = cmp.Or(err, tx.Borrow(ctx, []store.Loan{{Child: r.ID, UID: uid}}))
		}
		if err != nil {
			return result, err
		}
		here[line.ID], present[r.UID], successors[r.ID] = r.ID, r.ID, line.Successor
		result.Records = append(result.Records, r)
	}
	for i := range result.Records {
		r := &result.Records[i]
		if *r, err = tx.Get(ctx, r.ID); err == nil && r.State == record.Superseded && r.Successor == 0 {
			r.Successor = here[successors[r.ID]]
			err = tx.Update(ctx, *r)
		}
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

// importEntry takes a line's text and labels, and none of its authority.
func (w *Workspace) importEntry(ctx context.Context, line exportLine) (*entry, error) {
	line.Trusted = false
	if now := time.Now(); line.Time.After(now) {
		line.Time = now // or it would outrank every later version
	}
	if line.State == record.Collected {
		stub := record.Record{UID: line.UID, Digest: store.Digest(""), Provenance: line.Provenance, Tenant: w.settings.Tenant, Tier: record.L3, State: line.State, Imported: true}
		return &entry{Record: stub}, line.Check()
	}
	e, err := w.newEntry(line.Provenance, line.Text)
	if err != nil {
		return nil, err
	}
	if e.UID, e.Imported = line.UID, true; e.text == line.Text {
		e.Summary = line.Summary
	}
	command := isCommand(line.Record)
	switch {
	case line.State != record.Active || e.State == record.Active && !command && !line.Pinned:
		e.State, e.Note = line.State, line.Note
	case e.State == record.Active && command:
		e.State, e.Note = record.Unconfirmed, "it was a command; pin it to make it one here"
	case e.State == record.Active:
		e.Note = "it was pinned; pin it to hold it in L2 here"
	}
	w.cut(ctx, e)
	return e, nil
}
