package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// midway is a context that holds up the change that uses it, once that has written a file, to call a function.
type midway struct {
	context.Context
	written func() bool
	then    func()
	asked   atomic.Int64
	once    sync.Once
}

func (m *midway) Err() error {
	if m.asked.Add(1)%64 == 0 && m.written() {
		m.once.Do(m.then)
	}
	return m.Context.Err()
}

// whileWriting runs a change, and calls then once it has grown a file of the database by 100 KiB.
func whileWriting(t *testing.T, path string, change func(context.Context) error, then func()) {
	size := func() int64 {
		if info, err := os.Stat(path); err == nil {
			return info.Size()
		}
		return 0
	}
	before, called := size(), false
	require.NoError(t, change(&midway{Context: t.Context(), written: func() bool { return size() > before+100<<10 }, then: func() {
		called = true
		then()
	}}))
	require.True(t, called, "the change was too small to be written before its end")
}

// tooMuchToHold is a text that SQLite starts to write before it commits. Its white space costs no tokens.
var tooMuchToHold = strings.Repeat("zanzibar"+strings.Repeat(" ", 3000), 1200)

func TestOthersReadWhatWasThereDuringALongAdd(t *testing.T) {
	e, dir := openSpied(t, engine.Options{}), t.TempDir()
	w := e.desk(engine.Storage{Dir: dir}, engine.Settings{})
	w.add(attached("key", "The spare key is under the mat."))
	early := e.desk(engine.Storage{Mounts: []engine.Storage{{Dir: dir}}}, engine.Settings{})
	var long record.Record
	whileWriting(t, filepath.Join(dir, "workspace.db-wal"), func(ctx context.Context) (err error) {
		long, err = w.Add(ctx, record.Provenance{Name: "long"}, tooMuchToHold)
		return err
	}, func() {
		reader := bare(t, engine.Storage{Dir: dir, ReadOnly: true})
		assert.Equal(t, []string{"The spare key is under the mat."}, reader.textsInOrder())
		assert.Contains(t, string(must(reader.Export(t.Context()))(t)), "under the mat")
		assert.NoError(t, reader.Close())
		assert.Equal(t, []string{"key"}, early.recalled("key"))
	})
	assert.Equal(t, []string{"long"}, early.recalled("zanzibar"))

	assert.Zero(t, must(w.Revoke(t.Context(), long.ID))(t).Pending)
	assert.False(t, onDisk(t, dir, "zanzibar"), "though a reader keeps the log open")
	require.NoError(t, early.Close())
	require.NoError(t, w.Close())
	assert.NoFileExists(t, filepath.Join(dir, "workspace.db-wal"))
}
