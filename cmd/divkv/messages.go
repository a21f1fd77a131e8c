package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	maxLineBytes = 16 << 20
	// pasteGap is less than anyone takes to type a line.
	pasteGap = 30 * time.Millisecond
)

// messages reads a message a line or, with pastes, one for all the lines that arrive together.
type messages struct {
	lines  chan string
	err    error // once lines is closed
	pastes bool
	line   int // the last that was returned
}

func readMessages(ctx context.Context, in io.Reader, pastes bool) *messages {
	m := &messages{lines: make(chan string), pastes: pastes}
	go func() {
		defer close(m.lines)
		scanner := bufio.NewScanner(in)
		scanner.Split(anyLineEnd())
		for scanner.Buffer(nil, maxLineBytes); scanner.Scan(); {
			select {
			case m.lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
		if m.err = scanner.Err(); errors.Is(m.err, bufio.ErrTooLong) {
			m.err = fmt.Errorf("a line is over the limit of %d MiB", maxLineBytes>>20)
		}
	}()
	return m
}

// anyLineEnd splits at LF, CRLF or CR. It never waits for what follows a CR.
func anyLineEnd() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		if n := bytes.IndexAny(data[start:], "\r\n"); n >= 0 {
			afterCR = data[start+n] == '\r'
			return start + n + 1, data[start : start+n], nil
		} else if atEOF && len(data) > start {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

// next returns io.EOF at the end.
func (m *messages) next(ctx context.Context) (string, error) {
	var lines []string
	var pause <-chan time.Time
	for {
		select {
		case line, more := <-m.lines:
			if !more && lines == nil {
				return "", cmp.Or(ctx.Err(), m.err, io.EOF)
			} else if more {
				lines, pause, m.line = append(lines, line), time.After(pasteGap), m.line+1
			}
			if more && m.pastes {
				continue
			}
		case <-pause:
		case <-ctx.Done():
			return "", ctx.Err()
		}
		return strings.Join(lines, "\n"), nil
	}
}
