package cut

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzSpans(f *testing.F) {
	f.Add("Title\r\n\r\nMrs. Gow said “no?” 他说：“灯亮了。”船\nx", uint8(12))
	f.Fuzz(func(t *testing.T, text string, target uint8) {
		end := 0
		for _, span := range Spans(text, int(target), func(s string) int { return len(s) }) {
			require.Empty(t, strings.TrimSpace(text[end:span.Start]))
			require.Equal(t, text[span.Start:span.End], span.Text)
			require.True(t, len(span.Text) <= int(target) || utf8.RuneCountInString(span.Text) == 1, "%q", span.Text)
			end = span.End
		}
		require.Empty(t, strings.TrimSpace(text[end:]))
	})
}
