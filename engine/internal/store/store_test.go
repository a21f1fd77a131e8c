package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/record"
)

func open(t testing.TB) *Store {
	s, err := Open(t.Context(), Location{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func divide(text string, target int) []record.Span {
	return cut.Spans(text, target, func(s string) int { return (len(s) + 3) / 4 })
}

// add stores each text as a record, in spans of the usual size.
func add(t testing.TB, s *Store, tier record.Tier, texts ...string) {
	for _, text := range texts {
		_, err := s.Add(t.Context(), record.Record{Tier: tier}, text, divide(text, 256))
		require.NoError(t, err)
	}
}

func spansOf(t *testing.T, s *Store, tier record.Tier) []record.Span {
	spans, err := s.selection(Asker{}, "true").In(t.Context(), tier)
	require.NoError(t, err)
	return spans
}

func TestWhatIsAddedReadsBackExactly(t *testing.T) {
	s := open(t)
	var records []record.Record
	spans := map[record.Tier][]record.Span{}
	next := int64(1)
	for i, text := range []string{
		"\n  It's here.\r\n\r\n'); DROP TABLE spans; --\n\n",
		"",
		strings.Repeat("灯塔 a\x00b \xff.\n\n", 300), // more spans than Spans reads at once
		" \n",
		"A result.",
		"More after the long one.",
	} {
		r := record.Record{Tier: record.L3, Tokens: i}
		if text == "A result." {
			r.Tier = record.L2
		}
		r.Provenance = record.Provenance{Channel: record.Channel(i % 4), Name: fmt.Sprintf("it's %d", i), Trusted: i%2 == 1}
		pieces := divide(text, 4)
		added, err := s.Add(t.Context(), r, text, pieces)
		require.NoError(t, err)
		r.ID, r.UID, r.Digest = record.ID(i+1), added.UID, Digest(text)
		assert.Equal(t, r, added)
		records = append(records, r)
		for _, span := range pieces {
			span.ID, span.Record, span.Name = next, r.ID, r.Name
			span.Channel, span.Trusted = r.Channel, r.Trusted
			spans[r.Tier], next = append(spans[r.Tier], span), next+1
		}

		got, err := s.Text(t.Context(), r.ID)
		require.NoError(t, err)
		assert.Equal(t, text, got)
	}

	got, err := s.Records(t.Context())
	require.NoError(t, err)
	assert.Equal(t, records, got)
	for _, tier := range []record.Tier{record.L1, record.L2, record.L3} {
		assert.Equal(t, spans[tier], spansOf(t, s, tier), tier)
	}
	_, err = s.Text(t.Context(), 99)
	assert.EqualError(t, err, "read record r99: the workspace has no such record")
}

func TestAddRefusesWhatIsInconsistent(t *testing.T) {
	s := open(t)
	_, err := s.Add(t.Context(), record.Record{}, "text", divide("text", 8))
	require.ErrorContains(t, err, "no tier")
	_, err = s.Add(t.Context(), record.Record{Tier: record.L3}, "text", divide("other text", 8))
	require.ErrorContains(t, err, "span 0 is not the next piece")
}

// expiring is cancelled once it has been asked so many times.
type expiring struct {
	context.Context
	left int
}

func (c *expiring) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancelledAddLeavesNothing(t *testing.T) {
	s := open(t)
	text := strings.Repeat("A lamp. ", 40)
	for left := 0; ; left += 7 {
		_, err := s.Add(&expiring{t.Context(), left}, record.Record{Tier: record.L3}, text, divide(text, 4))
		if err == nil {
			require.Greater(t, left, 20, "Add must look at its context as it goes")
			break
		}
		require.ErrorIs(t, err, context.Canceled)
		records, err := s.Records(t.Context())
		require.NoError(t, err)
		require.Empty(t, records)
	}
	assert.Len(t, search(t, s, "lamp", 100), len(divide(text, 4)))
	x, err := readShards(s.conn)
	require.NoError(t, err)
	assert.Len(t, x.spans, len(divide(text, 4)))
}

func TestStoreServesManyGoroutines(t *testing.T) {
	s := open(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			word := fmt.Sprint("word", i)
			_, err := s.Add(t.Context(), record.Record{Tier: record.L3}, word, divide(word, 8))
			assert.NoError(t, err)
			hits, err := s.Documents(Asker{}).Search(t.Context(), word, 8)
			assert.NoError(t, err)
			assert.Len(t, hits, 1)
		})
	}
	wg.Wait()
}

func TestClosedStoreSaysSo(t *testing.T) {
	s := open(t)
	require.NoError(t, s.Close())
	_, err := s.Documents(Asker{}).Search(t.Context(), "lamp", 1)
	assert.ErrorIs(t, err, errClosed)
}

func TestHasSpansLooksInATierAndBelow(t *testing.T) {
	s := open(t)
	has := func(from record.Tier) bool {
		found, err := s.Documents(Asker{}).HasSpans(t.Context(), from)
		require.NoError(t, err)
		return found
	}
	add(t, s, record.L3, "")
	assert.False(t, has(record.L2))
	add(t, s, record.L2, "active")
	assert.Equal(t, []bool{true, false}, []bool{has(record.L2), has(record.L3)})
	add(t, s, record.L3, "cold")
	assert.True(t, has(record.L3))
}
