package store

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// BM25's constants are FTS5's, so that a workspace ranks alike in every format.
const (
	bm25K1, bm25B = 1.2, 0.75
	// leastIDF is the weight of a phrase that half of the spans have, or more.
	leastIDF = 1e-6
	// placeBits leaves room above a place for its shard, so that the places of all shards are in one order.
	placeBits = 32
)

// scoreSpans returns, by ID, the score of each span that has any of the phrases, whose terms are separated by spaces.
func scoreSpans(c *connection, phrases []string) (map[int64]float64, error) {
	var version int // which another process may have raised since this one began to read
	if err := c.scan(`PRAGMA user_version`, nil, &version); err != nil {
		return nil, err
	}
	if version == 1 {
		return scoreFormat1(c, phrases)
	}
	x, err := readShards(c)
	if err != nil {
		return nil, err
	}
	scores := map[int64]float64{}
	for _, phrase := range phrases {
		places, err := x.find(phrase)
		if err != nil {
			return nil, err
		}
		x.addScores(scores, places)
	}
	return scores, nil
}

// scoreFormat1 asks that format's FTS5 table, whose bm25 is negated.
func scoreFormat1(c *connection, phrases []string) (map[int64]float64, error) {
	scores := map[int64]float64{}
	return scores, c.query(`SELECT rowid, -bm25(terms_v1) FROM terms_v1(?)`,
		func(row *sqlite3.Stmt) { scores[row.ColumnInt64(0)] = row.ColumnFloat(1) }, `"`+strings.Join(phrases, `" OR "`)+`"`)
}

// shards is the whole index, as one search reads it.
type shards struct {
	conn *connection
	// For each span in order: its ID, its end and how many terms it has.
	spans, ends, lengths []int64
	terms                int64              // of all spans
	places               map[string][]int64 // of the stems that were read so far
}

func readShards(c *connection) (*shards, error) {
	x := &shards{conn: c, places: map[string][]int64{}}
	return x, c.walk(`SELECT id, spans, ends FROM shards ORDER BY id`, func(row *sqlite3.Stmt) (err error) {
		start := row.ColumnInt64(0) << placeBits
		if x.spans, err = appendNumbers(x.spans, row.ColumnRawBlob(1), 0); err != nil {
			return err
		}
		if x.ends, err = appendNumbers(x.ends, row.ColumnRawBlob(2), start); err != nil || len(x.ends) != len(x.spans) {
			return errIndex
		}
		for _, end := range x.ends[len(x.lengths):] {
			x.lengths, x.terms, start = append(x.lengths, end-start), x.terms+end-start, end+1
		}
		return nil
	})
}

// find returns the places at which a phrase starts, in order.
func (x *shards) find(phrase string) (starts []int64, err error) {
	stems, err := x.conn.stemmer.stems(x.conn, strings.Fields(phrase))
	if err != nil {
		return nil, err
	}
	for i, stem := range stems {
		places, err := x.placesOf(stem)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			starts = slices.Clone(places)
			continue
		}
		starts = slices.DeleteFunc(starts, func(start int64) bool {
			_, follows := slices.BinarySearch(places, start+int64(i))
			return !follows
		})
	}
	return starts, nil
}

func (x *shards) placesOf(stem string) ([]int64, error) {
	places, read := x.places[stem]
	if read {
		return places, nil
	}
	err := x.conn.walk(`SELECT s.id, p.data FROM shards s CROSS JOIN postings p ON p.id = s.id * ? + ? ORDER BY s.id`,
		func(row *sqlite3.Stmt) (err error) {
			places, err = appendPlaces(places, row.ColumnRawBlob(1), stem, row.ColumnInt64(0)<<placeBits)
			return err
		}, shardBuckets, bucketOf(stem))
	x.places[stem] = places
	return places, err
}

// addScores adds to each span's score what a phrase at those places gives it.
func (x *shards) addScores(scores map[int64]float64, places []int64) {
	counts := map[int]float64{}
	for _, place := range places {
		if i, _ := slices.BinarySearch(x.ends, place); i < len(x.ends) {
			counts[i]++
		}
	}
	idf := math.Log((float64(len(x.spans)-len(counts)) + 0.5) / (float64(len(counts)) + 0.5))
	idf = cmp.Or(max(idf, 0), leastIDF)
	average := float64(x.terms) / float64(len(x.spans))
	for i, count := range counts {
		// The conversions forbid a fused multiply-add, which would round by processor.
		damping := float64(bm25K1 * (1 - bm25B + bm25B*float64(x.lengths[i])/average))
		scores[x.spans[i]] += float64(idf * (count * (bm25K1 + 1) / (count + damping)))
	}
}
