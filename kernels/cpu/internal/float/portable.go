package float

import "github.com/divkv/divkv/kernels/cpu/internal/team"

const (
	portableBand  = 16 // weight rows in a chunk
	portableGroup = 4  // weight rows that share a pass over a token
)

// portable multiplies in plain Go, alike in both phases.
type portable struct {
	product
	scratch [][]float32 // each worker's decoded group
}

func (p *portable) run(t *team.Team, job product) {
	p.product = job
	for worker, s := range p.scratch {
		p.scratch[worker] = grow(s, portableGroup*job.x.cols)
	}
	t.Run(p.bands(portableBand), p)
}

// Do multiplies one band.
func (p *portable) Do(worker, chunk int) {
	b := p.band(portableBand, chunk)
	for i := 0; i < b.count; i += portableGroup {
		p.mulGroup(b.part(i, portableGroup), p.scratch[worker])
	}
}

// mulGroup multiplies every token by at most portableGroup rows, which it decodes into scratch.
func (p *product) mulGroup(b band, scratch []float32) {
	var rows [portableGroup][]float32
	for i := range rows {
		rows[i] = rows[0]
		if i < b.count {
			rows[i] = scratch[i*b.Cols:][:b.Cols]
			b.Row(rows[i], b.first+i)
		}
	}
	for token := range p.x.rows {
		sums := dot4(p.x.row(token), &rows)
		dst := p.dst.row(token)[b.column:]
		for i, sum := range sums[:b.count] {
			if b.bias != nil {
				sum += b.bias[b.first+i]
			}
			if p.add {
				sum += dst[i]
			}
			dst[i] = sum
		}
	}
}

func dot4(x []float32, rows *[portableGroup][]float32) [portableGroup]float32 {
	w0, w1, w2, w3 := rows[0][:len(x)], rows[1][:len(x)], rows[2][:len(x)], rows[3][:len(x)]
	var s0, s1, s2, s3 float32
	for k, v := range x {
		s0 += v * w0[k]
		s1 += v * w1[k]
		s2 += v * w2[k]
		s3 += v * w3[k]
	}
	return [...]float32{s0, s1, s2, s3}
}
