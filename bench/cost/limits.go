package cost

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kvcache/place"
)

// peaks is the most that a back end's hardware can do in a second. What was not measured is 0.
type peaks struct {
	// ReadBytes is from its own memory. On a GPU it is what a plain copy there reads and writes.
	ReadBytes float64
	// FLOPs is in float32, on a CPU. Integer and bf16 kernels can pass it.
	FLOPs float64
	// UploadBytes is a plain copy from the host's pinned memory to a GPU.
	UploadBytes float64
}

// measurePeaks takes under a second, and about 1 GiB for that time. It measures nothing on ref, or
// on an emulated device.
func measurePeaks(ctx context.Context, e *engine.Engine) (l peaks, err error) {
	err = e.Probe().WithBackend(ctx, func(b kernels.Backend) (err error) {
		switch info := b.Info(); {
		case info.Emulated:
		case info.GPU:
			l, err = copyPeaks(b, 512<<20)
		default:
			l.ReadBytes, l.FLOPs, _ = cpu.Limits(b)
			debug.FreeOSMemory() // now, and not during the timings that follow
		}
		return err
	})
	return l, err
}

// copyPeaks times copies of about size bytes. Each pool is one large page, so a copy is one call.
func copyPeaks(b kernels.Backend, size int) (l peaks, err error) {
	layout := kernels.Layout{Layers: 1, KVHeads: 8, HeadDim: 64, Type: kernels.F16}
	layout.Layers = max(1, size/layout.PageBytes())
	size = layout.PageBytes()
	var pools []kernels.Pool
	for _, spec := range []place.Spec{{}, {}, place.Host()} {
		region, notOpen := place.Open(spec, b, size, place.Resting)
		if notOpen != nil {
			return l, notOpen
		}
		defer func() { err = errors.Join(err, region.Close()) }()
		if err := region.Grow(size); err != nil {
			return l, err
		}
		pools = append(pools, kernels.Pool{Buffer: region.Buffer(), Layout: layout})
	}
	rate := func(from kernels.Pool) (best float64) {
		for range 5 {
			started := time.Now()
			b.CopyPages(pools[0], from, []kernels.Move{{}})
			b.AwaitCopies()
			err = errors.Join(err, b.Sync())
			best = max(best, float64(size)/time.Since(started).Seconds())
		}
		return best
	}
	l.ReadBytes, l.UploadBytes = 2*rate(pools[1]), rate(pools[2])
	return l, err
}

// limits holds the best that each engine has measured. Another process can only lower a measurement,
// which would flatter every share of it, so it is taken again in each of the first rounds.
type limits map[*engine.Engine]*measuredLimits

type measuredLimits struct {
	peaks
	rounds []int
}

const (
	limitRounds = 3
	// limitsTime is about what they take in all.
	limitsTime = limitRounds * 400 * time.Millisecond
)

func (l limits) of(ctx context.Context, t sweep.Trial) (peaks, error) {
	m := l[t.Engine]
	if m == nil {
		m = &measuredLimits{}
		l[t.Engine] = m
		t.Cleanup(func() { delete(l, t.Engine) })
	}
	if len(m.rounds) == limitRounds || slices.Contains(m.rounds, t.Index) {
		return m.peaks, nil
	}
	now, err := measurePeaks(ctx, t.Engine)
	m.ReadBytes, m.FLOPs, m.UploadBytes = max(m.ReadBytes, now.ReadBytes), max(m.FLOPs, now.FLOPs), max(m.UploadBytes, now.UploadBytes)
	m.rounds = append(m.rounds, t.Index)
	return m.peaks, err
}

func limitFields(l peaks) sweep.Row {
	return sweep.Fields("read_limit_gb_per_s", known(l.ReadBytes)/1e9, "fp32_limit_gflops", known(l.FLOPs)/1e9)
}

// limitNotes gives the limits of each back end.
func limitNotes(rows []sweep.Row) (notes []string) {
	seen := map[string]bool{}
	for _, row := range rows {
		key, read := row.Text("backend")+" "+row.Text("threads"), row.Float("read_limit_gb_per_s")
		if seen[key] || math.IsNaN(read) {
			continue
		}
		seen[key] = true
		note := fmt.Sprintf("measured limits of %s: memory %.1f GB/s", strings.TrimSpace(key), read)
		if flops := row.Float("fp32_limit_gflops"); !math.IsNaN(flops) {
			note += fmt.Sprintf(", float32 %.0f GFLOP/s", flops)
		}
		notes = append(notes, note)
	}
	return notes
}
