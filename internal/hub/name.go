package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var repoName = regexp.MustCompile(`^(\b[\w.-]{1,96}\b/)?\b[\w.-]{1,96}\b$`)

// IsPath reports whether what a user gave for a model is a path: it exists, or no name on the Hub,
// with whatever follows a colon or an @, looks like it.
func IsPath(model string) bool {
	repo := model
	if end := strings.IndexAny(model, ":@"); end >= 0 {
		repo = model[:end]
	}
	// Windows finds a colon in a path invalid, where other systems find no such file.
	if _, err := os.Stat(model); err == nil || !errors.Is(err, fs.ErrNotExist) && !strings.Contains(model, ":") {
		return true
	}
	return filepath.IsAbs(model) || strings.HasPrefix(repo, ".") || strings.HasSuffix(repo, ".gguf") || strings.Count(repo, "/") > 1
}

// parseName splits OWNER/NAME[@REVISION]. A revision may hold slashes, as refs/pr/1 does.
func parseName(name string) (repo, revision string, err error) {
	repo, revision, pinned := strings.Cut(name, "@")
	switch {
	// "--" stands for "/" in the cache's folder names.
	case !repoName.MatchString(repo) || strings.Contains(repo, "--") || strings.Contains(repo, "..") || strings.HasSuffix(repo, ".git"):
		return "", "", fmt.Errorf("%q is not a Hugging Face name; write it as OWNER/NAME", repo)
	case !pinned:
		return repo, "main", nil
	case !staysInside(revision):
		return "", "", fmt.Errorf("%q is not a revision; put a branch, a tag or a commit after the @", revision)
	}
	return repo, revision, nil
}
