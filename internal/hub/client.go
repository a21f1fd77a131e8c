package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// client speaks to the Hub of one repository.
type client struct {
	endpoint       *url.URL
	repo, revision string
	token          token
	patience       time.Duration // how long the server may stay silent; a slow download may take any time
}

func newClient(repo, revision string) (*client, error) {
	u, err := endpoint()
	if err != nil {
		return nil, err
	}
	token, err := findToken()
	if err != nil {
		return nil, err
	}
	return &client{u, repo, revision, token, timeout("HF_HUB_DOWNLOAD_TIMEOUT", 30*time.Second)}, nil
}

// RoundTrip adds the token hop by hop. As a header of the first request, net/http
// would pass it on to a subdomain or another port.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.token.secret != "" && c.owns(req.URL) {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+c.token.secret)
	}
	return http.DefaultTransport.RoundTrip(req)
}

func (c *client) owns(u *url.URL) bool {
	return u.Scheme == c.endpoint.Scheme && strings.EqualFold(u.Host, c.endpoint.Host)
}

// get asks for u from a byte offset, and passes a successful response to use. The
// errors of its body are ready to show.
func (c *client) get(ctx context.Context, u *url.URL, offset int64, use func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("no answer for %v", c.patience)) })
	defer silence.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "divkv")
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := (&http.Client{Transport: c}).Do(req)
	if err != nil {
		// The address is dropped: after a redirect it is long, and signed.
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		err = fmt.Errorf("cannot reach %s (%w); check the network or HF_ENDPOINT", c.endpoint.Host, err)
		if ctx.Err() != nil {
			return err // the user has waited long enough
		}
		return transient{error: err}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return c.explain(resp)
	}
	resp.Body = watchedBody{resp.Body, c, silence}
	return use(resp)
}

// watchedBody puts off the timeout for as long as bytes arrive.
type watchedBody struct {
	io.ReadCloser
	client  *client
	silence *time.Timer
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.silence.Reset(b.client.patience)
	n, err := b.ReadCloser.Read(p)
	b.silence.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.client.broke(err)
	}
	return n, err
}

func (c *client) broke(cause error) error {
	return transient{error: fmt.Errorf("the connection to %s broke (%w); run again to resume", c.endpoint.Host, cause)}
}
