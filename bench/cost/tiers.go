package cost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/probe"
)

// Tiers measures what stored context costs a decoded token. For each pair of sizes it has three
// rows: flat with the active tokens, tiered with the cold ones in L3, and flat with both.
type Tiers struct {
	// Engines.Base.L3 is raised to fit unless it is set.
	Engines      sweep.Engines
	Active, Cold []int
	// Steps are timed one by one in each of the Repeats, and give their median.
	Steps, Repeats int
}

// Check reports settings that no machine could run.
func (t Tiers) Check() error {
	err := checkCounts(
		counts{"active", 1, t.Active},
		counts{"cold", 0, t.Cold},
		counts{"decode", 1, []int{t.Steps}},
		counts{"repeats", 1, []int{t.Repeats}},
	)
	if err != nil {
		return err
	}
	var o engine.Options
	o.L1, o.L2 = t.pools()
	if err := o.Check(); err != nil {
		return fmt.Errorf("a flat row holds the active and the cold tokens in L1, and %w", err)
	}
	return nil
}

// pools returns the tokens of L1, where two flat scenes are open at once, and of L2.
func (t Tiers) pools() (l1, l2 int) {
	active, cold := slices.Max(t.Active), slices.Max(t.Cold)
	return whole(active+cold+1) + whole(active+1), active + spanTokens
}

// Plan returns the sweep.
func (t Tiers) Plan(ctx context.Context) (sweep.Plan, error) {
	plan := sweep.Plan{Name: "tiers", Settings: sweep.Fields("steps", t.Steps, "least_active", t.leastActive())}
	if err := t.Check(); err != nil {
		return plan, err
	}
	setups, err := t.Engines.Setups()
	if err != nil {
		return plan, err
	}
	grid, err := sweep.Grid(sweep.Over("active", t.Active...), sweep.Over("cold", t.Cold...))
	if err != nil {
		return plan, err
	}
	var scenes []probe.Scene
	for _, at := range grid {
		active, cold := at.Int("active"), at.Int("cold")
		scenes = append(scenes, probe.Scene{Mode: probe.Flat, Active: active}, probe.Scene{Mode: probe.Tiered, Active: active, Cold: cold},
			probe.Scene{Mode: probe.Flat, Active: active + cold})
	}
	slices.SortFunc(scenes, func(a, b probe.Scene) int {
		return cmp.Or(a.Active+a.Cold-b.Active-b.Cold, a.Active-b.Active, cmp.Compare(a.Mode, b.Mode))
	})
	scenes = slices.Compact(scenes)
	cold, measured := slices.Max(t.Cold), limits{}
	for _, setup := range setups {
		o := &setup.Options
		o.Probe, o.DataPath, o.Batch = synthetic, "none", 1
		o.L1, o.L2 = t.pools()
		if err := fitCold(ctx, o, cold); err != nil {
			return plan, err
		}
		for _, scene := range scenes {
			// A tiered row is compared with flat at its own size, and a flat one with the smallest.
			base := probe.Scene{Mode: probe.Flat, Active: scene.Active}
			if scene.Mode == probe.Flat {
				base.Active = t.leastActive()
			}
			const fillRate = 2 * time.Microsecond // a token
			plan.Points = append(plan.Points, sweep.Point{
				Settings: setup.Settings.With("mode", scene.Mode, "active", scene.Active, "cold", scene.Cold,
					"stored", scene.Active+scene.Cold, "synthetic", true),
				Trials: t.Repeats, Engine: o, Group: setup.Settings.String(),
				Work: sweep.Work{Decode: 2*t.Steps + 24, Depth: (scene.Active + base.Active) / 2,
					Other: time.Duration(scene.Active+scene.Cold) * fillRate},
				Run: func(ctx context.Context, trial sweep.Trial) (sweep.Row, error) {
					l, err := measured.of(ctx, trial)
					if err != nil {
						return sweep.Row{}, err
					}
					if err := fitsMemory(trial.Engine, o, o.L1+o.L2, cold); err != nil {
						return sweep.Row{}, err
					}
					return t.trial(ctx, trial, scene, base, l)
				},
			})
		}
	}
	return plan, nil
}

func (t Tiers) leastActive() int { return slices.Min(append([]int{1 << 30}, t.Active...)) }

