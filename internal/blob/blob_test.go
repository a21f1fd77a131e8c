package blob

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inS3 returns a fresh location on the server that scripts/seaweedfs.sh starts.
func inS3(t *testing.T) string {
	if os.Getenv("DIVKV_TEST_S3") == "" || os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Skip("run under scripts/seaweedfs.sh")
	}
	return os.Getenv("DIVKV_TEST_S3") + "/" + rand.Text()
}

func TestCreateThenRead(t *testing.T) {
	for name, fresh := range map[string]func(*testing.T) string{"file": (*testing.T).TempDir, "s3": inS3} {
		t.Run(name, func(t *testing.T) {
			location := fresh(t) + "/é 100%+.divkv"
			_, err := Read(t.Context(), location, 10)
			require.ErrorIs(t, err, fs.ErrNotExist)
			for _, data := range []string{"a first, longer export", "", "the second"} {
				require.NoError(t, Create(t.Context(), location, []byte(data)))
				for _, limit := range []int64{int64(len(data)), math.MaxInt64} {
					got, err := Read(t.Context(), location, limit)
					require.NoError(t, err)
					require.Equal(t, data, string(got))
				}
			}
			_, err = Read(t.Context(), location, 9)
			require.ErrorContains(t, err, "limit of 9 bytes")
		})
	}
}

func TestCreateIsPrivateAndKeepsLinks(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(file, nil, 0o644))
	require.NoError(t, os.Symlink(file, link))
	require.NoError(t, Create(t.Context(), link, []byte("abc")))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.EqualValues(t, 3, info.Size())
	assert.ErrorContains(t, Create(t.Context(), dir, nil), "not an ordinary file")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 2)
}

func TestFullDiskIsExplained(t *testing.T) {
	err := explainFull("/data", &fs.PathError{Op: "write", Path: "/data/x", Err: syscall.ENOSPC})
	assert.ErrorContains(t, err, "the disk under /data is full")
	assert.ErrorIs(t, err, syscall.ENOSPC)
}

func TestBadSettingsAreRefusedWithoutQuotingThem(t *testing.T) {
	configure(t, "")
	for _, endpoint := range []string{"127.0.0.1:9000", "http://me:hunter2@127.0.0.1", "http://127.0.0.1/bucket", "http://me:hunter2@%"} {
		t.Setenv("AWS_ENDPOINT_URL", endpoint)
		_, err := Open("s3://bucket", 0)
		require.ErrorContains(t, err, "AWS_ENDPOINT_URL must be")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1/\r")
	store, err := Open("S3://bucket//a/b/", 0)
	require.NoError(t, err)
	assert.Equal(t, "s3://bucket/a/b?endpoint=http://127.0.0.1", store.Location())

	for _, location := range []string{"s3://bucket", "s3://bucket/", "s3://bucket/a/"} {
		_, _, err := openSingle(location)
		assert.ErrorContains(t, err, "s3://BUCKET/KEY")
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	_, err = Open("s3://bucket", 0)
	assert.ErrorContains(t, err, "set both")
}

func TestSeal(t *testing.T) {
	data := []byte("a workspace")
	sealed := Seal("caf\u00e9", data)
	assert.True(t, IsSealed(sealed))
	assert.False(t, IsSealed(data) || bytes.Contains(sealed, data))
	got, err := Unseal("cafe\u0301", sealed)
	require.NoError(t, err)
	assert.Equal(t, data, got)

	fixture, err := os.ReadFile("testdata/v1.sealed")
	require.NoError(t, err)
	got, err = Unseal("caf\u00e9", fixture)
	require.NoError(t, err)
	assert.Equal(t, data, got)
	assert.NotEqual(t, fixture[:sealHeader], sealed[:sealHeader], "the salt is random")

	_, err = Unseal("cafe", sealed)
	assert.ErrorContains(t, err, "passphrase is wrong")
	changed := func(i int) []byte {
		b := bytes.Clone(sealed)
		b[i]++
		return b
	}
	for want, bad := range map[string][]byte{
		"not encrypted": data, "cut short": sealed[:sealHeader-1], "format 2": changed(len(sealMagic)),
		"damaged": changed(len(sealed) - 20), "is damaged": sealed[:sealHeader+3],
	} {
		_, err := Unseal("caf\u00e9", bad)
		assert.ErrorContains(t, err, want)
	}
}
