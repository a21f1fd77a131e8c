package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

// words returns n that are all different, and end in a suffix. The index shares a term's start with the one before it.
func words(n int, suffix string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprint(&text, "w", i, suffix, " ")
	}
	return text.String()
}

func TestEachWayOfRemovingLeavesNoTermAndASoundIndex(t *testing.T) {
	for way, going := range map[string]int{"rebuild": 20_000, "merge": 2000, "in place": 5} {
		s, err := Open(t.Context(), Location{Dir: t.TempDir()})
		require.NoError(t, err)
		defer s.Close()
		store := func(tx *Store, text string) record.Record {
			r, err := tx.Add(t.Context(), record.Record{Tier: record.L3, Tokens: len(text) / 4}, text, divide(text, 256))
			require.NoError(t, err)
			return r
		}
		// The small rounds give the index levels, and the last brings all its segments down to the lowest.
		for round, kept := range []int{20_000, 10, 10, 60_000} {
			var doomed record.Record
			require.NoError(t, s.Atomically(t.Context(), func(tx *Store) error {
				store(tx, words(kept, fmt.Sprint("kept", round)))
				doomed = store(tx, words(going, "zanzibar"))
				return nil
			}))
			if round == 1 {
				doomed.State = record.Superseded
				require.NoError(t, s.Update(t.Context(), doomed))
				require.NoError(t, s.conn.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('integrity-check')`))
			}
			_, err = s.Remove(t.Context(), []record.Record{doomed}, false)
			require.NoError(t, err)
			file, err := os.ReadFile(filepath.Join(s.conn.dir, File))
			require.NoError(t, err)
			assert.Zero(t, strings.Count(string(file), "zanzibar"), "%s, round %d", way, round)
			require.NoError(t, s.conn.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('integrity-check')`))
			assert.Len(t, search(t, s, "w7kept0", 9), 1, way)
		}
	}
}

func TestTextThatAReaderHoldsOnTheDiskIsReportedUntilItIsGone(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(t.Context(), Location{Dir: dir})
	require.NoError(t, err)
	defer s.Close()
	add(t, s, record.L3, "zanzibar")
	require.NoError(t, s.conn.BusyTimeout(0))
	reader, err := Open(t.Context(), Location{Dir: dir, ReadOnly: true})
	require.NoError(t, err)
	defer reader.Close()
	onDisk := func() bool {
		file, err := os.ReadFile(filepath.Join(dir, File))
		require.NoError(t, err)
		return strings.Contains(string(file), "zanzibar")
	}

	require.NoError(t, s.AtLength(t.Context(), func(tx *Store) error {
		require.NoError(t, reader.conn.Exec(`BEGIN`))
		records, err := reader.Records(t.Context())
		require.NoError(t, err)
		_, err = tx.Remove(t.Context(), records, false)
		return err
	}))
	assert.Equal(t, []bool{true, true}, []bool{s.Lingering(), onDisk()})
	require.NoError(t, reader.conn.Exec(`COMMIT`))
	add(t, s, record.L3, "more")
	assert.Equal(t, []bool{false, false}, []bool{s.Lingering(), onDisk()})
}
