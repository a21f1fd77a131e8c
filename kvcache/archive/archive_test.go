package archive_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/kvcache/archive"
)

// overhead is what a plain entry adds to its data.
const overhead = 64

var (
	background = context.Background()

	secret  = []byte("0123456789abcdef0123456789abcdef")
	secrets = map[string][]byte{"plain": nil, "encrypted": secret}
)

func key(n int) [32]byte { return sha256.Sum256(fmt.Append(nil, n)) }

func data(n, size int) []byte {
	b := make([]byte, size)
	_, _ = mathrand.NewChaCha8(key(n)).Read(b)
	return b
}

func open(t testing.TB, location string, o archive.Options) *archive.Archive {
	a, err := archive.Open(location, o)
	require.NoError(t, err)
	return a
}

func has(t require.TestingT, a *archive.Archive, n, size int) bool {
	got, err := a.Get(background, key(n), size)
	require.NoError(t, err)
	require.True(t, got == nil || bytes.Equal(got, data(n, size)), "entry %d has other data", n)
	return got != nil
}

// inS3 returns a fresh location on the server that scripts/seaweedfs.sh starts.
func inS3(t testing.TB) string {
	if os.Getenv("DIVKV_TEST_S3") == "" || os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Skip("run under scripts/seaweedfs.sh")
	}
	return os.Getenv("DIVKV_TEST_S3") + "/some prefix/" + rand.Text()
}

// everywhere runs a test on a fresh folder and on a fresh S3 prefix, with raw access to each.
func everywhere(t *testing.T, test func(t *testing.T, location string, raw blob.Store)) {
	for name, fresh := range map[string]func(testing.TB) string{
		"folder": func(t testing.TB) string { return t.TempDir() + "/new/kv" },
		"s3":     inS3,
	} {
		t.Run(name, func(t *testing.T) {
			location := fresh(t)
			raw, err := blob.Open(location, time.Minute)
			require.NoError(t, err)
			test(t, location, raw)
		})
	}
}

func stored(t require.TestingT, raw blob.Store) (names []string, size int64) {
	blobs, err := raw.List(background)
	require.NoError(t, err)
	for _, b := range blobs {
		names, size = append(names, b.Name), size+b.Size
	}
	return names, size
}

func TestEntriesOutlastTheArchiveUntilDeleted(t *testing.T) {
	everywhere(t, func(t *testing.T, location string, raw blob.Store) {
		for _, secret := range secrets {
			o := archive.Options{Secret: secret}
			first := open(t, location, o)
			require.NoError(t, first.Delete(t.Context(), key(0)), "nothing is there yet")
			sizes := []int{0, 1, 4097, 5 << 20}
			for n, size := range sizes {
				require.False(t, has(t, first, n, size))
				require.NoError(t, first.Put(t.Context(), key(n), data(n, size)))
			}
			second := open(t, first.Location(), o)
			for n, size := range sizes {
				require.True(t, has(t, second, n, size))
			}
			require.NoError(t, second.Delete(t.Context(), key(0), key(1), key(1), key(99)))
			require.NoError(t, archive.Purge(t.Context(), first.Location(), first.Name(key(2))))
			names, _ := stored(t, raw)
			require.Equal(t, []string{first.Name(key(3))}, names)
			require.NoError(t, first.Delete(t.Context(), key(3)))
		}
	})
}

