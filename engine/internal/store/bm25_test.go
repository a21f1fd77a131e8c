package store

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

// writeFormat1 makes a workspace of that format, with a record of one span for each text.
func writeFormat1(t testing.TB, dir string, texts []string) {
	require.NoError(t, touch(filepath.Join(dir, File), 0o600))
	c, err := connect(t.Context(), Location{Dir: dir}, writingVFS, func(c *connection) error {
		return c.transaction(func() error {
			require.NoError(t, migrations[0](c))
			for i, text := range texts {
				r := record.Record{UID: fmt.Sprint(i), Digest: Digest(text), Tier: record.L3}
				r.Source = fmt.Sprint("/source/", i)
				fields := recordFields(&r)
				require.NoError(t, c.exec(`INSERT INTO records (`+recordColumns+`) VALUES (`+recordValues+`)`, fields[:len(fields)-1]...))
				require.NoError(t, c.exec(`INSERT INTO spans VALUES (?1, ?1, 0, 1, 1, 1, '', ?2)`, i+1, text))
			}
			require.NoError(t, c.each(`INSERT INTO terms_v1 (rowid, terms) VALUES (?, ?)`, len(texts),
				func(i int) []any { return []any{i + 1, appendTerms([]byte{' '}, texts[i])} }))
			return c.Exec(`PRAGMA user_version = 1`)
		})
	})
	require.NoError(t, err)
	require.NoError(t, c.Close())
}

// bothFormats returns two stores of the same texts: one that is read in format 1, and one that was migrated.
func bothFormats(t testing.TB, texts []string) (stores [2]*Store) {
	for i := range stores {
		dir := t.TempDir()
		writeFormat1(t, dir, texts)
		s, err := Open(t.Context(), Location{Dir: dir, ReadOnly: i == 0})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
		stores[i] = s
	}
	return stores
}

// excerpts returns runs of up to so many of the words, from anywhere.
func excerpts(rng *rand.Rand, words []string, n, most int) []string {
	texts := make([]string, n)
	for i := range texts {
		start := rng.IntN(len(words) - most)
		texts[i] = strings.Join(words[start:start+1+rng.IntN(most)], " ")
	}
	return texts
}

func requireSameHits(t testing.TB, stores [2]*Store, query string) (hits int) {
	want, err := stores[0].Documents(Asker{}).Search(t.Context(), query, 100)
	require.NoError(t, err)
	got, err := stores[1].Documents(Asker{}).Search(t.Context(), query, 100)
	require.NoError(t, err)
	require.Len(t, got, len(want), query)
	for i, hit := range want {
		require.Equal(t, hit.Span.Text, got[i].Span.Text, query)
		require.InEpsilon(t, hit.Score, got[i].Score, 1e-12, query)
	}
	return len(want)
}

func TestSearchRanksAsFTS5Does(t *testing.T) {
	sample, err := os.ReadFile("../../../testdata/sample/lighthouse.txt")
	require.NoError(t, err)
	words := strings.Fields(string(sample) + " 这座灯塔高三十米。 Маяк стоит на скале. lamp lamp lamps lamp ?! — it is it is it" + string(sample))
	rng := rand.New(rand.NewPCG(1, 0))
	texts := append(excerpts(rng, words, 5*shardSpans, 60), "?!")
	queries := append(excerpts(rng, words, 150, 12), "灯塔", "lamp lamps", "it is it", "the", "маяк стоит", "absent")
	stores, hits := bothFormats(t, texts), 0
	for _, query := range queries {
		hits += requireSameHits(t, stores, query)
	}
	require.Greater(t, hits, 1000)

	// What was removed or superseded weighs as if it had never been there.
	var kept []string
	require.NoError(t, stores[1].Atomically(t.Context(), func(tx *Store) error {
		records, err := tx.Records(t.Context())
		for i, r := range records {
			switch {
			case i/shardSpans == 1 || i/shardSpans == 2 || i%7 == 0:
				_, err := tx.Remove(t.Context(), []record.Record{r}, false)
				require.NoError(t, err)
			case i%7 == 1:
				r.State = record.Superseded
				require.NoError(t, tx.Update(t.Context(), r))
			default:
				kept = append(kept, texts[i])
			}
		}
		return err
	}))
	stores[0] = bothFormats(t, kept)[0]
	for _, query := range queries {
		requireSameHits(t, stores, query)
	}
}

func TestAReaderSearchesOnWhileItsWorkspaceIsMigrated(t *testing.T) {
	reader := bothFormats(t, []string{"lamp", "oil"})[0]
	assert.Equal(t, []string{"lamp"}, search(t, reader, "lamps", 5))
	writer, err := Open(t.Context(), Location{Dir: reader.conn.dir})
	require.NoError(t, err)
	defer writer.Close()
	add(t, writer, record.L3, "a lamp")
	assert.Equal(t, []string{"lamp", "a lamp"}, search(t, reader, "lamps", 5))
}

func TestAnIndexThatCannotBeReadIsDamage(t *testing.T) {
	for _, sql := range []string{
		`UPDATE postings SET data = x'7f00'`, `UPDATE postings SET data = x'046c616d700180'`,
		`UPDATE shards SET ends = x''`, `UPDATE shards SET spans = x'80'`,
	} {
		s := open(t)
		add(t, s, record.L3, "lamp")
		require.NoError(t, s.conn.Exec(sql))
		_, err := s.Documents(Asker{}).Search(t.Context(), "lamp", 5)
		assert.ErrorAs(t, err, new(*DamageError), sql)
	}
}

// BenchmarkSearch reports the time of a search in the present format, and that over the time in format 1.
// DIVKV_TEST_BOOK names the text, in place of the sample.
func BenchmarkSearch(b *testing.B) {
	book, err := os.ReadFile(cmp.Or(os.Getenv("DIVKV_TEST_BOOK"), "../../../testdata/sample/lighthouse.txt"))
	require.NoError(b, err)
	for _, copies := range []int{1, 25} {
		b.Run(fmt.Sprint(copies, " copies"), func(b *testing.B) {
			var texts []string
			for _, span := range divide(strings.Repeat(string(book), copies), 256) {
				texts = append(texts, span.Text)
			}
			stores, queries := bothFormats(b, texts), excerpts(rand.New(rand.NewPCG(1, 0)), strings.Fields(string(book)), 100, 12)
			var took [2]time.Duration
			for b.Loop() {
				for _, query := range queries {
					for i, s := range stores {
						start := time.Now()
						_, err := s.Documents(Asker{}).Search(b.Context(), query, candidates)
						took[i] += time.Since(start)
						require.NoError(b, err)
					}
				}
			}
			b.ReportMetric(1000*took[1].Seconds()/float64(b.N*len(queries)), "ms/search")
			b.ReportMetric(float64(took[1])/float64(took[0]), "format2/format1")
		})
	}
}
