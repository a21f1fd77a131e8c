// Package cost measures what an engine costs: its speed, cold context, placements and the parts of a
// turn. Each experiment gives a plan for package sweep, and makes a report of its results. It knows
// of the engine's internals only what package probe shows, and nothing of whether answers are right.
package cost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/internal/topology"
	"github.com/divkv/divkv/internal/units"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache/place"
)

// spanTokens is the size of the spans that a Probe makes.
const spanTokens = 256

// setupFields are the settings of a sweep.Setup.
var setupFields = []string{"model", "device", "threads", "weights", "kv", "l3_kv", "l3", "place"}

// synthetic lets an engine's probes pass the model's window.
var synthetic = &probe.Options{Synthetic: true}

const syntheticNote = "synthetic: the KV in depth is one real page, copied. It costs what real KV costs, and may pass the model's window."

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func tokens(n int) string { return units.Tokens(n).String() }

// whole rounds tokens up to whole pages.
func whole(tokens int) int { return kernels.PagesFor(tokens) * kernels.PageTokens }

func tokenBytes(layout kernels.Layout) float64 {
	return float64(layout.PageBytes()) / kernels.PageTokens
}

// known makes NaN, and so an empty field, of a limit that was not measured.
func known(x float64) float64 {
	if x == 0 {
		return math.NaN()
	}
	return x
}

// counts is a setting's values, and the least that each may be.
type counts struct {
	name   string
	least  int
	values []int
}

func checkCounts(all ...counts) error {
	for _, c := range all {
		if len(c.values) == 0 || slices.Min(c.values) < c.least {
			return fmt.Errorf("%s needs one or more values, each at least %d", c.name, c.least)
		}
	}
	return nil
}

// ratio returns the median of a field in one result over that in another, round by round.
func ratio(over, under sweep.Result, field string) sweep.Interval {
	return paired(func(v ...float64) float64 { return v[0] / v[1] }, over.Values(field), under.Values(field))
}

// paired returns the median of a function of values from the same round.
func paired(f func(...float64) float64, lists ...[]float64) sweep.Interval {
	var results []float64
	for round := 0; !slices.ContainsFunc(lists, func(l []float64) bool { return round >= len(l) }); round++ {
		values := make([]float64, len(lists))
		for i, list := range lists {
			values[i] = list[round]
		}
		results = append(results, f(values...))
	}
	return sweep.Median(results)
}

// index finds results by their settings.
type index map[string]sweep.Result

func newIndex(results []sweep.Result) index {
	x := index{}
	for _, r := range results {
		x[r.Settings.String()] = r
	}
	return x
}

// like returns the result with the settings of r but for some, or one with no trials.
func (x index) like(r sweep.Result, pairs ...any) sweep.Result {
	return x[r.Settings.With(pairs...).String()]
}

// fitCold checks the options, and raises L3 to hold so many tokens unless its size is set.
func fitCold(ctx context.Context, o *engine.Options, tokens int) error {
	if err := o.Check(); err != nil || o.L3 != 0 {
		return err
	}
	checkpoint, err := engine.OpenCheckpoint(ctx, o.Model, o.Progress)
	if err != nil {
		return err
	}
	c := checkpoint.Config()
	layout := kernels.Layout{Layers: c.Layers, KVHeads: c.KVHeads, HeadDim: c.HeadDim, Type: cmp.Or(o.RestingKV, o.KV, kernels.F16)}
	if err := errors.Join(checkpoint.Close(), layout.Check()); err != nil {
		return err
	}
	o.L3 = int64(max(1, kernels.PagesFor(tokens))) * int64(layout.PageBytes())
	return nil
}

// fitsMemory refuses pools that the system would promise, and then kill the process for using.
func fitsMemory(e *engine.Engine, o *engine.Options, attended, cold int) error {
	inMemory := func(spec place.Spec) bool {
		kind, _, _ := strings.Cut(spec.String(), ":")
		return kind != "file" && kind != "dax" && kind != "gpu"
	}
	var need, have float64
	info := e.Info()
	if !info.Backend.GPU && inMemory(o.Place.L1) {
		need += float64(attended) * tokenBytes(info.KV)
	}
	if inMemory(o.Place.L3) {
		need += float64(cold) * tokenBytes(info.RestingKV)
	}
	for _, node := range topology.Describe().Nodes {
		have += float64(node.Bytes)
	}
	if have > 0 && need > have {
		return fmt.Errorf("the KV needs %s, and the machine has %s of memory; use fewer tokens, --kv q8_0 or a file: placement",
			units.Bytes(need), units.Bytes(have))
	}
	return nil
}
