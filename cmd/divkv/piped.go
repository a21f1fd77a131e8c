package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/divkv/divkv/internal/textfile"
)

// A parent may leave standard input open and never write to it, which nothing tells from a slow pipeline. So
// ask waits for a first byte only so long: longer if the pipe would be its only data.
var patienceWithData, patienceAlone = 2 * time.Second, 10 * time.Second

var errLateInput = errors.New("standard input was written to too late, so the answer has not read it; give -f - to wait for it")

// pipe is standard input that no flag names.
type pipe struct {
	input *bufio.Reader
	// opened says, once, whether a first byte came or the input ended.
	opened chan bool
}

// watchPipe starts to wait for the first byte.
func (c *console) watchPipe() *pipe {
	p := &pipe{input: bufio.NewReader(c.in), opened: make(chan bool, 1)}
	go func() {
		_, err := p.input.Peek(1) // it also fails under nohup, which makes the input unreadable
		p.opened <- err == nil
	}()
	return p
}

// read returns the text that was piped in, if there is any.
func (p *pipe) read(ctx context.Context, c *console, patience time.Duration) ([]textfile.File, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(patience):
		c.notef("standard input is open and was silent for %s, so it is not read; -f - waits for it, and </dev/null does not", patience)
		return nil, nil
	case written := <-p.opened:
		if !written {
			return nil, nil
		}
	}
	text, err := interruptible(ctx, func() (string, error) { return textfile.Decode("standard input", p.input) })
	if err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	files, _, err := textfile.Read("-", strings.NewReader(text), textfile.Options{})
	return files, err
}

// checkSilent reports input that came after read had given up.
func (p *pipe) checkSilent() error {
	select {
	case written := <-p.opened:
		if written {
			return errLateInput
		}
	default:
	}
	return nil
}

// isInput reports whether a path is standard input, as "-" and /dev/stdin are.
func (c *console) isInput(path string) bool {
	if path == "-" {
		return true
	}
	in, ok := c.in.(*os.File)
	if !ok {
		return false
	}
	input, err := in.Stat()
	return err == nil && isSameFile(path, input)
}

func isSameFile(path string, other os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}
