package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// home is HF_HOME, yet to be expanded. huggingface_hub uses ~/.cache on every system.
func home() string {
	base := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join("~", ".cache"))
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(base, "huggingface"))
}

func cacheRoot() (string, error) {
	root, err := expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub")))
	if err != nil {
		return "", fmt.Errorf("no folder for the cache (%w); set HF_HOME", err)
	}
	return root, nil
}

var variable = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// expand does to a path what Python's expanduser and expandvars do. Unlike a shell, they leave a
// user or a variable that does not exist as it is written.
func expand(path string) (string, error) {
	first, rest, _ := strings.Cut(filepath.ToSlash(path), "/")
	if first == "~" {
		own, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(own, rest)
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if other, err := user.Lookup(name); err == nil {
			path = filepath.Join(other.HomeDir, rest)
		}
	}
	return filepath.Clean(variable.ReplaceAllStringFunc(path, func(written string) string {
		if value, set := os.LookupEnv(strings.Trim(written, "${}")); set {
			return value
		}
		return written
	})), nil
}

func isTrue(name string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(name)))
}

// offline returns the variable that forbids the network, or "". The first that has a value decides.
func offline() string {
	name := "HF_HUB_OFFLINE"
	if os.Getenv(name) == "" {
		name = "TRANSFORMERS_OFFLINE"
	}
	if !isTrue(name) {
		return ""
	}
	return name
}

func endpoint() (*url.URL, error) {
	u, err := url.Parse(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is not shown, as it can hold a password.
		return nil, errors.New("HF_ENDPOINT is not an address; write it as https://HOST")
	}
	return u, nil
}

// timeout reads a variable that counts seconds.
func timeout(name string, unset time.Duration) time.Duration {
	seconds, err := strconv.ParseFloat(os.Getenv(name), 64)
	if err == nil && seconds > 0 {
		return time.Duration(min(seconds, (24*time.Hour).Seconds()) * float64(time.Second))
	}
	return unset
}
