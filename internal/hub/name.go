package hub

import (
	"fmt"
	"regexp"
	"strings"
)

var repoName = regexp.MustCompile(`^(\b[\w.-]{1,96}\b/)?\b[\w.-]{1,96}\b$`)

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
