// Package build says which source a program was built from.
package build

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
)

// Commit returns the commit, with "+dirty" if files differed from it. A program installed from a
// module has its version instead, and one from go run has "unknown" unless -buildvcs=true was given.
func Commit() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	switch revision := settings["vcs.revision"]; {
	case len(revision) >= 12 && settings["vcs.modified"] == "true":
		return revision[:12] + "+dirty"
	case len(revision) >= 12:
		return revision[:12]
	case info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	return "unknown"
}

// Uncommitted returns a digest of the running program if Commit does not say what its source was, and
// otherwise "".
func Uncommitted() (string, error) {
	if commit := Commit(); commit != "unknown" && !strings.HasSuffix(commit, "+dirty") {
		return "", nil
	}
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(path)
	return fmt.Sprintf("%.8x", sha256.Sum256(program)), err
}
