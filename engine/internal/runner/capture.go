package runner

import (
	"slices"

	"github.com/divkv/divkv/kernels"
)

// capturedLayers is how many layers give their queries and keys. They are spread over the later two
// thirds of the model, where heads match on meaning.
const capturedLayers = 6

// Observer is given the vectors of a job's token: the query heads of the captured layers, and their
// key heads, before rotation and each at unit RMS. They last until it returns.
type Observer func(token int, queries, keys []float32)

// capture is the vectors of a step's rows. It is allocated at its first use.
type capture struct {
	layers  []int
	norm    kernels.Norm
	vectors kernels.Matrix // a row is every layer's queries, then every layer's keys
	host    []float32
}

type observed struct {
	rowRange
	token   int
	observe Observer
}

// Captured returns how many query and key heads an Observer is given.
func (r *Runner) Captured() (heads, kvHeads int) {
	n := min(capturedLayers, r.config.Layers)
	return n * r.config.Heads, n * r.config.KVHeads
}

func (r *Runner) openCapture() (err error) {
	if r.capture != nil {
		return nil
	}
	layers, dim := r.config.Layers, r.config.HeadDim
	n := min(capturedLayers, layers)
	c := &capture{norm: kernels.Norm{Width: dim, Epsilon: 1e-6}}
	for i := range n {
		c.layers = append(c.layers, layers-1-i*max(2*layers/3/n, 1))
	}
	if c.norm.Gain, err = kernels.Upload(r.backend, slices.Repeat([]float32{1}, dim)); err != nil {
		return err
	}
	heads, kvHeads := r.Captured()
	if c.vectors, err = kernels.NewMatrix(r.backend, PrefillRows, (heads+kvHeads)*dim); err != nil {
		r.backend.Free(c.norm.Gain)
		return err
	}
	c.host, r.capture = make([]float32, PrefillRows*c.vectors.Cols), c
	return nil
}

func (r *Runner) captureLayer(layer int, qkv kernels.Matrix) {
	c := r.capture
	if i := slices.Index(c.layers, layer); i >= 0 {
		q, k, rows := r.config.Heads*r.config.HeadDim, r.config.KVHeads*r.config.HeadDim, c.vectors.Slice(0, qkv.Rows)
		r.backend.Norm(rows.Columns(i*q, q), qkv.Columns(0, q), c.norm)
		r.backend.Norm(rows.Columns(len(c.layers)*q+i*k, k), qkv.Columns(q, k), c.norm)
	}
}

// report gives the observers the rows of the step that has just run.
func (r *Runner) report() error {
	c := r.capture
	heads, _ := r.Captured()
	for _, o := range r.observed {
		if err := r.backend.Read(kernels.Bytes(c.host[:o.rows*c.vectors.Cols]), c.vectors.Slice(o.first, o.rows).Buffer); err != nil {
			return err
		}
		for i := range o.rows {
			row := c.host[i*c.vectors.Cols:][:c.vectors.Cols]
			o.observe(o.token+i, row[:heads*r.config.HeadDim], row[heads*r.config.HeadDim:])
		}
	}
	return nil
}
