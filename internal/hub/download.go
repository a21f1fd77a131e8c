package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// downloader moves files from the Hub to the cache.
type downloader struct {
	hub      *client
	cache    cache
	progress func(Progress)
	verify   bool // distrust what is in the snapshot already
}

// provide puts a file into its snapshot, unless it is there.
func (d downloader) provide(ctx context.Context, s snapshot, name string) error {
	e := s.files[name]
	if strings.HasPrefix(e.checksum(), "*") {
		return d.hub.gated() // the Hub masks the checksums of files that it will not serve
	}
	if !e.verifiable() || e.Size < 0 {
		return fmt.Errorf("%s: %s gives no valid size and checksum; check HF_ENDPOINT", name, d.hub.endpoint.Host)
	}
	if s.holds(name) {
		if !d.verify {
			return nil
		}
		if ok, err := e.matches(ctx, s.path(name)); ok || err != nil {
			return err
		}
	}

	blob := d.cache.blobPath(e)
	partial := blob + ".incomplete"
	held, err := lock(ctx, d.cache.lockPath(e), func() {
		if info, err := os.Stat(partial); err == nil {
			d.progress(Progress{name, min(info.Size(), e.Size), e.Size}) // the other process's
		}
	})
	if err != nil {
		return cacheError(err)
	}
	defer held.Close()

	// The blob may serve another commit, or have come while we waited.
	ok, err := e.matches(ctx, blob)
	if err != nil {
		return err
	}
	if !ok {
		if ok, err := e.matches(ctx, s.path(name)); ok || err != nil {
			return err // it came, and was moved for want of links
		}
		address := d.hub.endpoint.JoinPath(d.hub.repo, "resolve", s.commit, escapePath(name))
		if err := d.download(ctx, address, name, e, partial); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := os.Rename(partial, blob); err != nil {
			return cacheError(err)
		}
	}
	if err := d.cache.link(blob, s.path(name)); err != nil {
		return cacheError(err)
	}
	return nil
}

func escapePath(name string) string { return strings.ReplaceAll(url.PathEscape(name), "%2F", "/") }

// download completes and verifies the file at partial. A wrong one is removed.
func (d downloader) download(ctx context.Context, address *url.URL, name string, e entry, partial string) error {
	for {
		t := transfer{downloader: d, address: address, state: Progress{File: name, Total: e.Size}}
		resumed, err := t.run(ctx, partial)
		if err != nil {
			return err
		}
		if ok, err := e.matches(ctx, partial); ok || err != nil {
			return err
		}
		if err := os.Remove(partial); err != nil {
			return cacheError(err)
		}
		// The fault may lie in what an earlier run left, which is now gone.
		if !resumed {
			return errors.New("what arrived does not match its checksum, and was discarded; try again, or check HF_ENDPOINT")
		}
	}
}

// transfer brings one file to its full size.
type transfer struct {
	downloader
	address *url.URL
	file    *os.File
	state   Progress
}

func (t *transfer) run(ctx context.Context, path string) (resumed bool, err error) {
	if t.file, err = create(path); err != nil {
		return false, cacheError(err)
	}
	defer func() {
		if closeErr := t.file.Close(); err == nil && closeErr != nil {
			err = cacheError(closeErr)
		}
	}()
	info, err := t.file.Stat()
	if err != nil {
		return false, cacheError(err)
	}
	t.state.Done = min(info.Size(), t.state.Total)
	t.progress(t.state)

	furthest := t.state.Done
	err = retry(ctx, func() (advanced bool, err error) {
		if t.state.Done < t.state.Total {
			err = t.hub.get(ctx, t.address, t.state.Done, t.receive)
		}
		advanced, furthest = t.state.Done > furthest, max(furthest, t.state.Done)
		return advanced, err
	})
	if err != nil {
		return false, err
	}
	// Without this, a power cut could leave a blob of the right size and wrong bytes.
	if err := t.file.Sync(); err != nil {
		return false, cacheError(err)
	}
	return info.Size() > 0, nil
}

func (t *transfer) receive(resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		t.state.Done = 0 // a server may ignore the range
	}
	_, err := io.CopyBuffer(t, io.LimitReader(resp.Body, t.state.Total-t.state.Done), make([]byte, 1<<20))
	if err == nil && t.state.Done < t.state.Total {
		return t.hub.broke(io.ErrUnexpectedEOF)
	}
	return err
}

// Write puts bytes at their own offset, so that two writers do no harm on a file
// system without locks.
func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.file.WriteAt(p, t.state.Done)
	if err != nil {
		return n, cacheError(err)
	}
	t.state.Done += int64(n)
	t.progress(t.state)
	return n, nil
}

// create opens a file for writing, and keeps what it holds.
func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
}
