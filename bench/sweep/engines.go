package sweep

import (
	"cmp"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
)

// Engines lists what a sweep loads. An empty list has the one value of Base.
type Engines struct {
	Base            engine.Options
	Models, Devices []string
	Threads         []int
	Weights, KV     []kernels.DType
}

// Setup is one combination of Engines.
type Setup struct {
	Options engine.Options
	// Settings are model, device, weights and kv, and threads if they were given.
	Settings Row
}

// Setups returns every combination, with those of one model together.
func (e Engines) Setups() ([]Setup, error) {
	models, devices, threads := or(e.Models, cmp.Or(e.Base.Model, engine.DefaultModel)), or(e.Devices, cmp.Or(e.Base.Device, "auto")), or(e.Threads, e.Base.Threads)
	weights, kv := or(e.Weights, e.Base.Weights), or(e.KV, e.Base.KV)
	rows, err := Grid(Over("model", models...), Over("device", devices...), Over("threads", threads...), Over("weights", weights...), Over("kv", kv...))
	var setups []Setup
	for _, row := range rows {
		o := e.Base
		o.Model, o.Device, o.Threads = row.Text("model"), row.Text("device"), row.Int("threads")
		if err := cmp.Or(row.Decode("weights", &o.Weights), row.Decode("kv", &o.KV)); err != nil {
			return nil, err
		}
		row = row.With("weights", typeName(o.Weights), "kv", typeName(o.KV))
		if o.Threads == 0 {
			row = row.Without("threads")
		}
		setups = append(setups, Setup{o, row})
	}
	return setups, err
}

func or[T any](list []T, otherwise T) []T {
	if len(list) == 0 {
		return []T{otherwise}
	}
	return list
}

func typeName(t kernels.DType) string {
	if t == 0 {
		return "auto"
	}
	return t.String()
}
