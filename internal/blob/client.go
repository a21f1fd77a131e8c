package blob

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// transport is shared so that a store needs no closing: its idle connections
// serve the next one.
var transport = sync.OnceValues(func() (*http.Transport, error) { return minio.DefaultTransport(true) })

// newClient reads the AWS variables, and looks nowhere else: no credentials
// file, and no instance metadata. With no keys, requests are anonymous.
func newClient() (*minio.Core, error) {
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }

	endpoint, err := url.Parse(cmp.Or(env("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		// The value is not quoted, since it may hold a password.
		return nil, errors.New("AWS_ENDPOINT_URL must be http://HOST[:PORT] or https://HOST[:PORT], with no user or path")
	}
	id, secret := env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY")
	if (id == "") != (secret == "") {
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both")
	}
	connections, err := transport()
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(id, secret, env("AWS_SESSION_TOKEN")),
		Secure:     endpoint.Scheme == "https",
		Region:     env("AWS_REGION"),
		Transport:  connections,
		MaxRetries: 2, // attempts, the first included
	})
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	return client, nil
}
