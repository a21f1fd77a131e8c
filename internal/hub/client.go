package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"
)

// attempts is how often in a row a request may fail, and firstPause the wait
// before the second, which doubles.
const (
	attempts   = 4
	firstPause = 100 * time.Millisecond
)

// client speaks to the Hub of one repository.
type client struct {
	endpoint    *url.URL
	repo, token string
	patience    time.Duration
}

func newClient(repo string) (*client, error) {
	u, err := endpoint()
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(os.Getenv("HF_TOKEN"))
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("HF_TOKEN holds a line break or control character; copy the token again")
	}
	return &client{endpoint: u, repo: repo, token: token, patience: patience()}, nil
}

// RoundTrip adds the token hop by hop. As a header of the first request, net/http
// would pass it on to a subdomain or another port.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.token != "" && c.owns(req.URL) {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(req)
}

func (c *client) owns(u *url.URL) bool {
	return u.Scheme == c.endpoint.Scheme && strings.EqualFold(u.Host, c.endpoint.Host)
}

// transient marks a failure that another attempt may not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry repeats try after transient failures. Those that advanced are not counted.
func retry(ctx context.Context, try func() (advanced bool, err error)) error {
	for failures := 0; ; {
		advanced, err := try()
		if _, again := errors.AsType[transient](err); !again {
			return err
		}
		if advanced {
			failures = 0
		}
		if failures++; failures == attempts {
			return err
		}
		if err := sleep(ctx, firstPause<<(failures-1)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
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
		return transient{err}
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
	return transient{fmt.Errorf("the connection to %s broke (%w); run again to resume", c.endpoint.Host, cause)}
}

// explain never quotes the server, whose words could be a page of HTML.
func (c *client) explain(resp *http.Response) error {
	host, code := c.endpoint.Host, resp.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	switch reason := resp.Header.Get("X-Error-Code"); {
	case reason == "GatedRepo":
		return c.gated()
	case reason == "RevisionNotFound":
		return errors.New("it has no main branch; choose another model")
	case reason == "EntryNotFound":
		return fmt.Errorf("%s lists the file but does not have it; try again later", host)
	case code == http.StatusUnauthorized && c.token != "":
		return fmt.Errorf("%s refused HF_TOKEN (%s); check the token and the model's name", host, status)
	case code == http.StatusUnauthorized || code == http.StatusNotFound:
		// The Hub does not tell a missing repository from a private one.
		return fmt.Errorf("no such model on %s; check the name, or set HF_TOKEN if it is private", host)
	case code == http.StatusForbidden:
		return fmt.Errorf("%s refused access (%s); check the name, and that HF_TOKEN may read it", host, status)
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return transient{fmt.Errorf("%s answered %s; try again later", host, status)}
	default:
		return fmt.Errorf("%s answered %s; check HF_ENDPOINT", host, status)
	}
}

func (c *client) gated() error {
	return fmt.Errorf("the model is gated; accept its terms at %s and set HF_TOKEN to a token of that account",
		c.endpoint.JoinPath(c.repo).Redacted())
}
