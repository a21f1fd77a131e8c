package sweep_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/bench/sweep"
)

func FuzzJournal(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1.journal")
	require.NoError(f, err)
	f.Add(fixture)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, journal []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "test.1.journal"), journal, 0o600))
		results, err := sweep.Run(t.Context(), new(recorder).plan(2), sweep.Options{Dir: dir, Merge: true})
		if err != nil {
			return
		}
		require.Equal(t, 2, results[0].N())
		report := sweep.Report{Rows: append(results[0].Trials, results[0].Origin)}
		for _, write := range []func(io.Writer) error{report.WriteTable, report.WriteCSV, report.WriteJSONL} {
			require.NoError(t, write(io.Discard))
		}
	})
}
