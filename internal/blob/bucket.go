package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// deleteBatch is small enough for a server to answer within the shortest patience.
const deleteBatch = 100

// endpointMark comes before the store's address in a Location, whose prefix never has two slashes in a row.
const endpointMark = "?endpoint="

// A bucket is a Store under one prefix of an S3 bucket.
type bucket struct {
	client        *minio.Core
	name          string
	prefix        string // empty, or ends in a slash
	patience      time.Duration
	reads, writes breaker
}

func openBucket(location string, patience time.Duration) (Store, error) {
	var endpoint string
	if at := strings.LastIndex(location, endpointMark); at >= 0 && strings.Contains(location[at:], "://") {
		location, endpoint = location[:at], location[at+len(endpointMark):]
	}
	name, prefix, _ := strings.Cut(location[len("s3://"):], "/")
	if strings.Contains(name, ":") || s3utils.CheckValidBucketName(name) != nil {
		// The name is not quoted, since it may be KEY:SECRET@BUCKET.
		return nil, errors.New("s3:// must be followed by a bucket's name; " +
			"the server goes in AWS_ENDPOINT_URL and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if prefix = path.Clean("/" + prefix)[1:]; prefix != "" {
		prefix += "/"
	}
	client, err := newClient()
	if err != nil {
		return nil, err
	}
	b := &bucket{client: client, name: name, prefix: prefix, patience: patience}
	// The keys are for the store that is configured, so they are sent to no other. What is quoted has no password.
	if endpoint != "" && endpoint != b.endpoint() {
		return nil, fmt.Errorf("%s is in the store at %.200q, and the AWS settings name %s; try again with the settings of that store",
			b.url(), endpoint[strings.LastIndexByte(endpoint, '@')+1:], b.endpoint())
	}
	return b, nil
}

func (b *bucket) url() string { return "s3://" + path.Join(b.name, b.prefix) }

func (b *bucket) endpoint() string { return strings.ToLower(b.client.EndpointURL().String()) }

func (b *bucket) Location() string { return b.url() + endpointMark + b.endpoint() }

func (b *bucket) Touch(string) bool { return false }

func (b *bucket) Open(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	if err := b.reads.err(); err != nil {
		return nil, 0, err
	}
	r := b.begin(ctx, &b.reads)
	body, info, _, err := b.client.GetObject(r.ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		defer r.end()
		if err = r.fail(err); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s/%s: %w", b.url(), name, err)
		}
		return nil, 0, err
	}
	return download{r, body}, info.Size, nil
}

func (b *bucket) Put(ctx context.Context, name string, parts ...[]byte) error {
	if err := b.writes.err(); err != nil {
		return err
	}
	r := b.begin(ctx, &b.writes)
	defer r.end()
	body := newUpload(r, parts)
	defer body.release()
	// One request, never multipart, so that a kill leaves no pieces on the server.
	_, err := b.client.PutObject(r.ctx, b.name, b.prefix+name, body, body.size, "", "", minio.PutObjectOptions{DisableContentSha256: true})
	return r.fail(err)
}

// List counts as a write: it is there to make room for one.
func (b *bucket) List(ctx context.Context) ([]Info, error) {
	if err := b.writes.err(); err != nil {
		return nil, err
	}
	r := b.begin(ctx, &b.writes)
	defer r.end()
	var blobs []Info
	err := b.list(r, minio.ListObjectsOptions{Prefix: b.prefix}, func(object minio.ObjectInfo) {
		if name := strings.TrimPrefix(object.Key, b.prefix); name != "" && !strings.Contains(name, "/") {
			blobs = append(blobs, Info{name, object.Size, object.LastModified})
		}
	})
	return blobs, r.fail(err)
}

func (b *bucket) list(r *request, o minio.ListObjectsOptions, visit func(minio.ObjectInfo)) error {
	for object := range b.client.ListObjectsIter(r.ctx, b.name, o) {
		if object.Err != nil {
			return object.Err
		}
		r.progress()
		visit(object)
	}
	return r.ctx.Err() // a cancelled listing ends without an error of its own
}

// Delete heeds no breaker: a revocation is always worth the wait.
func (b *bucket) Delete(ctx context.Context, names ...string) error {
	return b.delete(b.begin(ctx, nil), names)
}

func (b *bucket) Evict(ctx context.Context, names ...string) error {
	if err := b.writes.err(); err != nil {
		return err
	}
	return b.delete(b.begin(ctx, &b.writes), names)
}

func (b *bucket) delete(r *request, names []string) error {
	defer r.end()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = b.prefix + name
	}
	hidden, err := b.remove(r, objects)
	if err != nil {
		return r.fail(err)
	}
	var versions []minio.ObjectInfo
	for _, key := range hidden {
		err := b.list(r, minio.ListObjectsOptions{Prefix: key, WithVersions: true}, func(version minio.ObjectInfo) {
			if version.Key == key {
				versions = append(versions, version)
			}
		})
		if err != nil {
			return r.fail(err)
		}
	}
	_, err = b.remove(r, versions)
	return r.fail(err)
}

// remove returns the keys that a versioned bucket only hid behind a delete marker.
func (b *bucket) remove(r *request, objects []minio.ObjectInfo) (hidden []string, err error) {
	for batch := range slices.Chunk(objects, deleteBatch) {
		results, err := b.client.RemoveObjectsWithIter(r.ctx, b.name, slices.Values(batch), minio.RemoveObjectsOptions{})
		if err != nil {
			return nil, err
		}
		gone := 0
		for result := range results {
			if result.Err != nil && minio.ToErrorResponse(result.Err).Code != minio.NoSuchKey {
				return nil, result.Err
			}
			gone++
			if result.DeleteMarker {
				hidden = append(hidden, result.ObjectName)
			}
		}
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		if gone < len(batch) { // the client passes over some of the server's refusals
			return nil, fmt.Errorf("the server confirmed %d of %d deletions", gone, len(batch))
		}
		r.progress()
	}
	return hidden, nil
}