func TestDamagedEntriesAreReportedAndRemoved(t *testing.T) {
	const size = 100
	everywhere(t, func(t *testing.T, location string, raw blob.Store) {
		for _, secret := range secrets {
			a := open(t, location, archive.Options{Secret: secret})
			entry := func(n int) []byte {
				require.NoError(t, a.Put(t.Context(), key(n), data(n, size)))
				b, err := blob.Read(t.Context(), location+"/"+a.Name(key(n)), 1<<20)
				require.NoError(t, err)
				return b
			}
			sound, other := entry(1), entry(2)
			damaged := map[string][]byte{
				"empty": {}, "cut in the header": sound[:20], "cut by a byte": sound[:len(sound)-1],
				"longer": append(bytes.Clone(sound), 0), "zeroed": make([]byte, len(sound)),
				"misnamed": other, "another's body": append(bytes.Clone(sound[:64]), other[64:]...),
			}
			for i := 0; i < len(sound); i += 3 {
				flipped := bytes.Clone(sound)
				flipped[i] ^= 1 << (i % 8)
				damaged[fmt.Sprint("byte ", i)] = flipped
			}
			for name, entry := range damaged {
				require.NoError(t, raw.Put(t.Context(), a.Name(key(1)), entry))
				got, err := a.Get(t.Context(), key(1), size)
				require.ErrorIs(t, err, archive.ErrDamaged, name)
				require.Nil(t, got, name)
				require.False(t, has(t, a, 1, size), name)
			}
			_, err := a.Get(t.Context(), key(2), size+1)
			require.ErrorIs(t, err, archive.ErrDamaged)
			require.False(t, has(t, a, 2, size))
		}
	})
}

func TestSecretHidesKeysAndData(t *testing.T) {
	dir, k := t.TempDir(), key(1)
	a := open(t, dir, archive.Options{Secret: secret})
	require.NoError(t, a.Put(t.Context(), k, data(1, 16)))
	entry, err := os.ReadFile(dir + "/" + a.Name(k))
	require.NoError(t, err)
	assert.NotContains(t, a.Name(k), fmt.Sprintf("%x", k))
	assert.False(t, bytes.Contains(entry, k[:]) || bytes.Contains(entry, data(1, 16)))
	assert.False(t, has(t, open(t, dir, archive.Options{}), 1, 16))
	assert.False(t, has(t, open(t, dir, archive.Options{Secret: make([]byte, 32)}), 1, 16))
	assert.True(t, has(t, a, 1, 16))
}

func TestBudgetEvictsTheOldestAndOnlyEntries(t *testing.T) {
	const size = 1000
	everywhere(t, func(t *testing.T, location string, raw blob.Store) {
		require.NoError(t, raw.Put(t.Context(), "workspace.db", data(0, 9*size)))
		a := open(t, location, archive.Options{Bytes: 3 * (size + overhead)})
		for n := range 10 {
			require.NoError(t, a.Put(t.Context(), key(n), data(n, size)))
		}
		require.NoError(t, a.Put(t.Context(), key(9), data(9, size)), "a second copy takes no room")
		require.ErrorContains(t, a.Put(t.Context(), key(10), data(10, 4*size)), "larger than the budget")
		names, _ := stored(t, raw)
		assert.ElementsMatch(t, []string{"workspace.db", a.Name(key(7)), a.Name(key(8)), a.Name(key(9))}, names)
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	for location, want := range map[string]string{
		"": "empty", "gs://bucket": "gs://", "s3://": "bucket", "s3://id:hunter2@bucket/x": "bucket",
	} {
		_, err := archive.Open(location, archive.Options{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := archive.Open(t.TempDir(), archive.Options{Secret: []byte("short")})
	assert.ErrorContains(t, err, "needs 32")
	_, err = archive.Open(t.TempDir(), archive.Options{Bytes: -1})
	assert.ErrorContains(t, err, "negative")
	for _, name := range []string{"", "workspace.db", "../" + open(t, t.TempDir(), archive.Options{}).Name(key(1))} {
		assert.ErrorContains(t, archive.Purge(t.Context(), t.TempDir(), name), "not the name of an entry")
	}
}

func BenchmarkEntry(b *testing.B) {
	const size = 10 << 20
	entry := data(0, size)
	for _, name := range []string{"plain", "encrypted"} {
		a := open(b, b.TempDir(), archive.Options{Bytes: 8 * size, Secret: secrets[name]})
		n := 0
		b.Run(name+"/put", func(b *testing.B) {
			for b.Loop() {
				n++
				require.NoError(b, a.Put(b.Context(), key(n), entry))
			}
		})
		b.Run(name+"/get", func(b *testing.B) {
			require.NoError(b, a.Put(b.Context(), key(0), entry))
			for b.Loop() {
				got, err := a.Get(b.Context(), key(0), size)
				require.True(b, err == nil && len(got) == size)
			}
		})
	}
}
