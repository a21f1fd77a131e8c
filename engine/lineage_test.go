package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

func (w desk) states(ids ...record.ID) (states []record.State) {
	for _, id := range ids {
		states = append(states, w.get(id).State)
	}
	return states
}

func (w desk) with(settings engine.Settings) desk { return desk{must(w.With(settings))(w.t), w.t} }

// manual has a paragraph on each of topic0x to topic29x, and fits no view.
func manual() string {
	var text strings.Builder
	for i := range 30 {
		fmt.Fprintf(&text, "On topic%dx the price is 10. %s\n\n", i, newDice(i).sentence(30, 40))
	}
	return text.String()
}

func TestOnlyRepliesThatReadAChangedSpanAreSuperseded(t *testing.T) {
	const active, superseded = record.Active, record.Superseded
	e, from := openSpied(t, engine.Options{}), record.Provenance{Name: "m", Source: "m"}
	type edit = func(text string) string
	dearer := func(topic string) edit {
		return func(text string) string {
			return strings.Replace(text, topic+" the price is 10", topic+" the price is 100", 1)
		}
	}
	appended := func(text string) string { return text + "No." }
	shifted := func(text string) string { return newDice(0).sentence(50, 50) + " " + text }
	for name, c := range map[string]struct {
		changes []edit
		labels  record.Sensitivity
		want    []record.State // of the replies on topics 3 and 29
	}{
		"one character":         {changes: []edit{dearer("topic3x")}, want: []record.State{superseded, active}},
		"what neither read":     {changes: []edit{dearer("topic15x")}, want: []record.State{active, active}},
		"in a later version":    {changes: []edit{dearer("topic15x"), dearer("topic29x")}, want: []record.State{active, superseded}},
		"a line at the end":     {changes: []edit{appended}, want: []record.State{active, superseded}},
		"all cuts moved":        {changes: []edit{shifted}, want: []record.State{active, active}},
		"the same, made secret": {changes: []edit{strings.Clone}, labels: record.Secret, want: []record.State{superseded, superseded}},
	} {
		w, text := e.desk(engine.Storage{}, engine.Settings{L2: 400}), manual()
		latest := w.add(document{from, text})
		replies := []record.ID{w.chat("topic3x").Record, w.chat("topic29x").Record}
		moved := e.desk(engine.Storage{}, engine.Settings{Span: 100})
		must(moved.Import(t.Context(), must(w.Export(t.Context()))(t)))(t)
		for _, change := range c.changes {
			text = change(text)
			next := document{from, text}
			next.Sensitivity = c.labels
			latest = w.add(next)
			moved.add(next)
		}
		assert.Equal(t, c.want, w.states(replies...), name)
		assert.Equal(t, c.want, moved.states(replies...), "%s, after an export", name)
		must(w.Revoke(t.Context(), latest.ID))(t)
		assert.Len(t, w.records(), 2, "%s: revoking leaves only the messages", name)
	}
}

func TestUnpinningDeletesNothing(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{})
	pin := must(w.Pin(t.Context(), record.Constraint, "Never exceed 5%."))(t)
	held := must(w.PinRecord(t.Context(), w.add(attached("held", "The boat.")).ID))(t)
	reply, texts := w.chat("boat").Record, w.texts()

	for _, id := range []record.ID{pin.ID, held.ID} {
		r := must(w.Unpin(t.Context(), id))(t)
		assert.Equal(t, []any{record.L3, false}, []any{r.Tier, r.Pinned})
		assert.Contains(t, w.actions(id), record.Unpin)
		_, err := w.Unpin(t.Context(), id)
		requireClear(t, err, "is not pinned")
	}
	assert.Empty(t, must(w.Commands(t.Context()))(t))
	assert.Equal(t, []string{"held"}, w.recalled("exceed"), "its words are not data either")
	assert.Equal(t, texts, w.texts())
	assert.Equal(t, record.Active, w.get(reply).State)

	must(w.PinRecord(t.Context(), pin.ID))(t)
	assert.Equal(t, []string{"Constraint: Never exceed 5%."}, must(w.Commands(t.Context()))(t))
}

func TestAfterCondensingOneTextIsReadWithTheFilesOwnLines(t *testing.T) {
	e, storage := openSpied(t, engine.Options{}), engine.Storage{Dir: t.TempDir()}
	var lines []string
	for i := range 24 {
		lines = append(lines, fmt.Sprintf("Line %d has a boat.", i+1))
	}
	file := document{record.Provenance{Name: "a", Source: "a"}, strings.Join(lines, "\n")}
	requireReads := func(w desk, id record.ID) {
		t.Helper()
		view := must(w.Preview(t.Context(), "boat"))(t)
		require.NotEmpty(t, view)
		for _, s := range view {
			require.Equal(t, id, s.Record)
			require.True(t, strings.HasPrefix(s.Text, lines[s.FirstLine-1]) && strings.HasSuffix(s.Text, lines[s.LastLine-1]), "%+v", s)
		}
	}
	w := e.desk(storage, engine.Settings{Span: 100})
	original := w.add(file)
	denser := must(w.Condense(t.Context(), original.ID, 0.4))(t).Record
	requireReads(w, denser.ID)
	must(w.PinRecord(t.Context(), original.ID))(t)
	requireReads(w, original.ID)
	must(w.Unpin(t.Context(), original.ID))(t)

	imported := e.desk(engine.Storage{}, engine.Settings{})
	must(imported.Import(t.Context(), must(w.Export(t.Context()))(t)))(t)
	requireReads(imported, denser.ID)
	assert.Len(t, must(imported.Revoke(t.Context(), denser.ID))(t).Records, 1)
	requireReads(imported, original.ID)

	require.NoError(t, w.Close())
	w = e.desk(storage, engine.Settings{Span: 50})
	requireReads(w, denser.ID)
	reply := w.chat("boat").Record
	file.text += "\nAnd a cat."
	w.add(file)
	assert.Equal(t, []record.State{record.Superseded, record.Superseded}, w.states(denser.ID, reply))
}
