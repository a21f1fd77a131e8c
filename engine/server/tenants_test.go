package server

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kvcache/archive"
)

func TestOnlyLoopbackIsServedWithoutKeys(t *testing.T) {
	for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv4(192, 0, 2, 1)} {
		require.ErrorContains(t, Options{}.Check(&net.TCPAddr{IP: ip}), "needs API keys")
		require.NoError(t, Options{Keys: map[string]string{strings.Repeat("k", 16): "a"}}.Check(&net.TCPAddr{IP: ip}))
	}
	r := start(t, Options{})
	for _, host := range []string{"evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example"} {
		r.do("GET", "/", nil, "Host", host).refused(403, "foreign_host")
	}
	for _, origin := range []string{"http://evil.example", "null", "http://127.0.0.1:1"} {
		r.do("PUT", space, nil, "Origin", origin).refused(403, "foreign_origin")
	}
	require.Equal(t, 200, r.do("PUT", space, nil, "Origin", r.url).status)
	require.Equal(t, 200, r.do("GET", "/health", nil, "Host", "[::1]:80").status)
}

func TestNothingCrossesTenants(t *testing.T) {
	const keyA, keyA2, keyB, keyOperator = "aaaaaaaaaaaaaaaa", "aaaaaaaaaaaaaaa2", "bbbbbbbbbbbbbbbb", "oooooooooooooooo"
	var log bytes.Buffer
	r := start(t, Options{
		Keys: map[string]string{keyA: "a", keyA2: "a", keyB: "b", keyOperator: operator}, Exports: t.TempDir(), Dir: t.TempDir(),
		Log: slog.New(slog.NewTextHandler(&log, nil)),
	})
	for _, route := range r.routes() {
		method, path, _ := strings.Cut(route.pattern, " ")
		if strings.HasPrefix(path, "/v1") || path == "/metrics" {
			r.as("cccccccccccccccc").do(method, path, nil).refused(401, "invalid_api_key")
		}
	}
	a, b, documents := r.as(keyA), r.as(keyB), with(testTools(), divkv(object{"documents": []string{tower}}))
	a.addTower()
	require.Equal(t, 200, a.do("POST", space+"/push", nil).status)
	cold := a.chat(documents)
	require.Positive(t, r.as(keyA2).chat(documents).at("divkv.usage.reused"))
	require.NotContains(t, b.do("GET", "/metrics", nil).body, "\ndivkv_reused")

	other := b.chat(documents, object{"user": "a"})
	require.Equal(t, cold.at("usage"), other.at("usage"))
	require.Nil(t, other.at("divkv.pools"))
	b.do("GET", space+"/records/r1", nil).refused(404, "no workspace")
	b.do("POST", space+"/pull", nil).refused(404, "not been pushed")
	require.Empty(t, b.do("GET", "/v1/workspaces", nil).at("data"))
	require.NotContains(t, b.do("GET", "/metrics", nil).body, "\ndivkv_pool_bytes")
	require.Contains(t, r.as(keyOperator).do("GET", "/metrics", nil).body, `divkv_pool_bytes{tier="l3"}`)

	a.chat(divkv(object{"mode": "granite"})).refused(400, "granite")
	r.stop()
	require.Contains(t, log.String(), "status=400")
	require.NotContains(t, log.String(), "granite")
	require.NotContains(t, log.String(), keyA)
}

func TestAnEmulatedPlacementIsLabelledForTenantsWhoSeeNoPools(t *testing.T) {
	o := engine.Options{Model: "../../testdata/models/llama", Device: "cpu", Threads: 1}
	require.NoError(t, o.Place.Set("emulated:300ns:30GB/s"))
	r := startEngine(t, o, Options{Name: "tiny", Keys: map[string]string{"sixteen-byte-key": "a"}})
	report := r.as("sixteen-byte-key").chat(object{"model": "tiny"}).at("divkv")
	require.Subset(t, report, object{"emulated": true, "model": "tiny"})
	require.NotContains(t, report, "pools")
}

func TestOnlyTheLogLearnsWhereTheArchiveIs(t *testing.T) {
	const key, keyOperator = "aaaaaaaaaaaaaaaa", "oooooooooooooooo"
	location := filepath.Join(t.TempDir(), "not-a-folder")
	require.NoError(t, os.WriteFile(location, nil, 0o600))
	broken, err := archive.Open(location, archive.Options{})
	require.NoError(t, err)
	var log bytes.Buffer
	r := start(t, Options{Archive: broken, Keys: map[string]string{key: "a", keyOperator: operator},
		Log: slog.New(slog.NewTextHandler(&log, nil))})
	documents := divkv(object{"documents": []string{tower}})
	g := r.as(key).chat(documents)
	require.Contains(t, g.at("divkv.warnings"), "KV was encoded again, because the archive failed")
	require.NotContains(t, g.body, "not-a-folder")
	require.NotContains(t, r.as(keyOperator).chat(documents).body, "not-a-folder")
	r.stop()
	require.Contains(t, log.String(), "not-a-folder")
}
