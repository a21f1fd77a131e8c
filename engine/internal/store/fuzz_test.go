package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

func FuzzSearch(f *testing.F) {
	f.Add(`"oil" NEAR( terms: 灯塔 Wärterin* -x`)
	s := open(f)
	add(f, s, record.L3, "lamp", "oil", "灯塔的看守人", "Die Wärterin")
	f.Fuzz(func(t *testing.T, query string) {
		require.Contains(t, search(t, s, "lamp "+query[:min(len(query), 200)], 4), "lamp")
	})
}
