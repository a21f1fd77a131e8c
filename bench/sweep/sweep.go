// Package sweep runs experiments on engines. It interleaves their trials, says first how long they
// will take, resumes after a stop, splits them into shards, and writes tables and plots whose rows
// say where they came from. It knows nothing of what is measured.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/build"
)

const (
	maxPoints = 100_000
	maxTrials = 10_000_000

	trialField = "trial"
)

// Plan is an experiment.
type Plan struct {
	// Name starts the names of its files.
	Name string
	// Settings holds whatever changes a result and is in no point's settings, such as the digest of an
	// input. Every row has them. A trial is taken from a journal only if these, its point's settings, the seed, the
	// commit and the model's weights are all the same.
	Settings Row
	Seed     uint64
	Points   []Point
}

// Point is one combination of settings, and gives one Result.
type Point struct {
	// Settings sets it apart from the other points.
	Settings Row
	// Trials counts its repeats, or its cases.
	Trials int
	// Engine, if set, is opened for it. Points with the same pointer share an engine.
	Engine *engine.Options
	// Group names the points that are interleaved: each round runs one trial of each, so that a
	// change in the machine's speed touches all alike. Their engines are open at the same time.
	Group string
	// Work is roughly what a trial does, for the estimate.
	Work Work
	// Run runs one trial. It is never called concurrently. An error ends the sweep.
	Run func(context.Context, Trial) (Row, error)
}

// Trial is one call of a point's Run.
type Trial struct {
	Index  int    // from 0
	Seed   uint64 // the plan's
	Engine *engine.Engine
	group  *group
}

// Cleanup has f called when the group ends, before its engines close.
func (t Trial) Cleanup(f func()) { t.group.cleanups = append(t.group.cleanups, f) }

// Options says how a plan is run.
type Options struct {
	// Dir holds the journals. Without one nothing is kept.
	Dir   string
	Shard Shard
	// Merge runs nothing, and opens no model: the results are those in Dir, which must be complete.
	Merge bool
	// Start hears of the work ahead, before the first trial. An error from it ends the sweep.
	Start func(Estimate) error
	// Progress hears of each trial that ends.
	Progress func(done, total int)
}

// Run runs the trials that no journal holds, and returns a result for each point.
func Run(ctx context.Context, plan Plan, options Options) (_ []Result, err error) {
	if err := plan.check(); err != nil {
		return nil, err
	}
	if err := options.Shard.check(); err != nil {
		return nil, err
	}
	j, err := openJournal(options.Dir, plan, options.Shard)
	if err != nil {
		return nil, err
	}
	groups := deal(plan.Points, options.Shard)
	defer func() {
		for _, g := range groups {
			err = errors.Join(err, g.close())
		}
		err = errors.Join(err, j.close())
	}()
	if options.Merge {
		if err := j.complete(plan); err != nil {
			return nil, err
		}
		return j.results(plan), nil
	}
	// Every engine is opened once beforehand, so a bad setting fails now and not in an hour. Going
	// backwards leaves the first group open.
	estimate := Estimate{Foreign: j.foreign}
	for i, g := range slices.Backward(groups) {
		if err := g.survey(ctx, j, &estimate); err != nil {
			return nil, err
		}
		if i > 0 {
			if err := g.close(); err != nil {
				return nil, err
			}
		}
	}
	if options.Start != nil {
		if err := options.Start(estimate); err != nil {
			return nil, err
		}
	}
	done := 0
	for _, g := range groups {
		for _, t := range g.tasks {
			if err := g.run(ctx, t, plan.Seed, j); err != nil {
				return nil, err
			}
			if done++; options.Progress != nil {
				options.Progress(done, estimate.Trials)
			}
		}
		if err := g.close(); err != nil {
			return nil, err
		}
	}
	return j.results(plan), nil
}

func (p Plan) check() error {
	if !fileName.MatchString(p.Name) {
		return fmt.Errorf("%q cannot name a sweep's files; use letters, digits, - and _", p.Name)
	}
	total, seen := 0, map[string]bool{}
	for _, point := range p.Points {
		key := point.Settings.String()
		switch total += min(point.Trials, maxTrials+1); {
		case seen[key]:
			return fmt.Errorf("two points have the settings %s", key)
		case point.Trials < 1 || point.Run == nil:
			return fmt.Errorf("the point %s has no trials to run", key)
		case total > maxTrials || len(seen) == maxPoints:
			return fmt.Errorf("a sweep has at most %d points and %d trials", maxPoints, maxTrials)
		}
		seen[key] = true
	}
	return nil
}

// task is a trial that has yet to run.
type task struct {
	point *Point
	index int
}

// group is the points that are interleaved, and what is open for them.
type group struct {
	tasks    []task
	engines  map[*engine.Options]*engine.Engine
	origins  map[*engine.Options]Row
	cleanups []func()
}

func (g *group) open(ctx context.Context, options *engine.Options) (*engine.Engine, error) {
	if e := g.engines[options]; e != nil || options == nil {
		return e, nil
	}
	e, err := engine.Open(ctx, *options)
	if err != nil {
		return nil, err
	}
	g.engines[options] = e
	if _, known := g.origins[options]; !known {
		g.origins[options], err = origin(e)
	}
	return e, err
}

// survey drops the tasks that the journal holds, and adds the rest to the estimate.
func (g *group) survey(ctx context.Context, j *journal, estimate *Estimate) error {
	var left []task
	paces := map[*engine.Engine]pace{nil: {}}
	for _, t := range g.tasks {
		e, err := g.open(ctx, t.point.Engine)
		if err != nil {
			return err
		}
		if j.holds(t, g.origins[t.point.Engine].Text(hashField)) {
			estimate.Resumed++
			continue
		}
		if _, known := paces[e]; !known {
			if paces[e], err = measurePace(ctx, e); err != nil {
				return err
			}
		}
		left = append(left, t)
		estimate.Trials++
		estimate.Duration += paces[e].duration(t.point.Work)
	}
	g.tasks = left
	return nil
}

func (g *group) run(ctx context.Context, t task, seed uint64, j *journal) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e, err := g.open(ctx, t.point.Engine)
	if err != nil {
		return err
	}
	row, err := t.point.Run(ctx, Trial{Index: t.index, Seed: seed, Engine: e, group: g})
	if err != nil {
		return fmt.Errorf("%w (in trial %d of %s)", err, t.index, t.point.Settings)
	}
	from := g.origins[t.point.Engine].With("commit", build.Commit(), "seed", seed)
	if e == nil {
		from = from.With(hardwareField, machine())
	}
	return j.add(entry{Point: t.point.Settings, Trial: t.index, Result: row, Origin: from, Time: time.Now().UTC().Truncate(time.Second)})
}

func (g *group) close() (err error) {
	for _, f := range slices.Backward(g.cleanups) {
		f()
	}
	g.cleanups = nil
	for _, e := range g.engines {
		err = errors.Join(err, e.Close())
	}
	clear(g.engines)
	return err
}
