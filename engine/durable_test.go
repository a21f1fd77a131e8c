package engine_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

const victimVariable = "DIVKV_TEST_VICTIM"

func (w desk) texts() map[record.ID]string {
	texts := map[record.ID]string{}
	for _, r := range w.records() {
		_, text, err := w.Read(w.t.Context(), r.ID)
		require.NoError(w.t, err)
		texts[r.ID] = text
	}
	return texts
}

// TestVictim is the process that TestKills kills. It says what it is about to revoke, and what has been acknowledged.
func TestVictim(t *testing.T) {
	dir := os.Getenv(victimVariable)
	if dir == "" {
		t.Skip("runs only under TestKillsLoseNoAcknowledgedRecord")
	}
	e, d := openSpied(t, engine.Options{}), newDice(os.Getpid())
	fmt.Println("ready")
	w := e.desk(engine.Storage{Dir: dir}, engine.Settings{L2: 128})
	for {
		text := fmt.Sprint(d.Uint64(), " ", d.sentence(3, 40))
		r := w.add(attached("", text))
		switch d.IntN(4) {
		case 0:
			must(w.Revoke(t.Context(), r.ID))(t)
			fmt.Println("revoked", text)
		case 1:
			fmt.Println("kept", text)
			message := fmt.Sprint(d.Uint64())
			w.chat(message)
			fmt.Println("kept", message)
		default:
			fmt.Println("kept", text)
		}
	}
}

func TestKillsLoseNoAcknowledgedRecord(t *testing.T) {
	kills := 200
	if testing.Short() {
		kills = 10
	}
	dir, d, fate := t.TempDir(), newDice(1), map[string]string{}
	for range kills {
		victim := exec.Command(os.Args[0], "-test.run=^TestVictim$")
		victim.Env = append(os.Environ(), victimVariable+"="+dir)
		lines := bufio.NewScanner(must(victim.StdoutPipe())(t))
		require.NoError(t, victim.Start())
		// The kill falls in the opening, or at some moment after so many acknowledgements.
		for left := 1 + d.IntN(3); lines.Scan(); left-- {
			verb, text, _ := strings.Cut(lines.Text(), " ")
			require.Contains(t, []string{"ready", "kept", "revoked"}, verb, lines.Text())
			if fate[text] = verb; left == 1 {
				time.Sleep(time.Duration(d.IntN(15_000)) * time.Microsecond)
				require.NoError(t, victim.Process.Kill())
			}
		}
		require.Error(t, victim.Wait())
	}
	w := openSpied(t, engine.Options{}).desk(engine.Storage{Dir: dir}, engine.Settings{})
	texts := slices.Collect(maps.Values(w.texts()))
	require.Greater(t, len(fate), kills/2)
	for text, verb := range fate {
		assert.Equal(t, verb == "kept", slices.Contains(texts, text), "%s %s", verb, text)
	}
	assert.NotEmpty(t, w.chat("boat").Sources)
}

func TestASecondWriterWaitsAndAReaderDoesNot(t *testing.T) {
	e, storage := openSpied(t, engine.Options{}), engine.Storage{Dir: t.TempDir()}
	first := e.desk(storage, engine.Settings{})
	first.add(attached("a", "A boat."))
	reader := e.desk(engine.Storage{Dir: storage.Dir, ReadOnly: true}, engine.Settings{})
	assert.Len(t, reader.ask("boat").Sources, 1)
	_, err := reader.Chat(t.Context(), "boat", brief)
	requireClear(t, err, "reading only")

	_, err = engine.OpenWorkspace(t.Context(), storage)
	require.ErrorIs(t, err, engine.ErrBusy)
	time.AfterFunc(200*time.Millisecond, func() { assert.NoError(t, first.Close()) })
	assert.Len(t, e.desk(storage, engine.Settings{}).records(), 1)
}

// modelRecord is what the simple model keeps of a record.
type modelRecord struct {
	text, source string
	active       bool
	parents      []record.ID // with the version that superseded it
}

type model map[record.ID]*modelRecord

func (m model) revoke(id record.ID) {
	delete(m, id)
	for other, r := range m {
		if slices.Contains(r.parents, id) {
			m.revoke(other)
		}
	}
}

