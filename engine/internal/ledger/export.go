package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/internal/plain"
	"github.com/divkv/divkv/internal/textfile"
)

const (
	exportFormat  = "divkv-export"
	exportVersion = 1
	// MaxExportBytes is the size of the largest export that can be made or imported.
	MaxExportBytes = 256 << 20
	// sealBytes is more than encryption adds.
	sealBytes = 1024
	// maxRemarkBytes bounds an imported record's UID, note and summary together.
	maxRemarkBytes = 4096
)

// An export is JSON Lines: a header, and then a line for each record, oldest first. It holds no KV.
type exportHeader struct {
	Format   string           `json:"format"`
	Version  int              `json:"version"`
	Records  int              `json:"records"`
	Settings setting.Settings `json:"settings"`
	Revoked  []string         `json:"revoked"`
}

// exportLine is a record. Programs that know none of the fields after Text read the rest rightly.
type exportLine struct {
	record.Record
	Borrowed []string `json:"borrowed,omitempty"`
	Text     string   `json:"text"`

	Extents []store.Extent `json:"extents,omitempty"`
	// Withdrawn is set for that state, which is written as superseded.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Bytes has, in base64, the labels that a JSON string cannot hold because they are not UTF-8.
	Bytes map[string][]byte `json:"bytes,omitempty"`
}

func (line *exportLine) labels() map[string]*string {
	return map[string]*string{"name": &line.Name, "source": &line.Source, "owner": &line.Owner, "purpose": &line.Purpose, "scope": &line.Scope}
}

func lineOf(e store.Entry) exportLine {
	line := exportLine{Record: e.Record, Borrowed: e.Borrowed, Text: e.Text, Extents: e.Extents, Bytes: map[string][]byte{}}
	if line.Withdrawn = e.State == record.Withdrawn; line.Withdrawn {
		line.State = record.Superseded
	}
	for name, label := range line.labels() {
		if !utf8.ValidString(*label) {
			line.Bytes[name] = []byte(*label)
		}
	}
	return line
}

// restore undoes what lineOf did to the record.
func (line *exportLine) restore() {
	if line.Withdrawn {
		line.State = record.Withdrawn
	}
	for name, label := range line.labels() {
		if data, ok := line.Bytes[name]; ok {
			*label = string(data)
		}
	}
}

// Export returns the workspace as one file, encrypted if it has a key, and writes nothing. With a DamageError it
// returns all that is intact.
func (l *Ledger) Export(ctx context.Context) ([]byte, error) {
	var saved Saved
	all, err := l.store.Contents(ctx, savedName, &saved)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	encoder := json.NewEncoder(escaping{&file})
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(exportHeader{exportFormat, exportVersion, len(all.Entries), saved.Settings, all.Revoked}); err != nil {
		return nil, err
	}
	for _, e := range all.Entries {
		if err := encoder.Encode(lineOf(e)); err != nil {
			return nil, err
		}
		if file.Len() > MaxExportBytes-sealBytes {
			return nil, fmt.Errorf("an export is at most %d MiB; copy the workspace's folder instead", MaxExportBytes>>20)
		}
	}
	data := file.Bytes()
	if l.at.Key != "" {
		data = blob.Seal(l.at.Key, data)
	}
	if all.Damage != nil {
		return data, all.Damage
	}
	return data, nil
}

// LogExport notes an export in the audit log, even of a workspace that is open for reading only.
func (l *Ledger) LogExport(ctx context.Context) error {
	if l.at.ReadOnly {
		return l.store.LogBeside(ctx, record.Event{Action: record.Export})
	}
	return l.store.Log(ctx, record.Event{Action: record.Export})
}

// IsExport reports whether a file starts as an export does, in the clear or encrypted.
func IsExport(head []byte) bool {
	return blob.IsSealed(head) || bytes.HasPrefix(head, []byte(`{"format":"`+exportFormat+`"`))
}

// Export is an export that has been read and checked.
type Export struct {
	// Settings are those that it remembers, which an empty workspace takes.
	Settings setting.Settings

	revoked []string
	lines   []exportLine
	bytes   int
}

// ReadExport reads an export, with the workspace's key if it is encrypted.
func (l *Ledger) ReadExport(file []byte) (*Export, error) {
	x, err := readExport(file, l.at.Key)
	if err != nil {
		return nil, fmt.Errorf("the export cannot be read: %w", err)
	}
	return x, nil
}

func readExport(file []byte, key string) (_ *Export, err error) {
	if blob.IsSealed(file) {
		if key == "" {
			return nil, errors.New("it is encrypted, and the workspace has no key")
		}
		if file, err = blob.Unseal(key, file); err != nil {
			return nil, err
		}
	}
	text, err := textfile.Decode("it", bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var header exportHeader
	decoder := json.NewDecoder(strings.NewReader(text))
	switch err := decoder.Decode(&header); {
	case err != nil || header.Format != exportFormat:
		return nil, errors.New("it does not start as divkv workspace export writes it")
	case header.Version != exportVersion:
		return nil, fmt.Errorf("its format is version %d, and this program reads %d; use a newer divkv", header.Version, exportVersion)
	}
	x := &Export{Settings: header.Settings, revoked: header.Revoked, bytes: len(text)}
	for {
		var line exportLine
		switch err := decoder.Decode(&line); {
		case err == io.EOF && len(x.lines) == header.Records:
			return x, header.Settings.Check()
		case err == io.EOF:
			return nil, fmt.Errorf("it has %d of its %d records", len(x.lines), header.Records)
		case err != nil:
			return nil, fmt.Errorf("record %d: %w", len(x.lines)+1, err)
		case !line.sound():
			return nil, fmt.Errorf("record %d is damaged, or its text was changed", len(x.lines)+1)
		}
		line.restore()
		x.lines = append(x.lines, line)
	}
}

func (line *exportLine) sound() bool {
	spoken := line.Channel == record.UserMessage || line.Channel == record.Reply
	return (line.Digest == store.Digest(line.Text) || line.State == record.Collected) &&
		line.UID != "" && len(line.UID)+len(line.Note)+len(line.Summary) <= maxRemarkBytes &&
		(line.Turn == 0 || line.Turn > 0 && spoken)
}

// escaping keeps the controls in a text from acting on a terminal that an export is printed to. An
// encoder gives it a whole line at a time.
type escaping struct{ file *bytes.Buffer }

func (e escaping) Write(line []byte) (int, error) {
	e.file.Write(plain.JSON(line))
	return len(line), nil
}
