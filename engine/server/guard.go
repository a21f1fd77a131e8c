package server

import (
	"crypto/sha256"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// operator is the tenant that may see what tenants share.
const operator = "operator"

// guard decides who is served, and as which tenant.
type guard struct {
	loopback bool
	hosts    []string
	// tenants is by the digest of the key, so that a lookup's time says nothing of any key.
	tenants map[[sha256.Size]byte]string
}

func newGuard(address net.Addr, o Options) guard {
	g := guard{loopback: isLoopback(address), hosts: o.Hosts, tenants: map[[sha256.Size]byte]string{}}
	for key, tenant := range o.Keys {
		g.tenants[sha256.Sum256([]byte(key))] = tenant
	}
	return g
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// checkOrigin keeps out the pages of other sites: Origin shows those that call this one, and Host
// those whose name has been made to resolve to loopback.
func (g *guard) checkOrigin(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if ip, _ := netip.ParseAddr(host); g.loopback && !ip.IsLoopback() && !strings.EqualFold(host, "localhost") && !g.allows(host) {
		return refuse(http.StatusForbidden, "foreign_host", "this server is on loopback, and does not answer as %.80q", r.Host)
	}
	for _, origin := range r.Header.Values("Origin") {
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host) && !g.allows(u.Hostname()) {
			return refuse(http.StatusForbidden, "foreign_origin", "pages of %.80q may not call this server", origin)
		}
	}
	return nil
}

func (g *guard) allows(host string) bool {
	return slices.ContainsFunc(g.hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

// tenant returns the tenant of a request's key. Without keys there is one, whose name is empty.
func (g *guard) tenant(r *http.Request) (string, error) {
	if len(g.tenants) == 0 {
		return "", nil
	}
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if tenant, ok := g.tenants[sha256.Sum256([]byte(strings.TrimSpace(key)))]; ok && strings.EqualFold(scheme, "Bearer") {
		return tenant, nil
	}
	e := refuse(http.StatusUnauthorized, "invalid_api_key", "the API key is missing or wrong; send it as Authorization: Bearer KEY")
	e.header = http.Header{"Www-Authenticate": {"Bearer"}}
	return "", e
}

func (g *guard) seesAll(tenant string) bool { return len(g.tenants) == 0 || tenant == operator }

// all returns every tenant.
func (g *guard) all() []string {
	if len(g.tenants) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(maps.Values(g.tenants)))
}
