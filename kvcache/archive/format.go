package archive

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"

	"github.com/zeebo/xxh3"

	"github.com/divkv/divkv/internal/blob"
)

// An entry is named HEX(id).kvVERSION, so that releases with different layouts can
// share a location. Its numbers are little-endian:
//
//	 0  magic
//	 8  version, uint32
//	12  1 if encrypted, else 0, uint32
//	16  length of the data, uint64
//	24  id
//	56  plain: XXH3-64 of the data, then the data
//	    encrypted: AES-256-GCM nonce, ciphertext and tag, which covers bytes 0 to 55
const (
	magic        = "divkv-kv"
	version      = 1
	headerSize   = 56
	checksumSize = 8
	cipherSize   = 12 + 16
)

// entryName matches every version, so that old entries are evicted and purged too.
var entryName = regexp.MustCompile(`^[0-9a-f]{64}\.kv[0-9]+$`)

// An id is a cache key, or its keyed hash in an encrypted archive.
type id [32]byte

func (i id) name() string { return fmt.Sprintf("%x.kv%d", i[:], version) }

// A format writes and checks entries. With no secret they are plain.
type format struct{ secret []byte }

func newFormat(secret []byte) (format, error) {
	if len(secret) != 0 && len(secret) != 32 {
		return format{}, fmt.Errorf("the secret has %d bytes and needs 32", len(secret))
	}
	return format{bytes.Clone(secret)}, nil
}

func (f format) encrypted() bool { return len(f.secret) > 0 }

func (f format) derive(purpose string, from [32]byte) [32]byte {
	mac := hmac.New(sha256.New, f.secret)
	mac.Write(append([]byte(purpose), from[:]...))
	return [32]byte(mac.Sum(nil))
}

func (f format) id(key [32]byte) id {
	if f.encrypted() {
		return f.derive("divkv archive name", key)
	}
	return key
}

// cipher gives each entry its own key, so that random nonces cannot run out.
func (f format) cipher(i id) cipher.AEAD { return blob.Cipher(f.derive("divkv archive data", i)) }

// size is the length of the entry for n bytes of data.
func (f format) size(n int) int64 {
	if f.encrypted() {
		return headerSize + cipherSize + int64(n)
	}
	return headerSize + checksumSize + int64(n)
}

func (f format) header(i id, n int) []byte {
	var encrypted uint32
	if f.encrypted() {
		encrypted = 1
	}
	h := binary.LittleEndian.AppendUint32([]byte(magic), version)
	h = binary.LittleEndian.AppendUint32(h, encrypted)
	h = binary.LittleEndian.AppendUint64(h, uint64(n))
	return append(h, i[:]...)
}

// encode returns an entry in two parts, so that plain data is not copied.
func (f format) encode(i id, data []byte) (header, body []byte) {
	header = f.header(i, len(data))
	if f.encrypted() {
		return header, f.cipher(i).Seal(nil, nil, data, header)
	}
	return binary.LittleEndian.AppendUint64(header, xxh3.Hash(data)), data
}

// read returns the n bytes of data in an entry of the given length. A failure of
// r is not damage: the entry may be sound, and the network not.
func (f format) read(r io.Reader, length int64, i id, n int) ([]byte, error) {
	if length != f.size(n) {
		return nil, fmt.Errorf("%w: it has %d bytes and should have %d", ErrDamaged, length, f.size(n))
	}
	entry := make([]byte, length)
	if _, err := io.ReadFull(r, entry); err != nil {
		return nil, err
	}
	header, body := entry[:headerSize], entry[headerSize:]
	if !bytes.Equal(header, f.header(i, n)) {
		return nil, fmt.Errorf("%w: its header does not match its name", ErrDamaged)
	}
	if f.encrypted() {
		data, err := f.cipher(i).Open(body[:0], nil, body, header)
		if err != nil {
			return nil, fmt.Errorf("%w: it fails authentication", ErrDamaged)
		}
		return data, nil
	}
	data := body[checksumSize:]
	if binary.LittleEndian.Uint64(body) != xxh3.Hash(data) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return data, nil
}
