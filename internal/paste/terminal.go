package paste

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Message is what a user entered at once.
type Message struct {
	// Whole has the pasted text where it stood.
	Whole string
	// Request is what was typed or, in a paste with no marks and nothing typed, a first line that asks.
	// Pasted is the rest. Either may be empty.
	Request, Pasted string
}

// Append returns the message with one more line.
func (m Message) Append(line Message) Message {
	join := func(a, b string) string { return strings.TrimSpace(a + "\n" + b) }
	return Message{Whole: join(m.Whole, line.Whole), Request: join(m.Request, line.Request), Pasted: join(m.Pasted, line.Pasted)}
}

// Terminal reads messages, with line editing and a history.
type Terminal struct {
	in, screen *os.File
	keys       keys
	editor     *term.Terminal
	read       func([]byte) (int, error) // the editor's input, during Next
	done       chan struct{}
}

// OpenTerminal asks a terminal to mark what is pasted, until Close. What the user enters is shown on screen.
func OpenTerminal(in, screen *os.File, prompt string) (*Terminal, error) {
	if _, err := io.WriteString(screen, marksOn); err != nil {
		return nil, err
	}
	t := &Terminal{in: in, screen: screen, keys: keys{chunks: make(chan string)}, done: make(chan struct{})}
	t.editor = term.NewTerminal(editorStreams{t, screen}, prompt)
	go t.keys.pump(in, t.done)
	return t, nil
}

type editorStreams struct {
	terminal *Terminal
	io.Writer
}

func (s editorStreams) Read(p []byte) (int, error) { return s.terminal.read(p) }

// Next returns io.EOF after Ctrl-D, and ErrInterrupted after Ctrl-C. The terminal is raw only while it waits.
func (t *Terminal) Next(ctx context.Context) (_ Message, err error) {
	cooked, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return Message{}, err
	}
	defer func() { err = errors.Join(err, term.Restore(int(t.in.Fd()), cooked)) }()
	if width, height, err := term.GetSize(int(t.screen.Fd())); err == nil && width > 0 {
		if err := t.editor.SetSize(width, height); err != nil {
			return Message{}, err
		}
	}
	t.read = func(p []byte) (int, error) { return t.keys.read(ctx, p) }
	line, err := t.editor.ReadLine()
	if err != nil {
		_, _ = io.WriteString(t.screen, "\r\n") // only to leave the prompt's line
		return Message{}, err
	}
	return t.keys.message(line), nil
}

// Close turns the marks off.
func (t *Terminal) Close() error {
	close(t.done)
	_, err := io.WriteString(t.screen, marksOff)
	return err
}
