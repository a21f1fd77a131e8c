package hub

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVariablesInPathsAreExpandedAsPythonDoes(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("SCRATCH", "scratch")
	for value, want := range map[string]string{
		"$SCRATCH/hf": "scratch/hf/hub", "${SCRATCH}2": "scratch2/hub", "$NO_SUCH/${NO_SUCH}": "$NO_SUCH/${NO_SUCH}/hub",
		"~no-such-user/hf": "~no-such-user/hf/hub",
	} {
		t.Setenv("HF_HOME", value)
		root, err := cacheRoot()
		require.NoError(t, err)
		assert.Equal(t, filepath.Clean(want), root)
	}
}

func TestTransformersOfflineHoldsUnlessTheHubsOwnIsSet(t *testing.T) {
	h := newFakeHub(t)
	t.Setenv("TRANSFORMERS_OFFLINE", "1")
	_, err := Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "TRANSFORMERS_OFFLINE is set")
	assert.Empty(t, h.seen("", ""))

	t.Setenv("HF_HUB_OFFLINE", "0")
	_, err = Fetch(t.Context(), repo, want(config), nil)
	require.NoError(t, err)
}

func TestTheTokenIsFoundWhereHuggingfaceHubFindsIt(t *testing.T) {
	h := newFakeHub(t)
	elsewhere := t.TempDir()
	write(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "saved\r\n")
	write(t, filepath.Join(elsewhere, "token"), "moved")
	write(t, filepath.Join(elsewhere, "stored_tokens"), "[mine]\nhf_token = other\n\n[oauth-work]\nhf_token = profile\n")
	// Each setting overrides those above it.
	for _, c := range []struct{ name, value, want string }{
		{"HF_TOKEN", "", "Bearer saved"},
		{"HF_TOKEN_PATH", filepath.Join(elsewhere, "token"), "Bearer moved"},
		{"HUGGING_FACE_HUB_TOKEN", "old", "Bearer old"},
		{"HF_TOKEN", "new", "Bearer new"},
		{"HF_PROFILE", "work", "Bearer profile"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", ""},
	} {
		t.Setenv(c.name, c.value)
		_, err := Update(t.Context(), repo, want(config), nil)
		require.NoError(t, err)
		sent := h.seen("main", "Authorization")
		assert.Equal(t, c.want, sent[len(sent)-1], c.name)
	}
}

func TestLinksCanBeTurnedOff(t *testing.T) {
	h := newFakeHub(t)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	dir, err := Fetch(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)
	info, err := os.Lstat(filepath.Join(dir, weights))
	require.NoError(t, err)
	assert.True(t, info.Mode().IsRegular())
}
