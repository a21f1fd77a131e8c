// Package hub downloads files from the Hugging Face Hub into the cache that
// huggingface_hub uses, so that each finds what the other fetched. It knows
// nothing of models.
//
// It honours HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE and
// HF_HUB_DOWNLOAD_TIMEOUT.
package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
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
// cache may know of only some files, so Select must fail if one it needs is absent.
type Select func(files []string, read func(name string) ([]byte, error)) ([]string, error)

// Fetch returns a folder that holds the chosen files of a repository's main
// branch. It uses the network only if the cache lacks one. Progress may be nil,
// and is called on the caller's goroutine.
func Fetch(ctx context.Context, repo string, choose Select, progress func(Progress)) (dir string, err error) {
	return get(ctx, repo, choose, progress, false)
}

// Update is like Fetch, but always asks the Hub for the newest commit. It also
// verifies the chosen files that are cached, and replaces any that is damaged.
func Update(ctx context.Context, repo string, choose Select, progress func(Progress)) (dir string, err error) {
	return get(ctx, repo, choose, progress, true)
}

var (
	repoName = regexp.MustCompile(`^(\b[\w.-]{1,96}\b/)?\b[\w.-]{1,96}\b$`)

	errNotCached = errors.New("not in the cache")
)

func get(ctx context.Context, repo string, choose Select, progress func(Progress), update bool) (dir string, err error) {
	// "--" stands for "/" in the cache's folder names.
	if !repoName.MatchString(repo) || strings.Contains(repo, "--") || strings.Contains(repo, "..") {
		return "", fmt.Errorf("%q is not a Hugging Face name; write it as OWNER/NAME", repo)
	}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		} else if err != nil {
			err = fmt.Errorf("%s: %w", repo, err)
		}
	}()
	root, err := cacheRoot()
	if err != nil {
		return "", err
	}
	c := newCache(root, repo)

	if update && offline() {
		return "", errors.New("HF_HUB_OFFLINE forbids asking the Hub; unset it to download")
	}
	if !update {
		dir, err := fromCache(c, choose)
		if !errors.Is(err, errNotCached) {
			return dir, err
		}
		if offline() {
			return "", fmt.Errorf("%w at %s, and HF_HUB_OFFLINE is set; unset it to download", err, root)
		}
	}

	hub, err := newClient(repo)
	if err != nil {
		return "", err
	}
	if progress == nil {
		progress = func(Progress) {}
	}
	return fromHub(ctx, downloader{hub: hub, cache: c, progress: progress, verify: update}, choose)
}

// fromCache returns errNotCached if the Hub might do better.
func fromCache(c cache, choose Select) (string, error) {
	s, whole := c.current()
	if len(s.files) == 0 {
		return "", errNotCached
	}
	var missed error
	err := s.gather(choose, func(name string) error {
		if !s.holds(name) {
			missed = fmt.Errorf("%s is %w", name, errNotCached)
			return missed
		}
		return nil
	})
	switch {
	case missed != nil:
		return "", missed
	case err != nil && !whole:
		return "", fmt.Errorf("some files are %w", errNotCached)
	case err != nil:
		return "", err
	}
	return s.dir, nil
}

func fromHub(ctx context.Context, d downloader, choose Select) (string, error) {
	commit, files, err := d.hub.list(ctx)
	if err != nil {
		return "", err
	}
	s := d.cache.snapshot(commit, files)
	if err := s.gather(choose, func(name string) error { return d.provide(ctx, s, name) }); err != nil {
		return "", err
	}
	// Only now does main move, so an update that fails leaves the old commit in use.
	if err := d.cache.publish(s); err != nil {
		return "", cacheError(err)
	}
	return s.dir, nil
}

// gather runs choose, and calls provide for each file that it reads or chooses.
func (s snapshot) gather(choose Select, provide func(name string) error) error {
	need := func(name string) error {
		if !staysInside(name) {
			return fmt.Errorf("the file name %q could lead out of the cache; choose another model", name)
		}
		if _, ok := s.files[name]; !ok {
			return fmt.Errorf("it has no file %q: %w", name, os.ErrNotExist)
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
