package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/textfile"
)

// documentFlags are what a command adds to its workspace.
type documentFlags struct {
	paths     []string
	system    string
	encodeAll bool
	files     []textfile.File
}

func (d *documentFlags) add(f *pflag.FlagSet) {
	f.StringArrayVarP(&d.paths, "file", "f", nil, "a text file, a folder, or - for standard input; may be repeated")
	f.StringVar(&d.system, "system", "", "the system prompt")
	f.Var(choice(&d.encodeAll, "lazy", map[string]bool{"lazy": false, "all": true}), "encode", "lazy (a span at its first recall) or all (ahead of time)")
}

// read reads the files. It comes before a model is fetched, so that a wrong name costs no time.
func (d *documentFlags) read(ctx context.Context, c *console) error {
	for i, path := range d.paths {
		if slices.Contains(d.paths[:i], path) {
			continue
		}
		files, err := interruptible(ctx, func() ([]textfile.File, error) {
			files, skipped, err := textfile.Read(path, c.in)
			for _, s := range skipped {
				c.warnf("skipped %s: %s", s.Name, s.Reason)
			}
			return files, err
		})
		if err != nil {
			return err
		}
		d.files = append(d.files, files...)
	}
	return nil
}

// fill adds the system prompt and the files.
func (d *documentFlags) fill(ctx context.Context, c *console, w *engine.Workspace) error {
	if d.system != "" {
		if _, err := w.Add(ctx, record.Provenance{Channel: record.SystemPrompt}, d.system); err != nil {
			return err
		}
	}
	for _, file := range d.files {
		if _, err := w.Add(ctx, record.Provenance{Channel: record.Attachment, Name: file.Name}, file.Text); err != nil {
			return err
		}
	}
	if !d.encodeAll {
		return nil
	}
	left, err := w.Encode(ctx)
	c.endProgress()
	switch {
	case errors.Is(err, engine.ErrNotReusable):
		c.warnf("--encode all did nothing: %v", err)
	case err != nil:
		return err
	case left > 0:
		c.warnf("L3 is full, so %d spans will be encoded when they are recalled; raise --l3", left)
	}
	return nil
}
