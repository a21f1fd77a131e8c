package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"gopkg.in/ini.v1"
)

// token is what signs the user in, and where it came from, in words for a message.
type token struct{ secret, source string }

// findToken looks where huggingface_hub does, in its order. Having none is no error.
func findToken() (token, error) {
	if isTrue("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		return token{}, nil
	}
	t, err := lookUpToken()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token{}, fmt.Errorf("cannot read %s; run hf auth login again, or set HF_TOKEN", t.source)
	}
	if t.secret = strings.TrimSpace(t.secret); strings.ContainsFunc(t.secret, unicode.IsControl) {
		return token{}, fmt.Errorf("%s holds a line break or control character; copy the token again", t.source)
	}
	return t, nil
}

// lookUpToken's error must not be shown: it can quote a line of secrets.
func lookUpToken() (token, error) {
	profile := os.Getenv("HF_PROFILE")
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if secret := os.Getenv(name); profile == "" && strings.TrimSpace(secret) != "" {
			return token{secret, name}, nil
		}
	}
	path, err := expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token")))
	if err != nil {
		return token{}, fs.ErrNotExist // a user with no home has saved none
	}
	if profile == "" {
		data, err := os.ReadFile(path)
		return token{string(data), "the token in " + path}, err
	}
	path = filepath.Join(filepath.Dir(path), "stored_tokens")
	t := token{source: "the token of HF_PROFILE in " + path}
	stored, err := ini.Load(path)
	if err == nil {
		t.secret = stored.Section("oauth-" + profile).Key("hf_token").String()
	}
	return t, err
}
