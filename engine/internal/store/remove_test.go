package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

// markedTexts returns texts of many lengths, each of which repeats a word that holds its number.
func markedTexts(rng *rand.Rand, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strings.Repeat(fmt.Sprintf("%cq%04dx ", 'a'+rng.IntN(26), i), 1+rng.IntN(100))
	}
	return texts
}

// removeAtRandom removes most of the records of markedTexts, and checks that the file has the words of the rest alone.
func removeAtRandom(t *testing.T, s *Store, rng *rand.Rand) {
	require.NoError(t, s.conn.Exec(`PRAGMA synchronous = off`))
	records, err := s.Records(t.Context())
	require.NoError(t, err)
	rng.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	for len(records) > 100 {
		_, err := s.Remove(t.Context(), records[:10], false)
		require.NoError(t, err)
		records = records[10:]
		file, err := os.ReadFile(filepath.Join(s.conn.dir, File))
		require.NoError(t, err)
		found := map[string]bool{}
		for _, rest := range strings.Split(string(file), "q")[1:] {
			if len(rest) > 4 && rest[4] == 'x' && strings.Trim(rest[:4], "0123456789") == "" {
				found[rest[:4]] = true
			}
		}
		for _, r := range records {
			number := fmt.Sprintf("%04d", r.ID-1)
			require.True(t, found[number])
			delete(found, number)
		}
		require.Empty(t, found)
	}
	var verdict string
	require.NoError(t, s.conn.scan(`PRAGMA integrity_check`, nil, &verdict))
	assert.Equal(t, "ok", verdict)
}

func TestRemovedTextIsInNoByteOfTheFile(t *testing.T) {
	s, err := Open(t.Context(), Location{Dir: t.TempDir()})
	require.NoError(t, err)
	defer s.Close()
	rng := rand.New(rand.NewPCG(1, 2))
	require.NoError(t, s.Atomically(t.Context(), func(tx *Store) error {
		add(t, tx, record.L3, markedTexts(rng, 2000)...)
		return nil
	}))
	removeAtRandom(t, s, rng)
}

func TestMigratingErasesTheCopiesThatFormatOneLeftInItsPages(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, File)
	writeFormat1(t, dir, markedTexts(rand.New(rand.NewPCG(1, 2)), 300))
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	for page := range slices.Chunk(file, 4096) {
		if bytes.Contains(page, []byte("x ")) || bytes.Contains(page, []byte("/source/")) {
			copy(unallocated(page), "zanzibar")
		}
	}
	require.Greater(t, bytes.Count(file, []byte("zanzibar")), 30)
	require.NoError(t, os.WriteFile(path, file, 0o600))

	s, err := Open(t.Context(), Location{Dir: dir})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	file, err = os.ReadFile(path)
	require.NoError(t, err)
	assert.Zero(t, bytes.Count(file, []byte("zanzibar")))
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
