package paste

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// What xterm's bracketed paste mode sends, and what turns it on and off.
const (
	startMark, endMark = "\x1b[200~", "\x1b[201~"
	marksOn, marksOff  = "\x1b[?2004h", "\x1b[?2004l"
)

const (
	ctrlC, ctrlD = "\x03", "\x04"
	// burstGap is less than anyone takes to type a line, and markGap more than a network splits a mark by.
	burstGap, markGap = 30 * time.Millisecond, 500 * time.Millisecond
	// burstBytes is more than anyone types at once, and less than the editor's longest line.
	burstBytes    = 1024
	maxPasteBytes = 16 << 20
)

// ErrInterrupted is the error of a read that Ctrl-C ended.
var ErrInterrupted = errors.New("interrupted")

// clip is one paste.
type clip struct {
	text   string
	marked bool
}

// keys is a terminal's input with a label, such as "[pasted #1: 12 lines]", in the place of each paste. The
// line editor so never takes pasted text for keys, and the user can type around a paste or delete it.
type keys struct {
	chunks  chan string
	err     error // once chunks is closed
	pending string
	clips   []clip
}

var label = regexp.MustCompile(`\[pasted #(\d+): [^\]]*\]`)

// pump reads until the input ends or done is closed.
func (k *keys) pump(in io.Reader, done <-chan struct{}) {
	defer close(k.chunks)
	buffer := make([]byte, 1<<16)
	for k.err == nil {
		var n int
		if n, k.err = in.Read(buffer); n == 0 {
			continue
		}
		select {
		case k.chunks <- string(buffer[:n]):
		case <-done:
			return
		}
	}
}

func (k *keys) read(ctx context.Context, p []byte) (int, error) {
	for k.pending == "" {
		burst, err := k.burst(ctx)
		if err != nil {
			return 0, err
		}
		// Ctrl-D that was typed ahead, before the terminal became raw, arrives as NUL.
		k.pending = strings.ReplaceAll(k.labelPastes(burst), "\x00", ctrlD)
		if strings.Contains(k.pending, ctrlC) {
			return 0, ErrInterrupted
		}
	}
	n := copy(p, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

// burst returns a key, or all the input that arrives together. It never ends inside a marked paste.
func (k *keys) burst(ctx context.Context) (string, error) {
	var burst strings.Builder
	var pause <-chan time.Time
	for inPaste := false; ; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-pause:
			return burst.String(), nil
		case chunk, more := <-k.chunks:
			switch {
			case !more && burst.Len() == 0:
				return "", k.err
			case !more:
				return burst.String(), nil
			case chunk == ctrlC:
				return "", ErrInterrupted
			case burst.Len() > maxPasteBytes:
				return "", fmt.Errorf("a paste is over the limit of %d MiB; give it as a file", maxPasteBytes>>20)
			}
			burst.WriteString(chunk)
			tail := burst.String()[max(burst.Len()-len(chunk)-len(startMark), 0):]
			if start, end := strings.LastIndex(tail, startMark), strings.LastIndex(tail, endMark); start != end {
				inPaste = start > end
			}
			switch {
			case inPaste:
				pause = nil
			case endsInPartOfMark(tail):
				pause = time.After(markGap)
			case pause != nil || burst.Len() > len(startMark) || strings.ContainsAny(chunk, "\r\n"):
				pause = time.After(burstGap)
			default:
				return burst.String(), nil
			}
		}
	}
}

func endsInPartOfMark(text string) bool {
	at := strings.LastIndex(text, startMark[:1])
	return at >= 0 && strings.HasPrefix(startMark, text[at:])
}

// labelPastes puts a label in the place of each paste in a burst.
func (k *keys) labelPastes(burst string) string {
	pieces := strings.Split(burst, startMark)
	if len(pieces) == 1 {
		// With no marks, what cannot have been typed is several lines at once, or a long one.
		text := strings.TrimRight(burst, "\r\n\x00"+ctrlC+ctrlD)
		if !strings.ContainsAny(text, "\r\n") && len(text) <= burstBytes {
			return burst
		}
		return k.keep(clip{text: text}) + burst[len(text):]
	}
	for i, piece := range pieces[1:] {
		// The last end mark counts, so that text which holds one cannot end its own paste.
		text, after := piece, ""
		if end := strings.LastIndex(piece, endMark); end >= 0 {
			text, after = piece[:end], piece[end+len(endMark):]
		}
		pieces[i+1] = k.keep(clip{text: strings.ReplaceAll(text, endMark, ""), marked: true}) + after
	}
	return strings.Join(pieces, "")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// keep returns the label of a paste.
func (k *keys) keep(c clip) string {
	c.text = lineEnds.Replace(c.text)
	k.clips = append(k.clips, c)
	if breaks := strings.Count(strings.TrimSpace(c.text), "\n"); breaks > 0 {
		return fmt.Sprintf("[pasted #%d: %d lines]", len(k.clips), breaks+1)
	}
	return fmt.Sprintf("[pasted #%d: %d characters]", len(k.clips), utf8.RuneCountInString(c.text))
}

// message puts the pastes back into a line that the editor returned.
func (k *keys) message(line string) Message {
	var whole strings.Builder
	var typed, pasted []string
	marked, from := false, 0
	for _, at := range label.FindAllStringSubmatchIndex(line, -1) {
		n, _ := strconv.Atoi(line[at[2]:at[3]])
		if n < 1 || n > len(k.clips) {
			continue
		}
		c := k.clips[n-1]
		whole.WriteString(line[from:at[0]] + c.text)
		typed, pasted = appendText(typed, line[from:at[0]]), appendText(pasted, c.text)
		marked, from = marked || c.marked, at[1]
	}
	whole.WriteString(line[from:])
	m := Message{
		Whole:   whole.String(),
		Request: strings.Join(appendText(typed, line[from:]), " (the pasted text) "),
		Pasted:  strings.Join(pasted, "\n\n"),
	}
	if first, rest := FirstLine(m.Pasted); m.Request == "" && !marked && rest != "" && (Asks(first) || Introduces(first)) {
		m.Request, m.Pasted = first, rest
	}
	return m
}

func appendText(texts []string, text string) []string {
	if text = strings.TrimSpace(text); text != "" {
		return append(texts, text)
	}
	return texts
}
