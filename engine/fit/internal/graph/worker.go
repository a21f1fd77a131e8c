package graph

import (
	"errors"
	"sync"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
)

// maxWorkers is where the work between two products stops being worth dividing.
const maxWorkers = 16

// worker is one thread's share of the arithmetic that has no frozen weight in it.
type worker struct {
	backend kernels.Backend // of one thread
	plan    kernels.Plan    // only selects the arithmetic of many rows
	kept    arena           // until the example ends
	scratch arena           // until the task ends
}

func newWorker(limits kernels.Limits) (*worker, error) {
	b, err := cpu.New(cpu.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	w := &worker{backend: b}
	w.plan.AddRun(kernels.Run{Len: 1}, []int32{0})
	w.plan.AddSequence([]int32{0}, kernels.NeutralGate)
	if err := b.Prepare(limits); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return w, nil
}

// product returns a·bᵀ, in memory from the arena.
func (w *worker) product(from *arena, a, b matrix) matrix {
	out := from.matrix(a.rows, b.rows)
	weight, err := w.backend.Load(kernels.Tensor{Type: kernels.F32, Rows: b.rows, Cols: b.cols, Data: kernels.Bytes(b.data)}, nil)
	if err == nil {
		err = w.backend.Run(&w.plan, func() { w.backend.MatMul(out.view(), a.view(), []kernels.Weight{weight}) })
	}
	if err != nil {
		panic(err) // the shapes and the plan are this package's own
	}
	return out
}

// each does tasks 0 to n-1, which write to different memory, so that no result depends on the
// number of threads.
func (m *Model) each(n int, do func(w *worker, task int)) {
	share := func(index int) {
		w := m.workers[index]
		for task := index * n / len(m.workers); task < (index+1)*n/len(m.workers); task++ {
			w.scratch.reset()
			do(w, task)
		}
	}
	var others sync.WaitGroup
	for index := 1; index < len(m.workers); index++ {
		others.Go(func() { share(index) })
	}
	share(0)
	others.Wait()
}
