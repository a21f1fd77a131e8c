package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// zipfText returns synthetic paragraphs whose words are as unevenly frequent as those of prose.
func zipfText(seed uint64, bytes int) string {
	words := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.01, 1, 30000)
	var text strings.Builder
	for text.Len() < bytes {
		for range 70 {
			for n := words.Uint64() + 1; n > 0; n /= 65 {
				text.Write([]byte{"bcdfghlmnprst"[n%13], "aeiou"[n%5]})
			}
			text.WriteByte(' ')
		}
		text.WriteString(".\n\n")
	}
	return text.String()
}

func benchWorkspace(b *testing.B) *engine.Workspace {
	e, err := engine.Open(b.Context(), small(engine.Options{Threads: 1}))
	require.NoError(b, err)
	w, err := e.OpenWorkspace(b.Context(), engine.Storage{Dir: b.TempDir()}, engine.Settings{})
	require.NoError(b, err)
	b.Cleanup(func() {
		require.NoError(b, w.Close())
		require.NoError(b, e.Close())
	})
	return w
}

// timeAdding adds texts, and the time that took to a sum.
func timeAdding(b *testing.B, w *engine.Workspace, sum *time.Duration, texts ...engine.Text) []record.Record {
	start := time.Now()
	records, err := w.AddAll(b.Context(), texts...)
	require.NoError(b, err)
	*sum += time.Since(start)
	return records
}

func timeRevoking(b *testing.B, w *engine.Workspace, sum *time.Duration, id record.ID) {
	start := time.Now()
	_, err := w.Revoke(b.Context(), id)
	require.NoError(b, err)
	*sum += time.Since(start)
}

// BenchmarkRemoval reports the time to update and to revoke a document, over that to add it, beside other text.
func BenchmarkRemoval(b *testing.B) {
	for _, kb := range []struct{ document, beside int }{{1000, 0}, {10_000, 0}, {1000, 30_000}, {100, 30_000}, {10, 30_000}, {1, 30_000}} {
		b.Run(fmt.Sprintf("%dKB beside %dKB", kb.document, kb.beside), func(b *testing.B) {
			w, text := benchWorkspace(b), engine.Text{From: record.Provenance{Source: "a"}, Text: zipfText(1, 1000*kb.document)}
			if kb.beside > 0 {
				timeAdding(b, w, new(time.Duration), engine.Text{Text: zipfText(2, 1000*kb.beside)})
			}
			var add, update, revoke time.Duration
			for b.Loop() {
				timeRevoking(b, w, &revoke, timeAdding(b, w, &add, text)[0].ID)
				timeAdding(b, w, new(time.Duration), text)
				next := timeAdding(b, w, &update, engine.Text{From: text.From, Text: text.Text + "One more line."})
				timeRevoking(b, w, new(time.Duration), next[0].ID)
			}
			b.ReportMetric(add.Seconds()/float64(b.N), "s/add")
			b.ReportMetric(float64(update)/float64(add), "update/add")
			b.ReportMetric(float64(revoke)/float64(add), "revoke/add")
		})
	}
}

// BenchmarkRemovalAmongFiles is BenchmarkRemoval for files that lie amid 30 MB of others of their size.
func BenchmarkRemovalAmongFiles(b *testing.B) {
	for _, kb := range []int{100, 10, 1} {
		b.Run(fmt.Sprint(kb, "KB"), func(b *testing.B) {
			w, files := benchWorkspace(b), make([]engine.Text, 30_000/kb)
			for i := range files {
				files[i] = engine.Text{From: record.Provenance{Source: fmt.Sprint(i)}, Text: zipfText(uint64(i), 1000*kb)}
			}
			stored := timeAdding(b, w, new(time.Duration), files...)
			var add, update, revoke time.Duration
			for i := 0; b.Loop(); i++ {
				timeRevoking(b, w, &revoke, stored[i].ID)
				timeAdding(b, w, &add, files[i])
				changed := files[len(files)/2+i]
				timeAdding(b, w, &update, engine.Text{From: changed.From, Text: changed.Text + "One more line."})
			}
			b.ReportMetric(add.Seconds()/float64(b.N), "s/add")
			b.ReportMetric(float64(update)/float64(add), "update/add")
			b.ReportMetric(float64(revoke)/float64(add), "revoke/add")
		})
	}
}

// BenchmarkIdenticalFiles reports what 2,000 files that hold one text cost, over what 200 do. Linear is 10.
func BenchmarkIdenticalFiles(b *testing.B) {
	var add, revoke [2]time.Duration
	for b.Loop() {
		for i, n := range []int{200, 2000} {
			w, texts := benchWorkspace(b), make([]engine.Text, n)
			for j := range texts {
				texts[j] = engine.Text{From: record.Provenance{Source: fmt.Sprint(j)}, Text: "This package may be copied under its licence."}
			}
			timeRevoking(b, w, &revoke[i], timeAdding(b, w, &add[i], texts...)[0].ID)
		}
	}
	b.ReportMetric(float64(add[1])/float64(add[0]), "add-2000/200")
	b.ReportMetric(float64(revoke[1])/float64(revoke[0]), "revoke-2000/200")
}
