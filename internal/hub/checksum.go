package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	sha1Digits   = 2 * sha1.Size
	sha256Digits = 2 * sha256.Size
)

// entry describes a file, in the fields of huggingface_hub's trees.
type entry struct {
	Size      int64  `json:"size"`
	BlobID    string `json:"blob_id"` // git's SHA-1; for a large file, that of its LFS pointer
	LFSSHA256 string `json:"lfs_sha256,omitempty"`
	LFSSize   int64  `json:"lfs_size,omitempty"`
	XetHash   string `json:"xet_hash,omitempty"` // kept for huggingface_hub, which downloads by it
}

// checksum is that of the file's content, and names its blob.
func (e entry) checksum() string { return cmp.Or(e.LFSSHA256, e.BlobID) }

func (e entry) verifiable() bool {
	if e.LFSSHA256 != "" {
		return isHex(e.LFSSHA256, sha256Digits)
	}
	return isHex(e.BlobID, sha1Digits)
}

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.Trim(s, "0123456789abcdef") == ""
}

// matches reports whether the file at path can be read and is what e describes.
// It fails only when ctx ends, so that a sound file is not taken for a damaged one.
func (e entry) matches(ctx context.Context, path string) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, ctx.Err()
	}
	defer f.Close()
	hash := sha256.New()
	if e.LFSSHA256 == "" {
		hash = sha1.New()
		hash.Write(fmt.Appendf(nil, "blob %d\x00", e.Size))
	}
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(hash, f, 16<<20)
	}
	return hex.EncodeToString(hash.Sum(nil)) == e.checksum(), ctx.Err()
}
