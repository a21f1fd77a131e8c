package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/internal/textfile"
)

const (
	exportFormat  = "divkv-export"
	exportVersion = 1
	// MaxExportBytes is the size of the largest export that can be made or imported.
	MaxExportBytes = 256 << 20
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

type exportLine struct {
	record.Record
	Borrowed []string `json:"borrowed,omitempty"`
	Text     string   `json:"text"`
}

// Export returns the workspace as one file, encrypted if it has a key.
func (l *Ledger) Export(ctx context.Context) ([]byte, error) {
	records, err := l.store.Records(ctx)
	if err != nil {
		return nil, err
	}
	marks, err := l.store.Revoked(ctx)
	if err != nil {
		return nil, err
	}
	loans, err := l.store.Loans(ctx)
	if err != nil {
		return nil, err
	}
	borrowed := map[record.ID][]string{}
	for _, loan := range loans {
		borrowed[loan.Child] = append(borrowed[loan.Child], loan.UID)
	}
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(exportHeader{exportFormat, exportVersion, len(records), l.saved.Settings, marks})
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		line := exportLine{Record: r, Borrowed: borrowed[r.ID]}
		if line.Text, err = l.store.Text(ctx, r.ID); err != nil {
			return nil, err
		}
		if err := encoder.Encode(line); err != nil {
			return nil, err
		}
		if file.Len() > MaxExportBytes-1024 {
			return nil, fmt.Errorf("an export is at most %d MiB; copy the workspace's folder instead", MaxExportBytes>>20)
		}
	}
	if !l.at.ReadOnly {
		if err := l.store.Log(ctx, record.Event{Action: record.Export}); err != nil {
			return nil, err
		}
	}
	if l.at.Key != "" {
		return blob.Seal(l.at.Key, file.Bytes()), nil
	}
	return file.Bytes(), nil
}

// Export is an export that has been read and checked.
type Export struct {
	// Settings are those that it remembers, which an empty workspace takes.
	Settings setting.Settings

	revoked []string
	lines   []exportLine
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
	x := &Export{Settings: header.Settings, revoked: header.Revoked}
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
		x.lines = append(x.lines, line)
	}
}

func (line *exportLine) sound() bool {
	spoken := line.Channel == record.UserMessage || line.Channel == record.Reply
	return (line.Digest == store.Digest(line.Text) || line.State == record.Collected) &&
		line.UID != "" && len(line.UID)+len(line.Note)+len(line.Summary) <= maxRemarkBytes &&
		(line.Turn == 0 || line.Turn > 0 && spoken)
}