// trial alternates single steps of a scene and of its base, so that both meet the same machine.
func (t Tiers) trial(ctx context.Context, trial sweep.Trial, scene, base probe.Scene, l peaks) (row sweep.Row, _ error) {
	e := trial.Engine
	var probes []probe.Probe
	var pools []engine.PoolUsage
	for _, s := range slices.Compact([]probe.Scene{scene, base}) {
		s.Room, s.Seed = 1, trial.Seed+uint64(trial.Index)
		timer, err := e.Probe().NewProbe(ctx, s)
		if err != nil {
			return row, err
		}
		defer timer.Close()
		if probes = append(probes, timer); pools == nil {
			pools = e.Pools()
		}
	}
	times := make([][]float64, len(probes))
	for step := -1; step < t.Steps; step++ { // the first only warms
		for i, timer := range probes {
			took, err := timer.Decode(ctx, 1)
			if err != nil {
				return row, err
			}
			if step >= 0 {
				times[i] = append(times[i], took.Seconds())
			}
		}
	}
	info, own, against := e.Info(), times[0], times[len(times)-1]
	if need := float64(scene.Cold) * tokenBytes(info.RestingKV); float64(pools[2].Bytes) < need {
		return row, fmt.Errorf("the L3 pool holds %d bytes, and the cold KV is %.0f", pools[2].Bytes, need)
	}
	seconds := sweep.Median(own).Value
	rate := (float64(info.Cost.WeightBytes) + float64(scene.Active)*tokenBytes(info.KV)) / seconds
	row = sweep.Fields("decode_ms_per_token", seconds*1e3,
		"vs_flat_active", paired(func(v ...float64) float64 { return v[0] / v[1] }, own, against).Value,
		"l1_bytes", pools[0].Bytes, "l2_bytes", pools[1].Bytes, "l3_bytes", pools[2].Bytes,
		"decode_gb_per_s", rate/1e9, "decode_of_read_limit", rate/known(l.ReadBytes))
	if scene.Cold > 0 {
		row = row.With("l3_placement", pools[2].Placement)
	}
	// All that a longer flat view adds to a step is attention.
	if added := paired(func(v ...float64) float64 { return v[0] - v[1] }, own, against).Value; scene.Active > base.Active && added > 0 {
		rate := float64(scene.Active-base.Active) * tokenBytes(info.KV) / added
		row = row.With("attention_gb_per_s", rate/1e9, "attention_of_read_limit", rate/known(l.ReadBytes))
	}
	gpu, err := telemetry(e, 1, func() error {
		_, err := probes[0].Decode(ctx, 1)
		return err
	})
	return row.Join(gpu).Join(limitFields(l)), err
}

// Report has a row for each point, and plots the cost of a token against stored context.
func (t Tiers) Report(results []sweep.Result) sweep.Report {
	report := sweep.Report{Name: "tiers", Results: results, Columns: slices.Concat(setupFields, []string{
		"mode", "active", "cold", "decode_ms_per_token", "vs_flat_active", "vs_flat_stored", "l3_bytes", "l3_placement", "attention_gb_per_s",
	}, telemetryFields)}
	plot := sweep.Plot{
		Title: "Cost of a token against stored context", Series: append([]string{"series"}, setupFields...),
		X: sweep.Scale{Field: "stored", Label: "stored context, in tokens", Tokens: true},
		Y: sweep.Scale{Field: "decode_ms_per_token", Label: "milliseconds to decode a token"},
	}
	all := newIndex(results)
	for _, r := range results {
		figures, series := r.Medians(), "flat: all of it attended"
		if r.Settings.Text("mode") == string(engine.Tiered) {
			flat := all.like(r, "mode", engine.Flat, "active", r.Settings.Int("stored"), "cold", 0)
			figures = figures.With("vs_flat_stored", ratio(r, flat, "decode_ms_per_token"))
			series = fmt.Sprintf("tiered: %s active, the rest in L3", tokens(r.Settings.Int("active")))
		}
		row := r.Row(figures)
		report.Rows, plot.Rows = append(report.Rows, row), append(plot.Rows, row.With("series", series))
	}
	report.Plots, report.Notes = []sweep.Plot{plot}, append(notes(report.Rows), syntheticNote)
	return report
}