func (m model) supersede(old, successor record.ID) {
	for id, r := range m {
		if id == old || r.active && slices.Contains(r.parents, old) {
			r.active, r.parents = false, append(r.parents, successor)
		}
	}
}

func (m model) add(id record.ID, text, source string) {
	for old, r := range m {
		if r.active && source != "" && r.source == source {
			m.supersede(old, id)
		}
	}
	m[id] = &modelRecord{text: text, source: source, active: true}
}

func TestRandomOperationsAgreeWithASimpleModel(t *testing.T) {
	engines := []*spiedEngine{openSpied(t, engine.Options{}), openSpied(t, engine.Options{Model: checkpoints + "qwen2"})}
	for seed := range 6 {
		d, m, storage, ctx := newDice(seed), model{}, engine.Storage{Dir: t.TempDir()}, t.Context()
		w := engines[0].desk(storage, engine.Settings{L2: 300})
		var documents []record.ID
		var backups [][]byte
		for step := range 60 {
			text := fmt.Sprintf("word%dx %s", step, d.sentence(1, 6))
			documents = slices.DeleteFunc(documents, func(id record.ID) bool { return m[id] == nil || !m[id].active })
			switch op := d.IntN(10); {
			case op < 3 || len(documents) == 0:
				source := oneOf(d, "", "", "a", "b")
				r := w.add(document{record.Provenance{Source: source}, text})
				m.add(r.ID, text, source)
				documents = append(documents, r.ID)
			case op == 3:
				old := oneOf(d, documents...)
				r := must(w.Edit(ctx, old, text))(t)
				m.supersede(old, r.ID)
				m.add(r.ID, text, m[old].source)
				documents = append(documents, r.ID)
			case op == 4:
				if a := w.chat(text); a.Record != 0 {
					m.add(a.Record-1, text, "")
					m.add(a.Record, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(a.Text), "")
					m[a.Record].parents = []record.ID{a.Record - 1}
					for _, s := range a.Sources {
						require.True(t, m[s.Record].active)
						m[a.Record].parents = append(m[a.Record].parents, s.Record)
					}
				} else {
					m.add(slices.Max(slices.Collect(maps.Keys(w.texts()))), text, "")
				}
			case op == 5:
				id := oneOf(d, slices.Sorted(maps.Keys(m))...)
				must(w.Revoke(ctx, id))(t)
				m.revoke(id)
			case op == 6:
				must(w.Move(ctx, oneOf(d, documents...), record.L3))(t)
			case op == 7:
				backups = append(backups, must(w.Export(ctx))(t))
				require.Empty(t, must(w.Import(ctx, oneOf(d, backups...)))(t).Records)
			case op == 8:
				cancelled, cancel := context.WithCancel(ctx)
				cancel()
				_, err := w.Chat(cancelled, text, brief)
				require.ErrorIs(t, err, context.Canceled)
			default:
				require.NoError(t, w.Close())
				w = oneOf(d, engines...).desk(storage, engine.Settings{})
			}
			texts := w.texts()
			require.Len(t, texts, len(m), "seed %d, step %d", seed, step)
			for _, r := range w.records() {
				require.Equal(t, []any{m[r.ID].text, m[r.ID].active}, []any{texts[r.ID], r.State == record.Active}, "seed %d, step %d", seed, step)
			}
		}
		for _, id := range documents {
			if r := m[id]; r != nil && r.active {
				view := must(w.Preview(ctx, strings.Fields(r.text)[0]))(t)
				require.True(t, slices.ContainsFunc(view, func(s record.Span) bool { return s.Record == id }))
			}
		}
	}
}

func FuzzImport(f *testing.F) {
	export, err := os.ReadFile("../testdata/workspace/v1.jsonl")
	require.NoError(f, err)
	f.Add(export)
	e, err := engine.Open(f.Context(), small(engine.Options{Threads: 1}))
	require.NoError(f, err)
	defer e.Close()
	f.Fuzz(func(t *testing.T, export []byte) {
		w := desk{must(e.NewWorkspace(t.Context(), engine.Settings{}))(t), t}
		defer w.Close()
		result, _ := w.Import(t.Context(), export)
		require.Len(t, w.records(), len(result.Records))
		require.Empty(t, must(w.Commands(t.Context()))(t))
	})
}
