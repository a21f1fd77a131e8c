package triage

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const markerWord = "divkv-command-1"

// Mark returns a line that carries a command over a stream with no channels of its own:
//
//	divkv-command-1 NONCE MAC TEXT
//
// MAC is the hexadecimal HMAC-SHA256 of the workspace's id, NONCE and TEXT, joined by newlines.
func Mark(key []byte, workspace, text string) string {
	return marked(key, workspace, rand.Text(), text)
}

func marked(key []byte, workspace, nonce, text string) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s\n%s\n%s", workspace, nonce, text)
	return strings.Join([]string{markerWord, nonce, hex.EncodeToString(mac.Sum(nil)), text}, " ")
}

// Unmark returns the command in a line, if its marker is genuine. The caller refuses a spent nonce.
func Unmark(key []byte, workspace, line string) (text, nonce string, genuine bool) {
	fields := strings.SplitN(line, " ", 4)
	if len(fields) != 4 || strings.Contains(fields[1], "\n") ||
		!hmac.Equal([]byte(line), []byte(marked(key, workspace, fields[1], fields[3]))) {
		return "", "", false
	}
	return fields[3], fields[1], true
}
