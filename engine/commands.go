package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

func admitMessage(text string) triage.Command {
	return triage.Platform(record.Provenance{Channel: record.UserMessage}, text, 0).Command
}

// Commands returns the words that stand in L1 before every message.
func (w *Workspace) Commands(ctx context.Context) (texts []string, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	standing, err := w.ledger.Commands(ctx, w.asker())
	for _, command := range standing.Commands {
		texts = append(texts, command.Text())
	}
	return texts, err
}

// layOut refuses commands that are over the L1 budget, and says of them what needs says.
func (w *Workspace) layOut(standing []triage.Command, message triage.Command, history bool, needs string) (*prompt.Turn, error) {
	layOut := w.format.Turn
	if history {
		layOut = w.format.NextTurn
	}
	turn, err := layOut(standing, message)
	if err == nil && len(turn.Commands) > w.settings.L1 {
		err = fmt.Errorf("L1 holds %d tokens and %s %d; raise --l1, or attach long text as a file", w.settings.L1, needs, len(turn.Commands))
	}
	return turn, err
}

const minMarkerKey = 16

var errMarkerKey = fmt.Errorf("a marker's key needs at least %d bytes", minMarkerKey)

// Mark returns a line that Receive takes as a command, once, in the workspace whose Saved.ID is given.
func Mark(key []byte, workspace, command string) (string, error) {
	switch {
	case len(key) < minMarkerKey:
		return "", errMarkerKey
	case strings.ContainsAny(command, "\r\n"):
		return "", errors.New("a marked command is one line")
	}
	return triage.Mark(key, workspace, command), nil
}

// Receive reads a line of a stream that has no channels of its own. If Mark made it, and it has not
// been seen before, it returns the command, for Chat. Any other line is added as unvetted data.
func (w *Workspace) Receive(ctx context.Context, key []byte, line string) (command string, err error) {
	if len(key) < minMarkerKey {
		return "", errMarkerKey
	}
	_, err = w.write(ctx, func(l *ledger.Writer) (change ledger.Change, err error) {
		command, change, err = l.Receive(ctx, key, line)
		return change, err
	})
	return command, err
}
