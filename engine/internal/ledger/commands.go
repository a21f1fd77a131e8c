package ledger

import (
	"context"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// Standing is the commands that come before every message.
type Standing struct {
	Commands []triage.Command
	Records  []record.ID // one for each command
	// Withheld counts those that the asker may not see.
	Withheld int
}

// Commands replays the records of L1 through triage.
func (l *Ledger) Commands(ctx context.Context, a Asker) (Standing, error) {
	selection := l.store.Commands(a)
	records, err := selection.Records(ctx)
	if err != nil {
		return Standing{}, err
	}
	standing, err := replay(ctx, l.store, records)
	if err != nil {
		return Standing{}, err
	}
	size, err := selection.Size(ctx)
	standing.Withheld = size.Withheld
	return standing, err
}

func replay(ctx context.Context, s *store.Store, records []record.Record) (standing Standing, err error) {
	for _, r := range records {
		text, err := s.Text(ctx, r.ID)
		if err != nil {
			return Standing{}, err
		}
		if command, ok := triage.Replay(r, text); ok {
			standing.Commands, standing.Records = append(standing.Commands, command), append(standing.Records, r.ID)
		}
	}
	return standing, nil
}

// isCommand reports whether a record's provenance makes it a standing command, in force or not.
func isCommand(r record.Record) bool {
	return r.Turn == 0 && triage.Platform(r.Provenance, "", r.Tokens).Tier == record.L1
}
