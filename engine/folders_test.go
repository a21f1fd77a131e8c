package engine_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// writeFiles writes texts by path, below the working folder.
func writeFiles(t *testing.T, files map[string]string) {
	for path, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func link(t *testing.T, target, name string) {
	_ = os.Remove(name) // it may be new
	if err := os.Symlink(target, name); err != nil {
		t.Skip("this system makes no links:", err)
	}
}

func fileText(t *testing.T, path string) engine.Text {
	return engine.Text{From: record.Provenance{Name: path, Source: must(engine.SourceOf(path))(t)}, Text: string(must(os.ReadFile(path))(t))}
}

// refresh adds the .txt files of a folder, and returns the names of those that have gone.
func (w desk) refresh(folder string) (gone []string) {
	var texts []engine.Text
	for _, path := range must(filepath.Glob(filepath.Join(folder, "*.txt")))(w.t) {
		texts = append(texts, fileText(w.t, path))
	}
	for _, r := range must(w.Refresh(w.t.Context(), []string{folder}, texts...))(w.t).Gone {
		gone = append(gone, filepath.Base(r.Name))
	}
	return gone
}

// inUse returns the texts that a question reads, in a workspace so small that it reads all.
func (w desk) inUse() []string {
	texts := []string{}
	for _, s := range must(w.Preview(w.t.Context(), "What?"))(w.t) {
		texts = append(texts, s.Text)
	}
	slices.Sort(texts)
	return texts
}

func TestAFolderIsBroughtUpToDateByWhateverPath(t *testing.T) {
	e := openSpied(t, engine.Options{})
	for name, c := range map[string]struct {
		first, second string
		between       func(t *testing.T)
	}{
		"the same":         {first: "docs", second: "docs"},
		"another spelling": {first: "docs", second: "docs2/../docs/"},
		"through a link":   {first: "docs", second: "link"},
		"without the link": {first: "link", second: "docs", between: func(t *testing.T) { require.NoError(t, os.Remove("link")) }},
		"a link that has moved on": {first: "link", second: "link", between: func(t *testing.T) {
			require.NoError(t, os.CopyFS("next", os.DirFS("docs")))
			link(t, "next", "link")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeFiles(t, map[string]string{"docs/a.txt": "Kept.", "docs/b.txt": "Old.", "docs/c.txt": "Deleted.", "docs2/d.txt": "Beside."})
			link(t, "docs", "link")
			w := e.desk(engine.Storage{}, engine.Settings{})
			w.refresh(c.first)
			w.refresh("docs2")
			reply := w.chat("What?").Record

			writeFiles(t, map[string]string{"docs/b.txt": "New."})
			require.NoError(t, os.Remove("docs/c.txt"))
			if c.between != nil {
				c.between(t)
			}
			assert.Equal(t, []string{"c.txt"}, w.refresh(c.second))
			assert.Equal(t, []string{"Beside.", "Kept.", "New."}, w.inUse())
			assert.Equal(t, []record.State{record.Active, record.Superseded, record.Withdrawn, record.Superseded}, w.states(1, 2, 3, reply))
			assert.Empty(t, w.refresh(c.second))
			assert.Equal(t, "Deleted.", w.texts()[3])
			must(w.Revoke(t.Context(), 3))(t)
			assert.NotContains(t, slices.Collect(maps.Values(w.texts())), "Deleted.")
		})
	}
}

func TestFilesThatWereStoredUnderUnresolvedPathsAreFound(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{})
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"docs/a.txt": "Kept.", "docs/b.txt": "New."})
	link(t, "docs", "link")
	for path, text := range map[string]string{
		"link/a.txt": "Kept.", "docs/a.txt": "Kept.", "link/b.txt": "Old.", "link/sub/c.txt": "Deleted.",
	} {
		w.add(document{record.Provenance{Name: path, Source: must(filepath.Abs(path))(t)}, text})
	}
	assert.Equal(t, []string{"c.txt"}, w.refresh("docs"))
	assert.Equal(t, []string{"Kept.", "New."}, w.inUse())
}

func TestAFileKeepsItsLabelsWhenItIsRenamedOrComesBack(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{})
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"docs/a.txt": "The code."})
	secret := fileText(t, "docs/a.txt")
	secret.From.Sensitivity = record.Secret
	must(w.Refresh(t.Context(), []string{"docs"}, secret))(t)

	require.NoError(t, os.Rename("docs/a.txt", "docs/b.txt"))
	assert.Equal(t, []string{"a.txt"}, w.refresh("docs"))
	require.NoError(t, os.Remove("docs/b.txt"))
	assert.Equal(t, []string{"b.txt"}, w.refresh("docs"))
	writeFiles(t, map[string]string{"docs/b.txt": "The new code."})
	assert.Empty(t, w.refresh("docs"))

	assert.Equal(t, []record.State{record.Superseded, record.Superseded, record.Active}, w.states(1, 2, 3))
	assert.Empty(t, w.inUse())
	assert.Len(t, must(w.Revoke(t.Context(), 3))(t).Records, 3)
}

func TestAFileThatWasGivenByItselfStaysWhileItExists(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{})
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"docs/.named": "Named.", "docs/.ignored": "Ignored since."})
	must(w.Refresh(t.Context(), []string{"docs"}, fileText(t, "docs/.ignored")))(t)
	must(w.Refresh(t.Context(), nil, fileText(t, "docs/.named")))(t)
	assert.Equal(t, []string{".ignored"}, w.refresh("docs"))
	require.NoError(t, os.Remove("docs/.named"))
	assert.Equal(t, []string{".named"}, w.refresh("docs"))
}

func TestAFolderThatLookedEmptyForAWhileLosesNothing(t *testing.T) {
	w := openSpied(t, engine.Options{}).desk(engine.Storage{}, engine.Settings{})
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"docs/a.txt": "Pinned.", "docs/b.txt": "Plain."})
	w.refresh("docs")
	must(w.PinRecord(t.Context(), 1))(t)
	reply := w.chat("What?").Record
	unmounted := func(meanwhile func()) {
		require.NoError(t, os.Rename("docs", "away"))
		require.NoError(t, os.Mkdir("docs", 0o700))
		assert.Len(t, w.refresh("docs"), 2)
		assert.Equal(t, []record.State{record.Superseded}, w.states(reply))
		meanwhile()
		require.NoError(t, os.Remove("docs"))
		require.NoError(t, os.Rename("away", "docs"))
		assert.Empty(t, w.refresh("docs"))
	}

	before := w.records()
	unmounted(func() { assert.Empty(t, w.inUse()) })
	assert.Equal(t, before, w.records())
	assert.Equal(t, []string{"Pinned.", "Plain."}, w.inUse())

	unmounted(func() { writeFiles(t, map[string]string{"away/a.txt": "Changed."}) })
	assert.Equal(t, []record.State{record.Superseded, record.Active, record.Superseded}, w.states(1, 2, reply))
	assert.True(t, w.get(reply+1).Pinned)

	unmounted(func() { must(w.Unpin(t.Context(), reply+1))(t) })
	assert.False(t, w.get(reply+1).Pinned)
}
