package output

import (
	"flag"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

// joined draws text from few pieces, so that stop strings overlap it and each other often.
func joined(least, most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), least, most), func(s []string) string { return strings.Join(s, "") })
}

// stream adds the bytes in random pieces, and returns what was taken, and how many bytes went in.
func stream(t *rapid.T, stops []string, raw string) (taken string, fed int, stopped bool) {
	text := newText(stops, rapid.IntRange(0, 64).Draw(t, "room"))
	var chunks [][]byte
	for fed < len(raw) && !stopped {
		n := rapid.IntRange(0, min(5, len(raw)-fed)).Draw(t, "token")
		stopped = text.Add([]byte(raw[fed : fed+n]))
		fed, chunks = fed+n, append(chunks, text.Take())
	}
	text.End()
	for _, chunk := range append(chunks, text.Take()) {
		require.True(t, utf8.Valid(chunk), "%q", chunk)
		taken += string(chunk)
	}
	require.Equal(t, text.String(), taken)
	return taken, fed, stopped
}

func TestOnlyWholeCharactersAreTaken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := joined(0, 12, "a", "é", "灯", "🌊", "\xff", "\x80", "\xe7\x81", "\xf0").Draw(t, "raw") + "."
		taken, _, _ := stream(t, nil, raw)
		require.Equal(t, string([]rune(raw)), taken)
	})
}

func TestTheTextEndsBeforeItsFirstStopString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := joined(0, 20, "a", "b", "灯", "烁").Draw(t, "raw")
		stops := rapid.SliceOfN(joined(1, 4, "a", "b", "灯", "烁"), 1, 3).Draw(t, "stops")
		taken, fed, stopped := stream(t, stops, raw)
		end := fed
		for _, stop := range stops {
			if at := strings.Index(raw[:fed], stop); at >= 0 {
				end = min(end, at)
			}
		}
		require.Equal(t, raw[:end], taken)
		require.Equal(t, end < fed, stopped)
	})
}

func TestOnlyWhatMayStartAStopStringIsHeldBack(t *testing.T) {
	text := newText([]string{"END"}, 0)
	for _, step := range [][2]string{{"an E", "an "}, {"N", ""}, {"E", "EN"}, {"x\xe7", "Ex"}, {"\x81\xaf E", "灯 "}, {"\xf0\x9f", ""}} {
		require.False(t, text.Add([]byte(step[0])))
		require.Equal(t, step[1], string(text.Take()))
	}
	text.End()
	require.Equal(t, "E\ufffd", string(text.Take()))
}
