package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

// The Hub lists 1,000 files on a page, and advises under 100,000 in a repository.
const (
	maxPages     = 200
	maxPageBytes = 32 << 20
)

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)

// list returns the revision's newest commit, and its files.
func (c *client) list(ctx context.Context) (commit string, files map[string]entry, err error) {
	api := c.endpoint.JoinPath("api", "models", c.repo)
	var model struct{ SHA string }
	if _, err := c.getJSON(ctx, api.JoinPath("revision", url.PathEscape(c.revision)), &model); err != nil {
		return "", nil, err
	}
	if !isHex(model.SHA, sha1Digits) || isHex(c.revision, sha1Digits) && model.SHA != c.revision {
		return "", nil, c.notAHub()
	}

	files = map[string]entry{}
	page := api.JoinPath("tree", model.SHA)
	page.RawQuery = "recursive=true&expand=false"
	for range maxPages {
		var items []struct {
			Type, Path, OID, XetHash string
			Size                     int64
			LFS                      struct {
				OID  string
				Size int64
			}
		}
		if page, err = c.getJSON(ctx, page, &items); err != nil {
			return "", nil, err
		}
		for _, item := range items {
			if item.Type == "file" {
				files[item.Path] = entry{item.Size, item.OID, item.LFS.OID, item.LFS.Size, item.XetHash}
			}
		}
		if page == nil {
			return model.SHA, files, nil
		}
	}
	return "", nil, fmt.Errorf("its list of files is over the limit of %d pages; download it into a folder and give that", maxPages)
}

// getJSON decodes one page into v, and returns the next one's address or nil.
func (c *client) getJSON(ctx context.Context, u *url.URL, v any) (next *url.URL, err error) {
	err = retry(ctx, func() (bool, error) {
		return false, c.impatient().get(ctx, u, 0, func(resp *http.Response) error {
			data, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
			if err != nil {
				return err
			}
			if json.Unmarshal(data, v) != nil {
				return c.notAHub()
			}
			if link := nextLink.FindStringSubmatch(resp.Header.Get("Link")); link != nil {
				if next, err = resp.Request.URL.Parse(link[1]); err != nil {
					return c.notAHub()
				}
			}
			return nil
		})
	})
	return next, err
}

// impatient is the client for lists, which come at once from a Hub that can be reached.
func (c *client) impatient() *client {
	other := *c
	other.patience = min(c.patience, timeout("HF_HUB_ETAG_TIMEOUT", 10*time.Second))
	return &other
}

func (c *client) notAHub() error {
	return fmt.Errorf("%s does not answer as a Hugging Face Hub does; check the network or HF_ENDPOINT", c.endpoint.Host)
}
