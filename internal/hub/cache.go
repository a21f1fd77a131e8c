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

// cache is one repository's part of the cache, and the revision that is wanted:
//
//	models--OWNER--NAME/refs/REVISION           a commit, with no newline
//	models--OWNER--NAME/trees/COMMIT.json       every file of the commit, fetched or not
//	models--OWNER--NAME/snapshots/COMMIT/FILE   a relative link to a blob
//	models--OWNER--NAME/.no_exist/COMMIT/FILE   empty; the commit has no such file
//	models--OWNER--NAME/blobs/CHECKSUM
//	.locks/models--OWNER--NAME/CHECKSUM.lock
//
// Everything appears by a rename, so readers take no lock.
type cache struct{ dir, locks, revision string }

func newCache(root, repo, revision string) cache {
	folder := "models--" + strings.ReplaceAll(repo, "/", "--")
	return cache{dir: filepath.Join(root, folder), locks: filepath.Join(root, ".locks", folder), revision: revision}
}

func (c cache) refPath() string               { return filepath.Join(c.dir, "refs", c.revision) }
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
	// partial is true if files are only those that are present: not every client writes a tree.
	partial bool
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

// commit returns what the revision stands for, or "" if the cache does not know.
func (c cache) commit() string {
	if isHex(c.revision, sha1Digits) {
		return c.revision
	}
	ref, err := os.ReadFile(c.refPath())
	if commit := strings.TrimSpace(string(ref)); err == nil && isHex(commit, sha1Digits) {
		return commit
	}
	return ""
}

func (c cache) knownAbsent(commit, name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, ".no_exist", commit, filepath.FromSlash(name)))
	return err == nil
}

// current returns the revision's snapshot, which has no files if there is none.
func (c cache) current() snapshot {
	commit := c.commit()
	if commit == "" {
		return snapshot{}
	}
	var t tree
	if data, err := os.ReadFile(c.treePath(commit)); err == nil && json.Unmarshal(data, &t) == nil && t.Version == treeVersion {
		return c.snapshot(commit, t.Files)
	}
	s := c.snapshot(commit, map[string]entry{})
	s.partial = true
	// What cannot be listed is as good as absent.
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(s.path(name)); err == nil && info.Mode().IsRegular() {
			s.files[name] = entry{Size: info.Size()}
		}
		return nil
	})
	return s
}

// publish makes s the revision's snapshot.
func (c cache) publish(s snapshot) error {
	data, err := json.MarshalIndent(tree{treeVersion, s.files}, "", " ")
	if err != nil {
		return err
	}
	if err := c.write(c.treePath(s.commit), data); err != nil {
		return err
	}
	// The first line is the standard's; programs that make backups pass over a folder that has it.
	if tag, err := os.OpenFile(filepath.Join(filepath.Dir(c.dir), "CACHEDIR.TAG"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		_, _ = tag.WriteString("Signature: 8a477f597d28d172789f06886806bc55\n") // a cache works without it
		_ = tag.Close()
	}
	if c.revision == s.commit {
		return nil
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
		if !isTrue("HF_HUB_DISABLE_SYMLINKS") && os.Symlink(target, temp) == nil {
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
