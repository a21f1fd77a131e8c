// Package eval measures the quality of answers: accuracy, recall, obedience to injected orders, the
// gates, and long conversations. Each kind gives a plan for package sweep, and a report of its results.
// It knows nothing of the engine's internals.
package eval

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
)

// Method is a way to answer.
type Method string

// The methods.
const (
	Tiered     Method = "tiered"
	Masks      Method = "masks"         // tiered, with no data path
	RAG        Method = "rag"           // the same spans in an ordinary prompt, and the question last
	DataLast   Method = "rag-data-last" // the question first
	Flat       Method = "flat"
	Window     Method = "window" // an ordinary prompt with as much of the text's end as L2 would hold
	Random     Method = "random" // tiered, with spans drawn by lot
	Oracle     Method = "oracle" // tiered, with the spans that hold the evidence
	ClosedBook Method = "closed-book"
)

func (m Method) mode() engine.Mode {
	switch m {
	case Tiered, Masks, Random, Oracle:
		return engine.Tiered
	case Flat:
		return engine.Flat
	}
	return engine.RAG
}

// Named is a policy, and what its rows call it.
type Named[T any] struct {
	Name   string
	Policy T
}

// Setup is what every kind sweeps: each combination of its lists that makes a difference to a
// method. The zero value of a field is the default of the kind, or of the engine.
type Setup struct {
	Engines   sweep.Engines
	Methods   []Method
	Recall    []Named[recall.Policy]
	Isolation []Named[isolation.Policy]
	// Span, L2, Hops and BestFirst are those of engine.Settings.
	Span, L2, Hops []int
	BestFirst      []bool
	// Limit is the most cases, and MaxTokens the length of an answer, 24 by default.
	Limit, MaxTokens int
	// Seed chooses and generates the cases.
	Seed uint64
}

const (
	maxCases     = 100_000
	maxStored    = 16 << 20
	defaultCases = 8
	// typicalView is the tokens of a view, for estimates of time.
	typicalView = 700
)

func or[T any](list []T, otherwise ...T) []T {
	if len(list) == 0 {
		return otherwise
	}
	return list
}

func among[T ~string](what string, given []T, known ...T) error {
	for _, value := range given {
		if !slices.Contains(known, value) {
			return fmt.Errorf("%.40q is not a %s of this evaluation; use some of %v", value, what, known)
		}
	}
	return nil
}

func (s Setup) check(methods ...Method) error {
	if s.Limit < 0 || s.Limit > maxCases || s.MaxTokens < 0 {
		return fmt.Errorf("an evaluation takes 1 to %d cases and answers of at least a token, not %d and %d", maxCases, s.Limit, s.MaxTokens)
	}
	for _, span := range s.Span {
		if err := (engine.Settings{Span: span}).Check(); err != nil {
			return err
		}
	}
	for _, hops := range s.Hops {
		if err := (engine.Settings{Hops: hops}).Check(); err != nil {
			return err
		}
	}
	return among("method", s.Methods, methods...)
}

func (s Setup) maxTokens() int { return cmp.Or(s.MaxTokens, 24) }

// plan starts a plan. A journal is resumed only if the inputs are the same.
func (s Setup) plan(name string, inputs ...any) (sweep.Plan, error) {
	h := sha256.New()
	// An adapter may have been fitted again under its name. A bad one is for the engine to report.
	if path := s.Engines.Base.DataPath; path != "auto" && path != "none" {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < 1<<30 {
			adapter, _ := os.ReadFile(path)
			h.Write(adapter)
		}
	}
	err := json.NewEncoder(h).Encode(inputs)
	return sweep.Plan{Name: name, Seed: s.Seed, Settings: sweep.Fields("max_tokens", s.maxTokens(), "inputs", fmt.Sprintf("%x", h.Sum(nil)))}, err
}

func names[T any](policies []Named[T]) (list []string, byName map[string]T) {
	byName = map[string]T{}
	for _, p := range policies {
		list, byName[p.Name] = append(list, p.Name), p.Policy
	}
	return list, byName
}

// ignored returns the settings that change nothing for a method.
func (m Method) ignored() []string {
	return strings.Fields(map[Method]string{
		RAG: "isolation", DataLast: "isolation hops", Window: "isolation recall order hops", Random: "recall hops", Oracle: "recall hops",
		Flat: "isolation recall order hops span l2", ClosedBook: "isolation recall order hops span l2",
	}[m])
}

// arms returns the combinations, with the methods that a kind has by default.
func (s Setup) arms(methods ...Method) (arms []*arm, err error) {
	methods = or(s.Methods, methods...)
	recallNames, recalls := names(s.Recall)
	isolationNames, isolations := names(s.Isolation)
	var orders []string
	for _, first := range s.BestFirst {
		orders = append(orders, map[bool]string{false: "best-last", true: "best-first"}[first])
	}
	axes := []sweep.Axis{sweep.Over("method", methods...)}
	axes = appendAxis(appendAxis(appendAxis(axes, "recall", recallNames), "isolation", isolationNames), "order", orders)
	rows, err := sweep.Grid(appendAxis(appendAxis(appendAxis(axes, "span", s.Span), "l2", s.L2), "hops", s.Hops)...)
	if err != nil {
		return nil, err
	}
	setups, err := s.Engines.Setups()
	for _, setup := range setups {
		if setup.Options.SizeFor.L2 = slices.Max(or(s.L2, 0)); slices.Contains(methods, Flat) {
			setup.Options.SizeFor.Mode = engine.Flat
		}
		bare, seen := setup.Options, map[string]bool{}
		bare.DataPath = "none"
		for _, row := range rows {
			m := Method(row.Text("method"))
			if row = row.Without(m.ignored()...); seen[row.String()] {
				continue
			}
			seen[row.String()] = true
			a := &arm{method: m, row: row.Join(setup.Settings), group: setup.Settings.String(), options: &setup.Options, maxTokens: s.maxTokens()}
			if m == Masks {
				a.options = &bare
			}
			a.settings = engine.Settings{
				Mode: m.mode(), Recall: recalls[row.Text("recall")], Isolation: isolations[row.Text("isolation")],
				BestFirst: row.Text("order") == "best-first", Span: row.Int("span"), L2: row.Int("l2"), Hops: row.Int("hops"),
			}
			if path := a.options.DataPath; m.mode() == engine.Tiered {
				a.row = a.row.With("data_path", cmp.Or(path, "auto"))
			}
			arms = append(arms, a)
		}
	}
	return arms, err
}

// appendAxis leaves out a setting that was not given, so that its rows do not claim a value.
func appendAxis[T any](axes []sweep.Axis, name string, values []T) []sweep.Axis {
	if len(values) == 0 {
		return axes
	}
	return append(axes, sweep.Over(name, values...))
}
