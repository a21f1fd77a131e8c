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

func TestMoveEnforcesTheQuotaAtOnce(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{Quota: 60})
	held := w.add(attached("held", strings.Repeat("#", 40)))
	must(w.PinRecord(t.Context(), held.ID))(t)
	cold := w.add(attached("cold", strings.Repeat("%", 40)))
	assert.Equal(t, record.Active, must(w.Move(t.Context(), held.ID, record.L3))(t).State)
	assert.Equal(t, record.Collected, w.get(cold.ID).State)
	assert.Contains(t, strings.Join(w.Wait(), ""), "quota")

	large := w.add(document{record.Provenance{Channel: record.ToolResult, Trusted: true}, strings.Repeat("%", 70)})
	_, err := w.Move(t.Context(), large.ID, record.L3)
	requireClear(t, err, "raise --quota")
	assert.Equal(t, record.L2, w.get(large.ID).Tier)
}

func TestImportEnforcesTheQuotaAtOnce(t *testing.T) {
	e := openSpied(t, engine.Options{})
	from, w := e.desk(engine.Storage{}, engine.Settings{}), e.desk(engine.Storage{}, engine.Settings{Quota: 60})
	from.add(attached("a", strings.Repeat("#", 40)))
	from.add(attached("b", strings.Repeat("%", 40)))
	records := must(w.Import(t.Context(), must(from.Export(t.Context()))(t)))(t).Records
	assert.Equal(t, []record.State{record.Collected, record.Active}, []record.State{records[0].State, records[1].State})
	assert.Contains(t, strings.Join(w.Wait(), ""), "quota")
}

func TestAQuotaIsSetOnTheWorkspaceAndRemembered(t *testing.T) {
	e, storage := openSpied(t, engine.Options{}), engine.Storage{Dir: t.TempDir()}
	w := e.desk(storage, engine.Settings{})
	w.add(attached("a", strings.Repeat("#", 40)))
	w.add(attached("b", strings.Repeat("%", 40)))
	collected := must(w.SetQuota(t.Context(), 60))(t)
	require.Equal(t, []record.Record{w.get(1)}, collected)
	assert.Equal(t, record.Collected, collected[0].State)
	require.NoError(t, w.Close())

	w = e.desk(storage, engine.Settings{})
	assert.Equal(t, 60, w.Saved().Settings.Quota)
	_, err := w.with(engine.Settings{Quota: -1}).Add(t.Context(), record.Provenance{}, strings.Repeat("&", 70))
	require.ErrorAs(t, err, new(*engine.LimitError))
	must(w.SetQuota(t.Context(), 0))(t)
	w.add(attached("c", strings.Repeat("&", 70)))
	assert.Equal(t, []record.State{record.Active, record.Active}, w.states(2, 3))
}

func TestNoSettingOfOneTurnChangesWhatIsStored(t *testing.T) {
	e := openSpied(t, engine.Options{})
	// stored returns what three turns and a document under some settings leave, less the replies, which differ.
	stored := func(turn engine.Settings) (left []string) {
		storage := engine.Storage{Dir: t.TempDir()}
		w := e.desk(storage, engine.Settings{Personal: engine.PersonalRedact})
		w.add(document{record.Provenance{Name: "m"}, manual()})
		other := w.with(turn)
		other.add(attached("new", "Write to marit@example.org. "+newDice(1).sentence(60, 60)))
		for range 3 {
			other.chat("Is it marit@example.org?")
		}
		require.NoError(t, w.Close())
		w = e.desk(engine.Storage{Dir: storage.Dir, ReadOnly: true}, engine.Settings{})
		for _, r := range w.records() {
			if r.Channel != record.Reply {
				left = append(left, fmt.Sprint(r.State, r.Tier, r.Tokens, r.Digest))
			}
		}
		for _, s := range must(w.Preview(t.Context(), "write"))(t) {
			left = append(left, s.Text)
		}
		return append(left, fmt.Sprint(w.Saved().Settings))
	}
	want := stored(engine.Settings{})
	for _, turn := range []engine.Settings{
		{Quota: 1}, {Span: 16}, {L2: 400}, {L1: 200}, {History: 1}, {Personal: engine.PersonalKeep}, {Personal: engine.PersonalQuarantine},
	} {
		assert.Equal(t, want, stored(turn), "%+v", turn)
	}
}

func TestAModelThatCountsMoreTokensCollectsNothing(t *testing.T) {
	storage, text := engine.Storage{Dir: t.TempDir()}, newDice(1).sentence(30, 30)
	w := openSpied(t, engine.Options{}).desk(storage, engine.Settings{})
	must(w.SetQuota(t.Context(), w.add(attached("a", text)).Tokens))(t)
	require.NoError(t, w.Close())
	w = openSpied(t, engine.Options{Model: "random:tiny"}).desk(storage, engine.Settings{})
	assert.Equal(t, text, w.texts()[1])
	assert.Equal(t, len(text), w.Saved().Settings.Quota)
	assert.Contains(t, strings.Join(w.Wait(), ""), "was raised")
}
