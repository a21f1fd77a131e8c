// Package hub downloads files from the Hugging Face Hub into the cache that
// huggingface_hub uses, so that each finds what the other fetched. It knows
// nothing of models.
//
// It reads that library's variables and saved token, as docs/downloads.md lists them.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

// maxReadBytes bounds a file that a Select reads into memory.
const maxReadBytes = 64 << 20

// Progress is the state of one file's download, in bytes. Done starts above zero
// when a download resumes. A file that is in the cache reports nothing.
type Progress struct {
	File        string
	Done, Total int64
}

// Select chooses among a repository's files, which are sorted and named with
// slashes. It may read small ones, such as an index, to decide.
//
// It can be called twice: on what the cache knows, then on the Hub's listing. The
// cache may know of only some files, so Select must fail if one it needs is absent,
// and must read one that it needs only if it exists. That read fails with
// fs.ErrNotExist if there is no such file, and with another error if only the Hub can tell.
// Should Select go on after that, its choice stands when the Hub cannot be asked.
type Select func(files []string, read func(name string) ([]byte, error)) ([]string, error)

// Fetch returns a folder that holds the chosen files of a repository, named as OWNER/NAME for its
// main branch or as OWNER/NAME@REVISION for a branch, tag or commit. It uses the network only if the
// cache may lack one. Progress may be nil, and is called on the caller's goroutine.
func Fetch(ctx context.Context, name string, choose Select, progress func(Progress)) (dir string, err error) {
	return get(ctx, name, choose, progress, false)
}

// Update is like Fetch, but always asks the Hub for the revision's newest commit. It also
// verifies the chosen files that are cached, and replaces any that is damaged.
func Update(ctx context.Context, name string, choose Select, progress func(Progress)) (dir string, err error) {
	return get(ctx, name, choose, progress, true)
}

var errNotCached = errors.New("not in the cache")

func get(ctx context.Context, name string, choose Select, progress func(Progress), update bool) (dir string, err error) {
	repo, revision, err := parseName(name)
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		} else if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	root, err := cacheRoot()
	if err != nil {
		return "", err
	}
	c := newCache(root, repo, revision)

	var usable string
	if !update {
		if usable, err = fromCache(c, choose); !errors.Is(err, errNotCached) {
			return usable, err
		}
	}
	switch variable := offline(); {
	case variable == "":
	case update:
		return "", fmt.Errorf("%s forbids asking the Hub; unset it to download", variable)
	case usable != "":
		return usable, nil
	default:
		return "", fmt.Errorf("%w at %s, and %s is set; unset it to download", err, root, variable)
	}

	hub, err := newClient(repo, revision)
	if err != nil {
		return "", err
	}
	commit, files, err := hub.list(ctx)
	if err != nil {
		if usable != "" && ctx.Err() == nil {
			return usable, nil
		}
		return "", err
	}
	if progress == nil {
		progress = func(Progress) {}
	}
	d := downloader{hub: hub, cache: c, progress: progress, verify: update}
	return d.complete(ctx, c.snapshot(commit, files), choose)
}

// fromCache returns errNotCached if the Hub might do better. If Select could do without what is
// missing, it returns the folder too.
func fromCache(c cache, choose Select) (string, error) {
	s := c.current()
	if len(s.files) == 0 {
		return "", errNotCached
	}
	var missed error
	miss := func(name string) error {
		missed = fmt.Errorf("%s is %w", name, errNotCached)
		return missed
	}
	err := s.gather(choose, func(name string) error {
		_, listed := s.files[name]
		switch {
		case listed && s.holds(name):
			return nil
		case listed || s.partial && !c.knownAbsent(s.commit, name):
			return miss(name)
		}
		return errNoFile(name)
	})
	switch {
	case err == nil:
		return s.dir, missed
	case errors.Is(err, errNotCached):
		return "", err
	case s.partial:
		return "", fmt.Errorf("some files are %w", errNotCached)
	}
	return "", err
}

// complete downloads what a snapshot lacks of the chosen files.
func (d downloader) complete(ctx context.Context, s snapshot, choose Select) (string, error) {
	var failure error // one that Select passes over is a failure still
	err := s.gather(choose, func(name string) error {
		if _, listed := s.files[name]; !listed {
			return errNoFile(name)
		}
		if failure == nil {
			failure = d.provide(ctx, s, name)
		}
		return failure
	})
	if err = cmp.Or(failure, err); err != nil {
		return "", err
	}
	// Only now does the revision move, so an update that fails leaves the old commit in use. A cache
	// that is read-only and already right lacks at most the list of files.
	if err := d.cache.publish(s); err != nil && d.cache.commit() != s.commit {
		return "", cacheError(err)
	}
	return s.dir, nil
}

func errNoFile(name string) error { return fmt.Errorf("it has no file %q: %w", name, os.ErrNotExist) }

// gather runs choose, and calls provide for each file that it reads or chooses.
func (s snapshot) gather(choose Select, provide func(name string) error) error {
	need := func(name string) error {
		if !staysInside(name) {
			return fmt.Errorf("the file name %q could lead out of the cache; choose another model", name)
		}
		return provide(name)
	}
	names, err := choose(slices.Sorted(maps.Keys(s.files)), func(name string) ([]byte, error) {
		if size := s.files[name].Size; size > maxReadBytes {
			return nil, fmt.Errorf("%q has %d bytes, over the limit of %d MiB for settings; choose another model", name, size, maxReadBytes>>20)
		}
		if err := need(name); err != nil {
			return nil, err
		}
		return os.ReadFile(s.path(name))
	})
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return errors.New("it has none of the files needed; choose another model")
	}
	for _, name := range names {
		if err := need(name); err != nil {
			return err
		}
	}
	return nil
}
