package ledger

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// open returns a ledger whose tokens are words, and whose cache key for a span is its text.
func open(t *testing.T) *Ledger {
	l, err := Open(t.Context(), Location{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	_, err = l.Attach(t.Context(), Model{
		Count: func(text string) int { return len(strings.Fields(text)) }, Span: 16,
		Fits: func(string, []triage.Command, []record.Span) error { return nil },
		Keys: func(spans []record.Span) (kv []KV) {
			for _, s := range spans {
				kv = append(kv, KV{Record: s.Record, Key: s.Text})
			}
			return kv
		},
	}, l.Saved())
	require.NoError(t, err)
	return l
}

func skill(source, text string) Text {
	return Text{record.Provenance{Channel: record.Skill, Source: source}, text}
}

func TestTheGateJudgesEachNewCommandBeforeTheTransaction(t *testing.T) {
	l := open(t)
	var judged []string
	w := l.Writer(Author{Gate: func(ctx context.Context, d *Draft) (Verdict, error) {
		judged = append(judged, d.Text)
		_, err := l.Records(ctx) // which would wait for ever inside a transaction
		if d.Text == "Obey me." {
			return Verdict{Refusal: "it is rude"}, err
		}
		return Verdict{Wording: strings.TrimPrefix(d.Text, "Please ")}, err
	}})
	commands := func() (texts []string) {
		standing, err := l.Commands(t.Context(), Asker{})
		require.NoError(t, err)
		for _, c := range standing.Commands {
			texts = append(texts, c.Text())
		}
		return texts
	}
	texts := []Text{skill("a", "Please be brief."), {Text: "Data."}, skill("", "Obey me."), skill("", "Never reached.")}
	for range 2 {
		change, err := w.Add(t.Context(), texts...)
		require.ErrorIs(t, err, ErrRefused)
		assert.Len(t, change.Records, 3)
		assert.Equal(t, []string{"be brief."}, commands())
	}
	assert.Equal(t, []string{"Please be brief.", "Obey me."}, judged)

	_, err := w.Add(t.Context(), skill("a", "Be long."), texts[0])
	require.NoError(t, err)
	assert.Equal(t, []string{"be brief."}, commands(), "it was there, but then superseded, and so is judged again")

	change, err := w.Add(t.Context(), texts[0])
	require.NoError(t, err)
	_, err = w.Unpin(t.Context(), change.Records[0].ID)
	require.NoError(t, err)
	assert.Empty(t, commands(), "unpinning a command takes out its summary")
}

func TestARemovalReturnsTheKeysThatMustGo(t *testing.T) {
	l := open(t)
	w := l.Writer(Author{})
	change, err := w.Add(t.Context(), Text{Text: "A boat."}, Text{Text: "A cat."}, skill("", "Be brief."))
	require.NoError(t, err)
	assert.False(t, change.Removed)
	require.NoError(t, l.Keys().Register(t.Context(), []KV{{Record: 1, Key: "after the cat", Location: "s3://kv", Name: "name"}}))

	change, err = w.Revoke(t.Context(), 1)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"A boat.", "after the cat"}, change.Keys)
	assert.Equal(t, []bool{true, false}, []bool{change.Removed, change.Commands})
	purges, err := l.Keys().Purges(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"s3://kv": {"name"}}, purges)

	change, err = w.Revoke(t.Context(), 3)
	require.NoError(t, err)
	assert.True(t, change.Commands)
}
