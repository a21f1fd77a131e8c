package cost

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/probe"
)

// Speed measures flat prefill and decode, for every combination of its lists.
type Speed struct {
	Engines sweep.Engines
	// Prefill and Decode count tokens, and 0 leaves that part out. Both start after Depth tokens of
	// synthetic KV.
	Prefill, Decode, Depth []int
	// Sequences decode together, and the rate is that of all. Only one is prefilled.
	Sequences []int
	Repeats   int
}

// Check reports settings that no machine could run.
func (s Speed) Check() error {
	err := checkCounts(
		counts{"prefill", 0, s.Prefill},
		counts{"decode", 0, s.Decode},
		counts{"depth", 0, s.Depth},
		counts{"sequences", 1, s.Sequences},
		counts{"repeats", 1, []int{s.Repeats}},
	)
	if err != nil {
		return err
	}
	if slices.Max(s.Prefill)+slices.Max(s.Decode) == 0 {
		return errors.New("there is nothing to prefill or to decode")
	}
	return nil
}

// Plan returns the sweep. The rows of one model are interleaved.
func (s Speed) Plan(context.Context) (sweep.Plan, error) {
	plan := sweep.Plan{Name: "speed"}
	if err := s.Check(); err != nil {
		return plan, err
	}
	setups, err := s.Engines.Setups()
	if err != nil {
		return plan, err
	}
	grid, err := sweep.Grid(sweep.Over("prefill", s.Prefill...), sweep.Over("decode", s.Decode...),
		sweep.Over("depth", s.Depth...), sweep.Over("sequences", s.Sequences...))
	if err != nil {
		return plan, err
	}
	measured := limits{}
	for _, setup := range setups {
		o := &setup.Options
		o.Probe, o.DataPath, o.Batch = synthetic, "none", slices.Max(s.Sequences)
		o.L1 = o.Batch * whole(slices.Max(s.Depth)+max(slices.Max(s.Prefill), slices.Max(s.Decode)))
		for _, at := range grid {
			prefill, decode, depth := at.Int("prefill"), at.Int("decode"), at.Int("depth")
			if prefill+decode == 0 {
				continue
			}
			scene := probe.Scene{Mode: probe.Flat, Active: depth, Room: max(prefill, decode), Sequences: at.Int("sequences")}
			plan.Points = append(plan.Points, sweep.Point{
				Settings: setup.Settings.Join(at).With("synthetic", depth > 0), Trials: s.Repeats, Engine: o, Group: o.Model,
				Work: sweep.Work{
					Encode: prefill + scene.Sequences*min(depth, 64), Decode: decode * (scene.Sequences + 3) / 4, Depth: depth + scene.Room/2,
					Other: limitsTime / time.Duration(s.Repeats*len(grid)),
				},
				Run: func(ctx context.Context, t sweep.Trial) (sweep.Row, error) {
					l, err := measured.of(ctx, t)
					if err != nil {
						return sweep.Row{}, err
					}
					if err := fitsMemory(t.Engine, o, scene.Sequences*(depth+scene.Room), 0); err != nil {
						return sweep.Row{}, err
					}
					scene.Seed = t.Seed + uint64(t.Index)
					return speedTrial(ctx, t.Engine, scene, prefill, decode, l)
				},
			})
		}
	}
	return plan, nil
}

func speedTrial(ctx context.Context, e *engine.Engine, scene probe.Scene, prefill, decode int, l peaks) (row sweep.Row, _ error) {
	timer, err := e.Probe().NewProbe(ctx, scene)
	if err != nil {
		return row, err
	}
	defer timer.Close()
	info := e.Info()
	row = sweep.Fields("prefill_tokens_per_s", nil, "decode_tokens_per_s", nil, "weight_types", info.Cost.Types)
	if prefill > 0 {
		took, err := timer.Prefill(ctx, prefill)
		if err != nil {
			return row, err
		}
		c, rate := info.Config, float64(prefill)/took.Seconds()
		// The last layer's output is needed for one token only, so it is not counted.
		perLayer := float64(info.Cost.LayerFLOPs)/float64(c.Layers) + float64(4*c.Heads*c.HeadDim*(scene.Active+prefill/2))
		flops := rate * float64(c.Layers-1) * perLayer
		row = row.With("prefill_tokens_per_s", rate, "prefill_gflops", flops/1e9, "prefill_of_fp32_limit", flops/known(l.FLOPs))
	}
	if decode > 0 {
		if _, err := timer.Decode(ctx, 1); err != nil { // a GPU records its graph
			return row, err
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		took, err := timer.Decode(ctx, decode)
		runtime.ReadMemStats(&after)
		if err != nil {
			return row, err
		}
		steps := float64(decode) / took.Seconds()
		bytes := steps * (float64(info.Cost.WeightBytes) + float64(scene.Sequences*(scene.Active+decode/2))*tokenBytes(info.KV))
		gpu, err := telemetry(e, decode*scene.Sequences, func() error {
			_, err := timer.Decode(ctx, decode)
			return err
		})
		if err != nil {
			return row, err
		}
		row = row.With("decode_tokens_per_s", steps*float64(scene.Sequences), "decode_gb_per_s", bytes/1e9,
			"decode_of_read_limit", bytes/known(l.ReadBytes),
			"allocations_per_step", (after.Mallocs-before.Mallocs)/uint64(decode)).Join(gpu)
	}
	return row.Join(limitFields(l)), nil
}

// Report has a row for each point. Where a model has several, each is compared with its first.
func (s Speed) Report(results []sweep.Result) sweep.Report {
	report := sweep.Report{Name: "speed", Results: results, Columns: slices.Concat(setupFields, []string{
		"prefill", "decode", "depth", "sequences", "prefill_tokens_per_s", "prefill_vs_first", "decode_tokens_per_s", "decode_vs_first",
		"decode_of_read_limit", "allocations_per_step",
	}, telemetryFields)}
	first := map[string]sweep.Result{}
	for _, r := range results {
		figures := r.Medians()
		if base, found := first[r.Settings.Text("model")]; found {
			figures = figures.With("prefill_vs_first", ratio(r, base, "prefill_tokens_per_s"),
				"decode_vs_first", ratio(r, base, "decode_tokens_per_s"))
		} else {
			first[r.Settings.Text("model")] = r
		}
		report.Rows = append(report.Rows, r.Row(figures))
	}
	if report.Notes = notes(report.Rows); slices.Max(s.Depth) > 0 {
		report.Notes = append(report.Notes, syntheticNote)
	}
	for _, axis := range []struct {
		name, phase string
		values      []int
	}{{"prefill", "prefill", s.Prefill}, {"depth", "decode", s.Depth}, {"sequences", "decode", s.Sequences}} {
		if len(axis.values) > 1 {
			others := slices.DeleteFunc([]string{"prefill", "decode", "depth", "sequences"}, func(name string) bool { return name == axis.name })
			report.Plots = append(report.Plots, sweep.Plot{
				Name: axis.name, Title: "Speed of " + axis.phase, Series: slices.Concat(setupFields, others),
				X: sweep.Scale{Field: axis.name, Tokens: true}, Y: sweep.Scale{Field: axis.phase + "_tokens_per_s", Label: "tokens a second"},
			})
		}
	}
	return report
}
