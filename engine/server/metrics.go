package server

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/divkv/divkv/engine"
)

// sample is a line of Prometheus' text format, less its value.
type sample struct{ family, suffix, labels string }

// metrics are kept by tenant, so that none sees another's counts.
type metrics struct {
	mu       sync.Mutex
	byTenant map[string]map[sample]float64
}

func (m *metrics) update(tenant string, change func(map[sample]float64)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byTenant == nil {
		m.byTenant = map[string]map[sample]float64{}
	}
	if m.byTenant[tenant] == nil {
		m.byTenant[tenant] = map[sample]float64{}
	}
	change(m.byTenant[tenant])
}

func label(name, value string) string { return fmt.Sprintf("%s=%q", name, value) }

// bounds are the buckets of the histograms, in seconds.
func bounds() []string {
	return []string{"0.01", "0.03", "0.1", "0.3", "1", "3", "10", "30", "100", "300", "+Inf"}
}

func observe(values map[sample]float64, family string, d time.Duration) {
	for _, bound := range bounds() {
		limit, _ := strconv.ParseFloat(bound, 64)
		values[sample{family, "_bucket", label("le", bound)}] += map[bool]float64{true: 1}[d.Seconds() <= limit]
	}
	values[sample{family, "_sum", ""}] += d.Seconds()
	values[sample{family, "_count", ""}]++
}

func (m *metrics) request(tenant, route string, status int, took time.Duration) {
	m.update(tenant, func(v map[sample]float64) {
		v[sample{"requests_total", "", label("route", route) + "," + label("status", strconv.Itoa(status))}]++
		if route == "POST /v1/completions" || route == "POST /v1/chat/completions" {
			observe(v, "request_seconds", took)
		}
	})
}

func (m *metrics) generation(tenant string, u engine.Usage, generated int, firstToken time.Duration) {
	m.update(tenant, func(v map[sample]float64) {
		v[sample{"attended_tokens_total", "", `tier="l1"`}] += float64(u.L1)
		v[sample{"attended_tokens_total", "", `tier="l2"`}] += float64(u.L2)
		v[sample{"reused_tokens_total", "", `tier="l2"`}] += float64(u.Reused - u.PagedIn)
		v[sample{"reused_tokens_total", "", `tier="l3"`}] += float64(u.PagedIn - u.FromArchive)
		v[sample{"reused_tokens_total", "", `tier="archive"`}] += float64(u.FromArchive)
		v[sample{"encoded_tokens_total", "", ""}] += float64(u.Encoded)
		v[sample{"generated_tokens_total", "", ""}] += float64(generated)
		if firstToken > 0 {
			observe(v, "first_token_seconds", firstToken)
		}
	})
}

// sum adds up the counts of some tenants.
func (m *metrics) sum(shown func(tenant string) bool) map[sample]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := map[sample]float64{}
	for tenant, counts := range m.byTenant {
		for s, count := range counts {
			if shown(tenant) {
				values[s] += count
			}
		}
	}
	return values
}

// gauges shows the metrics, with the state of the parts.
type gauges struct {
	metrics  *metrics
	engine   *engine.Engine
	queue    *queue
	memory   *memory
	registry *registry
}

func (g *gauges) gather(c *call) map[sample]float64 {
	shown := func(tenant string) bool { return tenant == c.tenant || c.seesAll }
	values := g.metrics.sum(shown)
	var open, pending int64
	for _, w := range g.registry.all() {
		if shown(w.tenant) {
			open, pending = open+1, pending+w.pending.Load()
		}
	}
	values[sample{family: "workspaces"}], values[sample{family: "pending_revocations"}] = float64(open), float64(pending)
	if c.seesAll {
		for _, pool := range g.engine.Pools() {
			values[sample{"pool_bytes", "", label("tier", pool.Tier.String())}] = float64(pool.Bytes)
		}
		values[sample{family: "requests_held"}] = float64(len(g.queue.places))
		values[sample{family: "queue_bytes"}] = float64(g.memory.inUse())
		values[sample{family: "running"}] = float64(len(g.queue.slots))
		values[sample{family: "goroutines"}] = float64(runtime.NumGoroutine())
	}
	return values
}

func (g *gauges) show(c *call) (any, error) {
	values := g.gather(c)
	bucket := func(s sample) int {
		return slices.IndexFunc(bounds(), func(bound string) bool { return label("le", bound) == s.labels })
	}
	samples := slices.SortedFunc(maps.Keys(values), func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.suffix, b.suffix), bucket(a)-bucket(b), cmp.Compare(a.labels, b.labels))
	})
	var text []byte
	for _, family := range []struct{ name, kind, help string }{
		{"requests_total", "counter", "Requests that have ended."},
		{"request_seconds", "histogram", "Time of a completion or chat request, with its wait."},
		{"first_token_seconds", "histogram", "Time from recall to the first token."},
		{"attended_tokens_total", "counter", "Tokens of views, by tier."},
		{"encoded_tokens_total", "counter", "Tokens of views that were computed."},
		{"reused_tokens_total", "counter", "Tokens of views whose KV was cached, by where it was."},
		{"generated_tokens_total", "counter", "Tokens generated."},
		{"pool_bytes", "gauge", "KV in use, by tier."},
		{"requests_held", "gauge", "Requests that are running or waiting."},
		{"queue_bytes", "gauge", "Memory that is set aside for requests and their replies."},
		{"running", "gauge", "Slots of the batch in use."},
		{"workspaces", "gauge", "Named workspaces that are open."},
		{"pending_revocations", "gauge", "What a store has yet to delete."},
		{"goroutines", "gauge", "Goroutines in the process."},
	} {
		text = fmt.Appendf(text, "# HELP divkv_%s %s\n# TYPE divkv_%[1]s %[3]s\n", family.name, family.help, family.kind)
		for _, s := range samples {
			if s.family != family.name {
				continue
			}
			if text = fmt.Appendf(text, "divkv_%s%s", s.family, s.suffix); s.labels != "" {
				text = fmt.Appendf(text, "{%s}", s.labels)
			}
			text = fmt.Appendf(text, " %s\n", strconv.FormatFloat(values[s], 'f', -1, 64))
		}
	}
	return response{status: http.StatusOK, mediaType: "text/plain; version=0.0.4; charset=utf-8", data: text}, nil
}
