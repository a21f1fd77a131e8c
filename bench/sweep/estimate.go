package sweep

import (
	"context"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/kernels"
)

// Work is roughly what a trial does.
type Work struct {
	// Encode and Decode count tokens, each of which attends to Depth others on average.
	Encode, Decode, Depth int
	// Other is the time of all else.
	Other time.Duration
}

// Estimate is the work ahead.
type Estimate struct {
	Trials   int
	Duration time.Duration // from each point's Work, and a few steps timed on each engine
	Resumed  int           // trials that journals hold
	Foreign  int           // journals left aside, being from other settings or another commit
}

// pace is the seconds that a token takes, and that each token in its view adds.
type pace struct{ encode, encodeDepth, decode, decodeDepth float64 }

func (p pace) duration(w Work) time.Duration {
	depth := float64(w.Depth)
	seconds := float64(w.Encode)*(p.encode+depth*p.encodeDepth) + float64(w.Decode)*(p.decode+depth*p.decodeDepth)
	return w.Other + time.Duration(seconds*float64(time.Second))
}

// measurePace times a few steps, which also warms the engine. Attention is taken to run at the
// rate of the weights: by their FLOPs when encoding, and by their bytes when decoding.
func measurePace(ctx context.Context, e *engine.Engine) (pace, error) {
	const steps = 3
	info := e.Info()
	tokens := min(kernels.PageTokens, info.Config.Window)
	timer, err := e.Probe().NewProbe(ctx, probe.Scene{Mode: probe.Flat, Room: tokens})
	if err != nil {
		return pace{}, err
	}
	defer timer.Close()
	if _, err := timer.Decode(ctx, 1); err != nil {
		return pace{}, err
	}
	encode, err := timer.Prefill(ctx, tokens)
	if err != nil {
		return pace{}, err
	}
	decode, err := timer.Decode(ctx, steps)
	p, c := pace{encode: encode.Seconds() / float64(tokens), decode: decode.Seconds() / steps}, info.Config
	p.encodeDepth = p.encode * float64(4*c.Layers*c.Heads*c.HeadDim) / float64(info.Cost.LayerFLOPs)
	p.decodeDepth = p.decode * float64(info.KV.PageBytes()/kernels.PageTokens) / float64(info.Cost.WeightBytes)
	return p, err
}
