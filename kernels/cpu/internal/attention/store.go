package attention

import "github.com/divkv/divkv/kernels"

// store is the task that writes a step's keys and values. A chunk is one KV head of 64 rows, so
// that two threads seldom write to one cache line.
type store struct {
	*call
	slots []slot // one for each row
}

// slot is where a row's key and value go.
type slot struct {
	run   *kernels.Run
	token int // in the run
}

func (t *store) begin() {
	t.slots = t.slots[:0]
	for _, s := range t.plan.Sequences {
		own := &t.plan.Runs[s.Run+s.Runs-1]
		for token := own.Len - s.Rows; token < own.Len; token++ {
			t.slots = append(t.slots, slot{own, token})
		}
	}
}

func (t *store) run() { t.team.Run(ceilDiv(len(t.slots), pageTokens)*t.KVHeads, t) }

func (t *store) Do(worker, chunk int) {
	first := chunk / t.KVHeads * pageTokens
	for row := first; row < min(first+pageTokens, len(t.slots)); row++ {
		t.put(row, chunk%t.KVHeads, &t.scratch[worker])
	}
}

func (t *store) put(row, kvHead int, s *scratch) {
	at, dim := t.slots[row], t.HeadDim
	keys, values := t.head(at.run, at.token/pageTokens, kvHead)
	from := t.qkv.Row(row)[(t.heads+kvHead)*dim:]
	t.unit.Rotate(s.key, from[:dim], t.angles(at.token), 1)
	t.putKey(keys, at.token%pageTokens, s.key, s)
	t.putValue(values, at.token%pageTokens, from[t.KVHeads*dim:][:dim], s)
}
