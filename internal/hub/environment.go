package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cacheRoot follows huggingface_hub, which uses ~/.cache on every system.
func cacheRoot() (string, error) {
	base := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join("~", ".cache"))
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(base, "huggingface"))
	root := filepath.Clean(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	if first, rest, _ := strings.Cut(root, string(filepath.Separator)); first == "~" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no folder for the cache (%w); set HF_HOME", err)
		}
		root = filepath.Join(user, rest)
	}
	return root, nil
}

func offline() bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE")))
}

func endpoint() (*url.URL, error) {
	u, err := url.Parse(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is not shown, as it can hold a password.
		return nil, errors.New("HF_ENDPOINT is not an address; write it as https://HOST")
	}
	return u, nil
}

// patience is how long a server may stay silent. A slow download may take any time.
func patience() time.Duration {
	seconds, err := strconv.ParseFloat(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 64)
	if err == nil && seconds > 0 {
		return time.Duration(min(seconds, (24*time.Hour).Seconds()) * float64(time.Second))
	}
	return 30 * time.Second
}
