package engine

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kvcache/place"
)

// Limits is the most that a back end's hardware can do in a second. What was not measured is 0.
type Limits struct {
	// ReadBytes is from its own memory. On a GPU it is what a plain copy there reads and writes.
	ReadBytes float64
	// FLOPs is in float32, on a CPU. Integer and bf16 kernels can pass it.
	FLOPs float64
	// UploadBytes is a plain copy from the host's pinned memory to a GPU.
	UploadBytes float64
}

// MeasureLimits takes under a second, and about 1 GiB for that time. It measures nothing on ref, or
// on an emulated device.
func (e *Engine) MeasureLimits(ctx context.Context) (l Limits, err error) {
	err = e.locked(ctx, func() (err error) {
		switch info := e.backend.Info(); {
		case info.Emulated:
		case info.GPU:
			l, err = copyLimits(e.backend, 512<<20)
		default:
			l.ReadBytes, l.FLOPs, _ = cpu.Limits(e.backend)
			debug.FreeOSMemory() // now, and not during the timings that follow
		}
		return err
	})
	return l, err
}

// copyLimits times copies of about size bytes. Each pool is one large page, so a copy is one call.
func copyLimits(b kernels.Backend, size int) (l Limits, err error) {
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
