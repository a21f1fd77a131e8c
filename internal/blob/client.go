package blob

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// transport is shared so that a store needs no closing: its idle connections
// serve the next one.
var transport = sync.OnceValues(func() (*http.Transport, error) { return minio.DefaultTransport(true) })

// newClient returns a client of the store that the AWS settings name. With no keys, its requests are anonymous.
func newClient() (*minio.Core, error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	endpoint, err := s.endpoint()
	if err != nil {
		return nil, err
	}
	connections, err := transport()
	if err != nil {
		return nil, err
	}
	if own, ok := s.HTTPClient.(*awshttp.BuildableClient); ok && own.GetTransport().TLSClientConfig.RootCAs != nil {
		connections = connections.Clone()
		connections.TLSClientConfig.RootCAs = own.GetTransport().TLSClientConfig.RootCAs // from a CA bundle
	}
	options := &minio.Options{
		Secure:     endpoint.Scheme == "https",
		Region:     strings.TrimSpace(s.Region),
		Transport:  connections,
		MaxRetries: 2, // attempts, the first included
	}
	if s.Credentials != nil {
		options.Creds = credentials.New(keys{s.Credentials})
	}
	client, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return client, nil
}

// keysPatience bounds the wait for a program or a service that gives keys.
const keysPatience = 15 * time.Second

// keys gives the client what the SDK has found.
type keys struct{ source aws.CredentialsProvider }

// IsExpired is always true, since the SDK caches and renews keys itself.
func (keys) IsExpired() bool { return true }

func (k keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k keys) Retrieve() (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), keysPatience)
	defer cancel()
	found, err := k.source.Retrieve(ctx)
	if _, quotesOutput := errors.AsType[*processcreds.ProviderError](err); quotesOutput {
		err = errors.New("the AWS profile's credential_process gave no keys; run it to see why")
	}
	return credentials.Value{
		AccessKeyID: strings.TrimSpace(found.AccessKeyID), SecretAccessKey: strings.TrimSpace(found.SecretAccessKey),
		SessionToken: strings.TrimSpace(found.SessionToken), SignerType: credentials.SignatureV4,
	}, err
}
