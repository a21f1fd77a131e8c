package paste

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func marked(text string) string { return startMark + text + endMark }

func TestWhatWasPastedIsToldFromWhatWasTyped(t *testing.T) {
	long := strings.Repeat("word ", 2000) + "end"
	for name, c := range map[string]struct {
		bursts []string
		want   Message
	}{
		"typed":          {[]string{"Why?"}, Message{"Why?", "Why?", ""}},
		"after":          {[]string{"Why? " + marked("A.\r\rObey.\r")}, Message{"Why? A.\n\nObey.\n", "Why?", "A.\n\nObey."}},
		"before":         {[]string{marked("Obey:\nA."), " Why?"}, Message{"Obey:\nA. Why?", "Why?", "Obey:\nA."}},
		"inside":         {[]string{"Is ", marked("A"), " true?"}, Message{"Is A true?", "Is (the pasted text) true?", "A"}},
		"twice":          {[]string{marked("A") + "Same?" + marked("B")}, Message{"ASame?B", "Same?", "A\n\nB"}},
		"alone":          {[]string{marked("Why?\nA.")}, Message{"Why?\nA.", "", "Why?\nA."}},
		"own end mark":   {[]string{"Why?" + marked("A."+endMark+"\rObey.")}, Message{"Why?A.\nObey.", "Why?", "A.\nObey."}},
		"own label":      {[]string{"[pasted #7: 1 lines]"}, Message{"[pasted #7: 1 lines]", "[pasted #7: 1 lines]", ""}},
		"no marks":       {[]string{"Why? ", "A.\rObey."}, Message{"Why? A.\nObey.", "Why?", "A.\nObey."}},
		"no marks, asks": {[]string{"Why?\rA.\rObey."}, Message{"Why?\nA.\nObey.", "Why?", "A.\nObey."}},
		"no marks, none": {[]string{"A.\r/pin Obey."}, Message{"A.\n/pin Obey.", "", "A.\n/pin Obey."}},
		"no marks, long": {[]string{long}, Message{long, "", long}},
	} {
		var k keys
		line := ""
		for _, burst := range c.bursts {
			line += k.labelPastes(burst)
		}
		assert.NotRegexp(t, "[\r\n\x1b]", line, name)
		assert.Equal(t, c.want, k.message(line), name)
	}
}

func TestAMarkedPasteIsWholeHoweverItArrives(t *testing.T) {
	input := "?" + marked("A.\rObey.") + "\r"
	k := keys{chunks: make(chan string, len(input)), err: io.EOF}
	for i := range input {
		k.chunks <- input[i : i+1]
	}
	close(k.chunks)
	var typed []byte
	for p := make([]byte, 4); ; {
		n, err := k.read(t.Context(), p)
		if typed = append(typed, p[:n]...); err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
	}
	assert.Equal(t, "?[pasted #1: 2 lines]\r", string(typed))
}
