package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

const pageBytes = 4096 // of the database

// spoil rewrites a closed workspace's database.
func spoil(t *testing.T, dir string, change func([]byte) []byte) {
	path := filepath.Join(dir, "workspace.db")
	require.NoError(t, os.WriteFile(path, change(must(os.ReadFile(path))(t)), 0o600))
}

func replacing(old, with string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
}

func requireDamage(t *testing.T, err error, records ...record.ID) {
	t.Helper()
	damage, ok := errors.AsType[*engine.DamageError](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, records, damage.Records)
	requireClear(t, err, "is damaged")
}

func TestAChangedTextIsNamedAndTheRestIsSaved(t *testing.T) {
	e, storage := openSpied(t, engine.Options{}), engine.Storage{Dir: t.TempDir()}
	key := document{record.Provenance{Name: "key", Source: "key"}, "The spare key is under the zanzibar."}
	w := e.desk(storage, engine.Settings{})
	w.add(key)
	w.add(attached("boats", "Boats float well."))
	reply := w.chat("Where is the key?").Record
	want := w.texts()
	require.NoError(t, w.Close())
	spoil(t, storage.Dir, replacing("the zanzibar", "the zanzibat"))

	w = e.desk(engine.Storage{Dir: copyOf(t, storage.Dir)}, engine.Settings{})
	_, _, err := w.Read(t.Context(), 1)
	requireDamage(t, err, 1)
	_, err = w.Ask(t.Context(), "Where is the key?", brief)
	requireDamage(t, err, 1)

	export, err := w.Export(t.Context())
	requireDamage(t, err, 1)
	saved := e.desk(engine.Storage{}, engine.Settings{})
	must(saved.Import(t.Context(), export))(t)
	want[1] = ""
	assert.Equal(t, want, saved.texts())
	assert.Contains(t, saved.get(1).Note, "damage")
	assert.Equal(t, reply, must(saved.Revoke(t.Context(), 1))(t).Records[1].ID, "what came of it can still be revoked")

	assert.NotEqual(t, record.ID(1), w.add(key).ID, "adding it again mends it")
	assert.Equal(t, []string{"boats", "key"}, w.recalled("key"))

	w = bare(t, storage)
	must(w.Revoke(t.Context(), 1))(t)
	assert.False(t, onDisk(t, storage.Dir, "zanzib"), "neither the text nor the terms that it once had")
	must(w.Export(t.Context()))(t)
}

func TestDamageFromBeforeAMigrationIsStillNamed(t *testing.T) {
	dir := copyOf(t, fixtures+"v1")
	spoil(t, dir, replacing("is blue", "is glue"))
	w := openSpied(t, engine.Options{}).desk(engine.Storage{Dir: dir}, engine.Settings{})
	_, err := w.Ask(t.Context(), "boat", brief)
	requireDamage(t, err, 3)
}

func TestAnEmptiedStoreIsNotTakenForANewOne(t *testing.T) {
	for name, empty := range map[string]func([]byte) []byte{
		"cut to nothing": func([]byte) []byte { return nil },
		"zeroed":         func(data []byte) []byte { return make([]byte, len(data)) },
	} {
		for _, storage := range []engine.Storage{{}, {ReadOnly: true}, {Key: "a key"}} {
			storage.Dir = copyOf(t, fixtures+"v1")
			spoil(t, storage.Dir, empty)
			_, err := engine.OpenWorkspace(t.Context(), storage)
			requireDamage(t, err)
			assert.ErrorContains(t, err, "workspace.db is empty", name)
		}
	}
	_, err := engine.OpenWorkspace(t.Context(), engine.Storage{Dir: t.TempDir(), ReadOnly: true})
	assert.ErrorIs(t, err, engine.ErrNoWorkspace)
}

func TestWhateverPageIsLostAnExportImportsAndTellsWhatItLacks(t *testing.T) {
	e, d, dir := openSpied(t, engine.Options{}), newDice(2), t.TempDir()
	w := e.desk(engine.Storage{Dir: dir}, engine.Settings{})
	var texts []engine.Text
	for i := range 40 {
		texts = append(texts, engine.Text{Text: fmt.Sprint(i, " ", d.sentence(60, 80))})
	}
	must(w.AddAll(t.Context(), texts...))(t)
	w.chat("boat")
	want := w.textsInOrder()
	require.NoError(t, w.Close())
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "archive")))

	salvage := func(name string, change func([]byte) []byte) (saved int) {
		broken := copyOf(t, dir)
		spoil(t, broken, change)
		w, err := engine.OpenWorkspace(t.Context(), engine.Storage{Dir: broken, ReadOnly: true})
		if err != nil { // the list of tables is lost
			requireDamage(t, err)
			return -1
		}
		defer w.Close()
		export, damage := w.Export(t.Context())
		into := e.desk(engine.Storage{}, engine.Settings{})
		defer into.Close()
		_, err = into.Import(t.Context(), export)
		require.NoError(t, err, "%s: %v", name, damage)
		got := slices.DeleteFunc(into.textsInOrder(), func(text string) bool { return text == "" })
		require.Subset(t, want, got, name)
		if len(got) < len(want) {
			require.ErrorAs(t, damage, new(*engine.DamageError), name)
		}
		return len(got)
	}
	pages, outcomes := len(filesIn(t, dir)[filepath.Join(dir, "workspace.db")])/pageBytes, map[string]int{}
	for page := 1; page < pages; page++ {
		switch saved := salvage(fmt.Sprint("page ", page), func(data []byte) []byte {
			copy(data[page*pageBytes:], strings.Repeat("\xa5", pageBytes))
			return data
		}); {
		case saved == len(want):
			outcomes["all"]++
		case saved > 0:
			outcomes["some"]++
		default:
			outcomes["none"]++
		}
	}
	assert.Greater(t, outcomes["some"], 5)
	assert.LessOrEqual(t, outcomes["none"], 6, "only the list of tables, and the roots of the records and their spans")

	cutShort := func(data []byte) []byte { return data[:len(data)-3*pageBytes-100] }
	assert.Greater(t, salvage("cut short", cutShort), len(want)/2)
	spoil(t, dir, cutShort)
	_, err := bare(t, engine.Storage{Dir: dir, ReadOnly: true}).Records(t.Context())
	requireDamage(t, err)
	_, err = engine.OpenWorkspace(t.Context(), engine.Storage{Dir: dir})
	requireDamage(t, err)
}

func TestLabelsThatAreNotUTF8SurviveAnExport(t *testing.T) {
	e := openSpied(t, engine.Options{})
	from, names := e.desk(engine.Storage{}, engine.Settings{}), []string{"b\xe4r", "b\xf6r"}
	for i, name := range names {
		from.add(document{record.Provenance{Name: name, Source: "/" + name, Owner: "j\xf6rg"}, fmt.Sprint("Tap ", i)})
	}
	export := must(from.Export(t.Context()))(t)
	w := e.desk(engine.Storage{}, engine.Settings{})
	for i, r := range must(w.Import(t.Context(), export))(t).Records {
		assert.Equal(t, from.records()[i].Provenance, r.Provenance)
	}
	assert.Equal(t, names, w.recalled("tap"))

	// An export that lacks the bytes has one source for both.
	w = e.desk(engine.Storage{}, engine.Settings{})
	must(w.Import(t.Context(), replacing(`"bytes"`, `"other"`)(export)))(t)
	assert.Equal(t, []record.State{record.Active, record.Active}, w.states(1, 2))
}
