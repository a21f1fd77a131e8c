package attention

import (
	"math"
	"sync/atomic"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// A sequence's runs are cut into parts of at most partPages pages, or fewer if that would give
// under leastParts parts. The cuts depend on the runs' lengths alone, and so then do a row's bits.
const (
	partPages  = 8
	leastParts = 4
)

// decode is attention for one row a sequence. A chunk is one KV head of one part, and reads each
// key and value once for all the query heads that share it. Whichever thread ends the last chunk of
// a sequence's KV head merges them.
type decode struct {
	*store
	parts   []part
	first   []int          // for each sequence its first part, and then the number of parts
	waiting []atomic.Int32 // for each sequence and KV head, the chunks not yet done
	// results has a record for each chunk: each query head's weighted sum of values, then each
	// one's highest score, then each one's sum of weights, where that score weighs 1.
	results []float32
	record  int
	work    []decodeScratch
	// storing says that the chunks of the last part store the row, because no other part sees it.
	storing bool
}

// part is neighbouring pages of a run.
type part struct{ sequence, run, page, pages int }

type decodeScratch struct {
	queries []float32 // [group][HeadDim]
	scores  []float32 // [group][scoreStride]
	shares  []float32 // one for each part of a sequence
}

// scoreStride has a cache line to spare, so that the heads' scores fall in different cache sets.
const scoreStride = partPages*pageTokens + vector.Grain

func (t *decode) init(s *store, limits *kernels.Limits) {
	t.store = s
	// A sequence with parts below partPages has under 2·leastParts of them, and one more a run.
	parts := limits.Runs + min(limits.Pages/partPages+2*leastParts*limits.DecodeRows, limits.Pages)
	t.record = roundUp(t.group*(t.HeadDim+2), vector.Grain)
	t.reserve(parts)
	t.parts = make([]part, 0, parts)
	t.first = make([]int, 0, limits.DecodeRows+1)
	t.waiting = make([]atomic.Int32, limits.DecodeRows*t.KVHeads)
}

func (t *decode) reserve(parts int) {
	t.results = vector.Make(parts * t.KVHeads * t.record)
	t.work = make([]decodeScratch, t.team.Size())
	for i := range t.work {
		t.work[i] = decodeScratch{vector.Make(t.group * t.HeadDim), vector.Make(t.group * scoreStride), vector.Make(parts)}
	}
}

func (t *decode) begin() {
	t.parts, t.first = t.parts[:0], t.first[:0]
	for i, s := range t.plan.Sequences {
		t.first = append(t.first, len(t.parts))
		runs, total := t.plan.Runs[s.Run:][:s.Runs], 0
		for _, run := range runs {
			total += kernels.PagesFor(run.Len)
		}
		size := min(max(total/leastParts, 1), partPages)
		for r, run := range runs {
			for page, pages := 0, kernels.PagesFor(run.Len); page < pages; page += size {
				t.parts = append(t.parts, part{i, s.Run + r, page, min(size, pages-page)})
			}
		}
	}
	t.first = append(t.first, len(t.parts))
	if len(t.parts) > len(t.work[0].shares) { // runs may share entries of Plan.Pages
		t.reserve(2 * len(t.parts))
	}
	t.storing = len(t.plan.Sequences) == 1 && t.lastPageIsNamedOnce()
}

func (t *decode) lastPageIsNamedOnce() bool {
	own, named := t.slots[0], 0
	last := t.plan.Pages[own.run.Page+own.token/pageTokens]
	for _, run := range t.plan.Runs {
		for _, page := range t.plan.Pages[run.Page:][:kernels.PagesFor(run.Len)] {
			if page == last && run.Pool == own.run.Pool {
				named++
			}
		}
	}
	return named == 1
}

func (t *decode) run() {
	if !t.storing {
		t.store.run()
	}
	for i := range len(t.plan.Sequences) * t.KVHeads {
		t.waiting[i].Store(int32(t.first[i/t.KVHeads+1] - t.first[i/t.KVHeads]))
	}
	t.team.Run(len(t.parts)*t.KVHeads, t)
}

// result returns the three pieces of a chunk's record.
func (t *decode) result(part, kvHead int) (sums, tops, totals []float32) {
	record, n := t.results[(part*t.KVHeads+kvHead)*t.record:], t.group*t.HeadDim
	return record[:n], record[n:][:t.group], record[n+t.group:][:t.group]
}

func (t *decode) Do(worker, chunk int) {
	index, kvHead := chunk/t.KVHeads, chunk%t.KVHeads
	if t.storing && index == len(t.parts)-1 {
		t.put(0, kvHead, &t.scratch[worker])
	}
	t.attend(index, kvHead, &t.work[worker], &t.scratch[worker])
	if sequence := t.parts[index].sequence; t.waiting[sequence*t.KVHeads+kvHead].Add(-1) == 0 {
		for g := range t.group {
			t.merge(sequence, kvHead, g, t.work[worker].shares)
		}
	}
}

// attend reads all of a part's keys and then all of its values, each slab prefetching the next.
func (t *decode) attend(index, kvHead int, w *decodeScratch, s *scratch) {
	p, dim := t.parts[index], t.HeadDim
	run := &t.plan.Runs[p.run]
	tokens := min(run.Len-p.page*pageTokens, p.pages*pageTokens)
	var slabs [2*partPages + 1][]byte
	for i := range p.pages {
		slabs[i], slabs[p.pages+i] = t.head(run, p.page+i, kvHead)
	}
	for g := range t.group {
		t.query(w.queries[g*dim:][:dim], p.sequence, kvHead*t.group+g, run, t.plan.Sequences[p.sequence].Gate)
		clear(w.scores[g*scoreStride:][:p.pages*pageTokens])
	}
	for i := range p.pages {
		t.unit.Combine(w.scores[i*pageTokens:], scoreStride, w.queries, dim, t.group, t.keyRows(slabs[i], s), slabs[i+1])
	}

	sums, tops, totals := t.result(index, kvHead)
	for g := range t.group {
		scores := w.scores[g*scoreStride:][:roundUp(tokens, t.unit.Lanes())]
		for i := tokens; i < len(scores); i++ {
			scores[i] = float32(math.Inf(-1))
		}
		tops[g] = t.unit.Max(scores)
		totals[g] = t.unit.Exp2(scores, scores, tops[g], 1)
	}

	clear(sums)
	for i := range p.pages {
		values := t.valueRows(slabs[p.pages+i], min(tokens-i*pageTokens, pageTokens), s)
		t.unit.Combine(sums, dim, w.scores[i*pageTokens:], scoreStride, t.group, values, slabs[p.pages+i+1])
	}
}

func (f *format) keyRows(slab []byte, s *scratch) vector.Rows {
	if f.Type == kernels.F16 && f.unit.ReadsHalf() {
		return vector.Rows{Data: slab, Count: f.HeadDim, Cols: pageTokens, Stride: 2 * pageTokens, Half: true}
	}
	return vector.Rows{Data: kernels.Bytes(f.floatKeys(slab, s)), Count: f.HeadDim, Cols: pageTokens, Stride: 4 * pageTokens}
}

func (f *format) valueRows(slab []byte, tokens int, s *scratch) vector.Rows {
	if f.Type == kernels.F16 && f.unit.ReadsHalf() {
		return vector.Rows{Data: slab, Count: tokens, Cols: f.HeadDim, Stride: 2 * f.HeadDim, Half: true}
	}
	return vector.Rows{Data: kernels.Bytes(f.floatValues(slab, tokens, s)), Count: tokens, Cols: f.HeadDim, Stride: 4 * f.HeadDim}
}
