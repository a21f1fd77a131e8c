package blob

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// A sealed blob is the magic, a version byte and a salt, and then an AES-256-GCM
// nonce, ciphertext and tag that also authenticate those three. The version fixes
// the cost of the key, so a crafted file cannot ask for more memory or time.
const (
	sealMagic   = "divkv-sealed\x00"
	sealVersion = 1
	saltSize    = 16
	sealHeader  = len(sealMagic) + 1 + saltSize
)

// Seal encrypts and authenticates data under a passphrase.
func Seal(passphrase string, data []byte) []byte {
	header := make([]byte, sealHeader)
	copy(header, sealMagic)
	header[len(sealMagic)] = sealVersion
	rand.Read(header[sealHeader-saltSize:])
	return sealCipher(passphrase, header).Seal(bytes.Clone(header), nil, data, header)
}

// IsSealed reports whether data starts as the result of Seal does, in any version.
func IsSealed(data []byte) bool { return bytes.HasPrefix(data, []byte(sealMagic)) }

// Unseal returns what was given to Seal.
func Unseal(passphrase string, sealed []byte) ([]byte, error) {
	switch {
	case !IsSealed(sealed):
		return nil, errors.New("the data is not encrypted")
	case len(sealed) < sealHeader:
		return nil, errors.New("the encrypted data is cut short")
	case sealed[len(sealMagic)] != sealVersion:
		return nil, fmt.Errorf("the data is encrypted in format %d and this divkv reads format %d; upgrade divkv",
			sealed[len(sealMagic)], sealVersion)
	}
	header := sealed[:sealHeader]
	data, err := sealCipher(passphrase, header).Open(nil, nil, sealed[sealHeader:], header)
	if err != nil {
		return nil, errors.New("the passphrase is wrong, or the encrypted data is damaged")
	}
	return data, nil
}

func sealCipher(passphrase string, header []byte) cipher.AEAD {
	return Cipher(Stretch(passphrase, header[sealHeader-saltSize:]))
}

// Stretch derives a key from a passphrase, with Argon2id. Stored data depends on its costs.
func Stretch(passphrase string, salt []byte) [32]byte {
	const passes, kibibytes, lanes = 3, 64 << 10, 4
	// Keyboards differ in how they compose an accented letter.
	typed := norm.NFC.Bytes([]byte(passphrase))
	return [32]byte(argon2.IDKey(typed, salt, passes, kibibytes, lanes, 32))
}

// Cipher returns AES-256-GCM that puts a random nonce before each ciphertext.
func Cipher(key [32]byte) cipher.AEAD {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // only a key of another length is refused
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only a block cipher other than AES is refused
	}
	return aead
}
