package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
