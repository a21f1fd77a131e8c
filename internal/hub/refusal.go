package hub

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const signIn = "set HF_TOKEN or run hf auth login"

// explain never quotes the server, whose words could be a page of HTML.
func (c *client) explain(resp *http.Response) error {
	host, code := c.endpoint.Host, resp.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	switch reason, message := resp.Header.Get("X-Error-Code"), resp.Header.Get("X-Error-Message"); {
	case reason == "GatedRepo":
		return c.gated()
	case reason == "RevisionNotFound":
		return fmt.Errorf("it has no branch, tag or commit %q; name one that it has, as in OWNER/NAME@REVISION", c.revision)
	case reason == "EntryNotFound":
		return fmt.Errorf("%s lists the file but does not have it; try again later", host)
	case reason == "EgressLimitReached":
		return fmt.Errorf("this account has reached its limit on downloads from %s; see its settings there", host)
	case message == "Access to this resource is disabled.":
		return fmt.Errorf("the model has been disabled on %s; choose another", host)
	case code == http.StatusUnauthorized && c.token.secret != "" && reason != "RepoNotFound":
		return fmt.Errorf("%s refused %s (%s); check the model's name, and renew the token if it has expired", host, c.token.source, status)
	case code == http.StatusUnauthorized || code == http.StatusNotFound:
		// The Hub does not tell a missing repository from a private one.
		return fmt.Errorf("no such model on %s; check the name, or, if it is private, %s", host, signIn)
	case code == http.StatusForbidden:
		return fmt.Errorf("%s refused access (%s); check the name, and that your token may read it", host, status)
	case code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= http.StatusInternalServerError:
		pause, when := pauseAskedFor(resp), "later"
		if pause > 0 {
			when = "in " + pause.String()
		}
		return transient{fmt.Errorf("%s answered %s; try again %s", host, status, when), pause}
	default:
		return fmt.Errorf("%s answered %s; check HF_ENDPOINT", host, status)
	}
}

func (c *client) gated() error {
	return fmt.Errorf("the model is gated; accept its terms at %s, then %s with that account", c.endpoint.JoinPath(c.repo).Redacted(), signIn)
}

// spent matches a RateLimit header with no requests remaining, and gives the seconds until there are.
var spent = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

func pauseAskedFor(resp *http.Response) time.Duration {
	text := resp.Header.Get("Retry-After")
	if limit := spent.FindStringSubmatch(resp.Header.Get("RateLimit")); limit != nil && resp.StatusCode == http.StatusTooManyRequests {
		text = limit[1]
	}
	seconds, _ := strconv.ParseUint(text, 10, 32) // anything else asks for no pause
	return time.Duration(seconds) * time.Second
}
