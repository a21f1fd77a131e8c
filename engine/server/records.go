package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

const (
	maxDocuments = 4096
	// A workspace that holds this much takes no more.
	maxWorkspaceTokens  = 64 << 20
	maxWorkspaceRecords = 1 << 18
)

// document is a text and its labels. In JSON it is the text alone, or an object with text or file_data.
type document struct {
	record.Provenance
	Text string
}

func (d *document) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &d.Text) == nil {
		return nil
	}
	var object struct {
		record.Provenance
		Text string  `json:"text"`
		Data *string `json:"file_data"`
	}
	err := strictly(data, &object)
	switch d.Provenance, d.Text = object.Provenance, object.Text; {
	case err != nil || object.Data == nil:
	case d.Text != "":
		err = invalid("documents", "a document has text or file_data, not both")
	default:
		d.Text, err = decodeFile(cmp.Or(d.Name, "file"), *object.Data)
	}
	return err
}

// add admits documents in order. All that stand between two typed fields are one write, since on disk
// each is synced. After an error, the writes before it stay.
func add(ctx context.Context, w *engine.Workspace, documents []document) (records []record.Record, err error) {
	var texts []engine.Text
	for i, d := range documents {
		var added []record.Record
		if text := strings.TrimPrefix(d.Text, "\uFEFF"); d.Channel.IsField() {
			added = make([]record.Record, 1)
			added[0], err = w.Pin(ctx, d.Channel, text)
		} else if texts = append(texts, engine.Text{From: d.Provenance, Text: text}); i+1 == len(documents) || documents[i+1].Channel.IsField() {
			added, err = w.AddAll(ctx, texts...)
			texts = nil
		}
		if err != nil {
			return nil, err
		}
		records = append(records, added...)
	}
	return records, nil
}

func checkDocuments(param string, documents []document) error {
	if len(documents) > maxDocuments {
		return invalid(param, "a request has at most %d documents, not %d", maxDocuments, len(documents))
	}
	for i, d := range documents {
		switch err := d.Check(); {
		case err != nil:
			return invalid(param, "%s[%d]: %v", param, i, err)
		case strings.TrimSpace(d.Text) == "":
			return invalid(param, "%s[%d] has no text", param, i)
		case d.Channel.IsField() && d.Provenance != record.Provenance{Channel: d.Channel}:
			return invalid(param, "%s[%d] is a typed field, which takes no labels", param, i)
		case d.Channel == record.UserMessage || d.Channel == record.Reply || d.Channel == record.Condensed:
			return invalid(param, "%s[%d] cannot have the channel %s, which only a turn makes", param, i, d.Channel)
		}
	}
	return nil
}

func checkRoom(records []record.Record) error {
	tokens := 0
	for _, r := range records {
		tokens += r.Tokens
	}
	if tokens >= maxWorkspaceTokens || len(records) >= maxWorkspaceRecords {
		return refuse(http.StatusConflict, "workspace_full", "a workspace holds %d tokens in %d records, and this has %d in %d; revoke some",
			maxWorkspaceTokens, maxWorkspaceRecords, tokens, len(records))
	}
	return nil
}

func (c *call) hasRoom(w *named) error {
	records, err := w.Records(c.ctx)
	return cmp.Or(err, checkRoom(records))
}

func addRecords(c *call, w *named) (any, error) {
	var r struct {
		settings
		Documents []document `json:"documents"`
	}
	if err := decode(c.body, &r); err != nil {
		return nil, err
	}
	if len(r.Documents) == 0 {
		return nil, invalid("documents", "there are no documents to add")
	}
	configured, err := c.configure(w, r.settings)
	if err = cmp.Or(err, checkDocuments("documents", r.Documents), c.hasRoom(w)); err != nil {
		return nil, err
	}
	records, err := add(c.ctx, configured, r.Documents)
	return struct {
		list[record.Record]
		Warnings []string `json:"warnings"`
	}{listOf(records), c.shown(w.Wait())}, err
}

// onRecord makes a route of an operation on the record that the path names.
func onRecord(how use, operation func(*call, *named, record.ID) (any, error)) func(*call) (any, error) {
	return onWorkspace(how, func(c *call, w *named) (any, error) {
		var id record.ID
		if err := id.UnmarshalText([]byte(c.request.PathValue("record"))); err != nil {
			return nil, invalid("record", "%v", err)
		}
		return operation(c, w, id)
	})
}

func showRecord(c *call, w *named, id record.ID) (any, error) {
	r, text, err := w.Read(c.ctx, id)
	return struct {
		record.Record
		Text string `json:"text"`
	}{r, text}, err
}

func editRecord(c *call, w *named, id record.ID) (any, error) {
	var r struct {
		Text string `json:"text"`
	}
	if err := cmp.Or(decode(c.body, &r), c.hasRoom(w)); err != nil {
		return nil, err
	}
	return w.Edit(c.ctx, id, strings.TrimPrefix(r.Text, "\uFEFF"))
}

func pinRecord(c *call, w *named, id record.ID) (any, error) {
	return w.PinRecord(c.ctx, id)
}

func moveRecord(c *call, w *named, id record.ID) (any, error) {
	var r struct {
		Tier record.Tier `json:"tier"`
	}
	if err := decode(c.body, &r); err != nil {
		return nil, err
	}
	return w.Move(c.ctx, id, r.Tier)
}

func showDescendants(c *call, w *named, id record.ID) (any, error) {
	r, err := w.WouldRevoke(c.ctx, id)
	return listOf(r.Records), err
}

func revokeRecord(c *call, w *named, id record.ID) (any, error) {
	// The note comes first, so that a crash between the two cannot leave the text in the store.
	going, err := w.WouldRevoke(c.ctx, id)
	if err == nil {
		err = c.noteUnswept(w, going.Records)
	}
	if err != nil {
		return nil, err
	}
	r, err := c.revoke(context.WithoutCancel(c.ctx), w, []record.ID{id})
	if err != nil {
		return nil, err
	}
	return c.accepted(w, r)
}

// revoke takes records from a workspace, the archive and its stored export, and tries again what is pending.
func (s *server) revoke(ctx context.Context, w *named, ids []record.ID) (engine.Revocation, error) {
	r, err := w.Revoke(ctx, ids...)
	if err != nil {
		return r, err
	}
	for _, warning := range w.Wait() {
		s.Log.Warn(warning)
	}
	if err := s.sweep(ctx, w); err != nil {
		s.Log.Warn("revoked records are pending deletion from a stored export", "cause", err)
	}
	r.Pending += len(w.unswept)
	return r, s.notePending(w, r.Pending)
}
