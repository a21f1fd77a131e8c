package hub

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// cache is one repository's part of the cache:
//
//	models--OWNER--NAME/refs/main               a commit, with no newline
//	models--OWNER--NAME/trees/COMMIT.json       every file of the commit, fetched or not
//	models--OWNER--NAME/snapshots/COMMIT/FILE   a relative link to a blob
//	models--OWNER--NAME/blobs/CHECKSUM
//	.locks/models--OWNER--NAME/CHECKSUM.lock
//
// Everything appears by a rename, so readers take no lock.
type cache struct{ dir, locks string }

func newCache(root, repo string) cache {
	folder := "models--" + strings.ReplaceAll(repo, "/", "--")
	return cache{dir: filepath.Join(root, folder), locks: filepath.Join(root, ".locks", folder)}
}

func (c cache) refPath() string               { return filepath.Join(c.dir, "refs", "main") }
func (c cache) treePath(commit string) string { return filepath.Join(c.dir, "trees", commit+".json") }
func (c cache) blobPath(e entry) string       { return filepath.Join(c.dir, "blobs", e.checksum()) }
func (c cache) lockPath(e entry) string       { return filepath.Join(c.locks, e.checksum()+".lock") }

const treeVersion = 1

type tree struct {
	Version int              `json:"format_version"`
	Files   map[string]entry `json:"files"`
}

// snapshot is the folder of one commit, and the files that belong in it.
type snapshot struct {
	commit, dir string
	files       map[string]entry
}

func (c cache) snapshot(commit string, files map[string]entry) snapshot {
	return snapshot{commit: commit, dir: filepath.Join(c.dir, "snapshots", commit), files: files}
}

func (s snapshot) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

// holds checks the size only: a checksum of the weights would delay every start.
func (s snapshot) holds(name string) bool {
	info, err := os.Stat(s.path(name))
	return err == nil && info.Mode().IsRegular() && info.Size() == s.files[name].Size
}

// staysInside refuses on every system what would leave a folder on any.
func staysInside(name string) bool {
	return fs.ValidPath(name) && name != "." && filepath.IsLocal(name) &&
		!strings.ContainsAny(name, `\:`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// current returns the snapshot of main, which has no files if there is none. Not
// every client writes a tree; without one, it lists the files that are present
// and whole is false.
func (c cache) current() (s snapshot, whole bool) {
	ref, err := os.ReadFile(c.refPath())
	commit := strings.TrimSpace(string(ref))
	if err != nil || !isHex(commit, sha1Digits) {
		return snapshot{}, false
	}
	var t tree
	if data, err := os.ReadFile(c.treePath(commit)); err == nil && json.Unmarshal(data, &t) == nil && t.Version == treeVersion {
		return c.snapshot(commit, t.Files), true
	}
	s = c.snapshot(commit, map[string]entry{})
	// What cannot be listed is as good as absent.
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(s.path(name)); err == nil && info.Mode().IsRegular() {
			s.files[name] = entry{Size: info.Size()}
		}
		return nil
	})
	return s, false
}

// publish makes s the snapshot of main.
func (c cache) publish(s snapshot) error {
	data, err := json.MarshalIndent(tree{treeVersion, s.files}, "", " ")
	if err != nil {
		return err
	}
	if err := c.write(c.treePath(s.commit), data); err != nil {
		return err
	}
	return c.write(c.refPath(), []byte(s.commit))
}

func (c cache) write(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == string(data) {
		return nil
	}
	return c.replace(path, func(temp string) error { return os.WriteFile(temp, data, 0o666) })
}

// link puts a blob into a snapshot. Where links are not allowed, as on Windows by
// default, it moves the blob there, as huggingface_hub does.
func (c cache) link(blob, path string) error {
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	return c.replace(path, func(temp string) error {
		if os.Symlink(target, temp) == nil {
			return nil
		}
		return os.Rename(blob, temp)
	})
}

// replace has create make a file, and then gives it the name path. The file is
// made outside refs and snapshots, where a leftover would be taken for content.
func (c cache) replace(path string, create func(temp string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(c.dir, rand.Text()+".tmp")
	err := create(temp)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // it may not exist
	}
	return err
}

func cacheError(err error) error {
	wayOut := "free some space, or set HF_HOME to another folder"
	if errors.Is(err, fs.ErrPermission) {
		wayOut = "set HF_HOME to a folder of your own"
	}
	return fmt.Errorf("cannot write to the cache (%w); %s", err, wayOut)
}
