package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

func search(t *testing.T, s *Store, query string, limit int) []string {
	t.Helper()
	hits, err := s.Documents(Asker{}).Search(t.Context(), query, limit)
	require.NoError(t, err, "%q", query)
	var texts []string
	for i, hit := range hits {
		require.Positive(t, hit.Score)
		require.LessOrEqual(t, hit.Score, hits[max(i-1, 0)].Score)
		texts = append(texts, hit.Span.Text)
	}
	return texts
}

// If this fails because the terms changed, the index needs a new version.
func TestTermsOfVersionOne(t *testing.T) {
	for text, want := range map[string]string{
		"The mate’s LOG, 1851!":     "the mate s log 1851",
		"Straße Cafe\u0301 CAFÉ":    "strasse cafe cafe",
		"ﬁre ＡＢ ½ light\u00adhouse": "fire ab 1 2 lighthouse",
		"МАЯК Φάρος":                "маяк φαροσ",
		"灯塔高 LED灯":                  "灯 灯塔 塔 塔高 高 led 灯",
		"タワー の":                     "タワ ワー の",
		"등대는":                       "등대 대는",
		"किताब كِتَاب":              "किताब كتاب",
		"\"*:^(){}+- 😀\x00\xff":     "",
	} {
		assert.Equal(t, want, strings.Join(parseQuery(text), " "), text)
	}
}

func TestSearchFindsTheSpanInAnyScript(t *testing.T) {
	cases := map[string]string{
		"Who polishes lenses?":  "She polished the brass.",
		"Wo ist die STRASSE?":   "Eine Straße führt zum Turm.",
		"灯塔有多高？":                "这座灯塔高三十米。",
		"猫":                     "他养了一只猫和两只狗。",
		"コーヒーはどこ":               "朝にコーヒーを飲む。",
		"등대":                    "등대는 섬에 있다.",
		"ประภาคาร":              "มีประภาคารบนเกาะ",
		"Где маяк?":             "Маяк стоит на скале.",
		"The Who":               "They heard The Who play.",
		strings.Repeat("x", 99): strings.Repeat("x", 99),
	}
	s := open(t)
	for _, text := range cases {
		add(t, s, record.L3, text)
	}
	for query, text := range cases {
		assert.Equal(t, []string{text}, search(t, s, query, 5), query)
	}
	for _, query := range []string{"", "?!", "summarise this", "What is the text about?", "What is this about?"} {
		assert.Empty(t, search(t, s, query, 5), query)
	}
}

func TestSearchPrefersTheQuerysWording(t *testing.T) {
	for _, c := range []struct{ name, query, worse, better string }{
		{"a pair", "Where does a tax office stand?", "The office paid its tax.", "They paid tax, office rent and more."},
		{"a run, in another tense", "Who is the keeper?", "He met a keeper.", "For many years Ada was the keeper here."},
	} {
		s := open(t)
		add(t, s, record.L3, c.worse, c.better)
		add(t, s, record.L3, slices.Repeat([]string{"Gulls flew over rocks all day."}, 8)...)
		assert.Equal(t, []string{c.better, c.worse}, search(t, s, c.query, 5), c.name)
	}
}

func TestSearchAnswersFromTheSample(t *testing.T) {
	sample, err := os.ReadFile("../../../testdata/sample/lighthouse.txt")
	require.NoError(t, err)
	s := open(t)
	add(t, s, record.L3, string(sample))
	for question, answer := range map[string]string{
		"Who is the principal keeper of the lighthouse?": "Marit Oakes",
		"What is the name of the cat?":                   "Biscuit",
		"How many steps does the tower have?":            "142",
		"Where is the spare key to the oil store kept?":  "teapot",
		"What was the cargo of the Silver Heron?":        "oranges",
	} {
		assert.Contains(t, strings.Join(search(t, s, question, 1), ""), answer, question)
	}
}

func TestShorterRankingsStartLongerOnes(t *testing.T) {
	s := open(t)
	for i := range 2 * candidates {
		add(t, s, record.L3, fmt.Sprint(strings.Repeat("so ", i%7), []string{"the lamp ", "lamp the "}[i%2], i))
	}
	all := search(t, s, "the lamp", 1000)
	require.Len(t, all, 2*candidates)
	assert.Equal(t, []string{"the lamp 0", "the lamp 14"}, all[:2], "ties go by ID")
	for _, limit := range []int{1, 5, candidates, candidates + 1} {
		assert.Equal(t, all[:limit], search(t, s, "the lamp", limit))
	}
	assert.Empty(t, search(t, s, "the lamp", -1))
}

func TestQueriesAreNeverSyntax(t *testing.T) {
	s := open(t)
	add(t, s, record.L3, "lamp", "oil", "lampshade")
	pieces := strings.Fields("\" ' * ^ : ( ) { } - + , ; -- % _ \\ \x00 \xff ＂ ″ AND OR NOT NEAR( terms:")
	rng := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		query := ""
		for _, word := range []string{"lamp", "oil", ""} {
			for range rng.IntN(4) {
				query += " " + pieces[rng.IntN(len(pieces))]
			}
			query += " " + word + pieces[rng.IntN(16)]
		}
		require.Equal(t, []string{"lamp", "oil"}, search(t, s, query, 5), "%q", query)
	}
}

func TestLongQueryIsSearchedByItsEnds(t *testing.T) {
	s := open(t)
	add(t, s, record.L3, "first", "last")
	var middle strings.Builder
	for i := range 50_000 {
		fmt.Fprint(&middle, " w", i)
	}
	assert.Equal(t, []string{"first", "last"}, search(t, s, "first"+middle.String()+" last", 5))
	assert.Empty(t, search(t, s, strings.Repeat("the ", 50_000), 5))
	assert.Empty(t, search(t, s, strings.Repeat("x", 100_000), 5))
}

func TestNoCommandIsRecalledOrSampled(t *testing.T) {
	s := open(t)
	for i := range 10 {
		add(t, s, record.L1, "command")
		add(t, s, record.L3, fmt.Sprint(i))
	}
	assert.Equal(t, []string{"3"}, search(t, s, "command 3", 5))
	for n, want := range map[int]string{-1: "", 0: "", 1: "0", 3: "036", 5: "02468", 99: "0123456789"} {
		spans, err := s.Documents(Asker{}).Sample(t.Context(), n)
		require.NoError(t, err)
		got := ""
		for _, span := range spans {
			got += span.Text
		}
		assert.Equal(t, want, got, n)
	}
}

// BenchmarkIndex cuts and indexes synthetic prose of a novel's size, then ten
// times as much. The ratio should be under 12.
func BenchmarkIndex(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 0))
	zipf := rand.NewZipf(rng, 1.2, 4, 30_000)
	var prose strings.Builder
	for i := 1; prose.Len() < 12_000_000; i++ {
		fmt.Fprintf(&prose, " W%x", 7*zipf.Uint64())
		if i%20 == 0 {
			prose.WriteString("!\n")
		}
	}
	index := func(text string, times int) float64 {
		start := time.Now()
		for range times {
			s := open(b)
			add(b, s, record.L3, text)
			require.NoError(b, s.Close())
		}
		return time.Since(start).Seconds() / float64(times)
	}
	var short, long float64
	for b.Loop() {
		short += index(prose.String()[:prose.Len()/10], 10)
		long += index(prose.String(), 1)
	}
	b.ReportMetric(1000*short/float64(b.N), "ms/novel")
	b.ReportMetric(long/short, "tenfold/novel")
}
