package archive_test

import (
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kvcache/archive"
)

func TestDeleteLeavesNoVersionInAVersionedBucket(t *testing.T) {
	inS3(t)
	endpoint, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	require.NoError(t, err)
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: credentials.NewEnvAWS(), Secure: endpoint.Scheme == "https"})
	require.NoError(t, err)
	bucket := strings.ToLower(rand.Text())
	require.NoError(t, client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
	defer client.RemoveBucket(t.Context(), bucket) //nolint:errcheck // it only frees the server's volumes
	require.NoError(t, client.EnableVersioning(t.Context(), bucket))
	versions := func() (n int) {
		for object := range client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{WithVersions: true, Recursive: true}) {
			require.NoError(t, object.Err)
			n++
		}
		return n
	}

	a := open(t, "s3://"+bucket, archive.Options{})
	for range 2 {
		require.NoError(t, a.Put(t.Context(), key(1), data(1, 10)))
	}
	require.Equal(t, 2, versions())
	require.NoError(t, a.Delete(t.Context(), key(1), key(2)))
	assert.Zero(t, versions())
}

func TestRefusalsNameTheCauseAndNoCredentials(t *testing.T) {
	location := inS3(t)
	missing := open(t, "s3://no-such-bucket/kv", archive.Options{})
	_, err := missing.Get(t.Context(), key(1), 1)
	assert.ErrorContains(t, err, "create the bucket")
	assert.ErrorContains(t, missing.Delete(t.Context(), key(1)), "create the bucket")

	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	a := open(t, location, archive.Options{})
	_, err = a.Get(t.Context(), key(1), 1)
	for _, err := range []error{err, a.Put(t.Context(), key(1), data(1, 10)), a.Delete(t.Context(), key(1))} {
		require.ErrorContains(t, err, "check AWS_ACCESS_KEY_ID")
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), os.Getenv("AWS_ACCESS_KEY_ID"))
	}
}
