package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/textfile"
)

// fields are the typed fields, by the words that pin them.
var fields = map[string]record.Channel{
	"constraint": record.Constraint, "goal": record.Goal, "decision": record.Decision, "todo": record.PendingAction,
}

type chatFlags struct {
	turnFlags
	markerKeyFile string
	markerKey     []byte
}

func chatCommand(c *console) *cobra.Command {
	var t chatFlags
	cmd := &cobra.Command{
		Use: "chat [-f FILE|DIR]... [-w DIR]", Short: "Hold a conversation: each line of standard input is a turn",
		Long: `Hold a conversation: each line of standard input is a turn. A line that starts with /pin,
/goal, /decision or /todo pins its words in L1 instead. On a terminal, lines that are pasted
together are one message, and pin nothing. A turn that fails is reported and the next goes on;
the exit status is then 1.`,
		Args: takes(0, 0, "no argument"),
		RunE: action(func(ctx context.Context, _ []string) error { return t.run(ctx, c) }),
	}
	t.add(cmd.Flags())
	cmd.Flags().StringVar(&t.markerKeyFile, "marker-key", "", "read a raw stream: only lines from 'workspace mark' with this key file are messages, and all others data")
	return cmd
}

func (t *chatFlags) run(ctx context.Context, c *console) error {
	if err := t.generation.check(t.asJSON); err != nil {
		return err
	}
	if t.documents.usesInput() {
		return usagef("standard input holds the messages, so it cannot be a file too")
	}
	if t.markerKeyFile != "" {
		key, err := readKey(t.markerKeyFile)
		if t.markerKey = []byte(key); err != nil {
			return err
		} else if t.storage.Dir == "" {
			return usagef("--marker-key needs -w, which remembers the markers that were used")
		}
	}
	return t.with(ctx, c, func(e *engine.Engine) error {
		w, err := t.openWorkspace(ctx, c, e, t.settings.Mode)
		if err != nil {
			return err
		}
		defer closeWorkspace(c, w)
		return t.converse(ctx, c, e, w)
	})
}

func (t *chatFlags) converse(ctx context.Context, c *console, e *engine.Engine, w *engine.Workspace) error {
	terminal := isTerminal(c.in) && t.markerKey == nil
	if paste := w.Saved().Settings.Paste; !terminal && paste != "" && paste != engine.PastePermissive {
		c.warnf("--paste %s does nothing here: off a terminal, each line is a message", paste)
	}
	input, failed := readMessages(ctx, c.in, terminal), 0
	for {
		if terminal {
			fmt.Fprint(c.err, "> ")
		}
		message, err := input.next(ctx)
		switch {
		case errors.Is(err, io.EOF) && failed > 0:
			return fmt.Errorf("%d of the messages failed", failed)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if message, err = textfile.Decode("it", strings.NewReader(message)); err == nil && strings.TrimSpace(message) != "" {
			err = t.handle(ctx, c, e, w, message)
		}
		if ctx.Err() != nil {
			return err
		} else if err != nil {
			c.notef("divkv: line %d: %s", input.line, oneLine(err))
			failed++
		}
	}
}

func (t *chatFlags) handle(ctx context.Context, c *console, e *engine.Engine, w *engine.Workspace, line string) (err error) {
	if t.markerKey != nil {
		marked := strings.HasPrefix(line, "divkv-command-")
		if line, err = w.Receive(ctx, t.markerKey, line); line == "" {
			if marked && err == nil {
				c.warnf("a marked line is taken as data: it was changed, used before, or marked with another key or workspace")
			}
			return err
		}
	}
	line = strings.TrimRightFunc(line, unicode.IsSpace)
	word, text, _ := strings.Cut(line, " ")
	if word == "/pin" {
		word = "/constraint"
	}
	if name, slash := strings.CutPrefix(word, "/"); slash && fields[name].IsField() && !strings.Contains(line, "\n") {
		r, err := w.Pin(ctx, fields[name], strings.TrimSpace(text))
		if err == nil {
			c.notef("%s", strings.TrimSuffix(fmt.Sprintf("%s %s is %s in %s; %s", r.Channel, r.ID, r.State, r.Tier, r.Note), "; "))
		}
		return err
	}
	result, err := t.answer(ctx, c, e, w.Chat, line)
	if err != nil || !t.asJSON {
		return err
	}
	return c.printJSON(result)
}
