package engine_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
)

// pagedTurn returns the answer to a turn whose spans all come from L3, with the pools where list puts them.
func pagedTurn(t *testing.T, o engine.Options, list string) *engine.Answer {
	o.Model, o.L2, o.L3 = "random:tiny", 160, 8<<20
	if list != "" {
		require.NoError(t, o.Place.Set(list))
	}
	e := openSpied(t, o)
	defer e.Close()
	r := request{Generation: engine.Generation{MaxTokens: 3, Logprobs: true}, question: "Who?", Settings: engine.Settings{Recall: named{"a", "b"}}}
	// Just enough follows a and b to push them out of L2: an emulated processor is very slow.
	documents := []document{attached("a", "The boat is red."), attached("b", "Die Tür ist zu.")}
	for _, letter := range []string{"x", "y", "z"} {
		documents = append(documents, attached(letter, strings.Repeat(letter, 52)))
	}
	w := e.workspace(r.with(documents...))
	left, err := w.Encode(t.Context())
	require.NoError(t, err)
	require.Zero(t, left)
	a := e.askIn(w, r)
	require.Positive(t, a.Usage.PagedIn)
	require.Equal(t, a.Usage.Reused, a.Usage.PagedIn)
	return a
}

// scripts/qemu-test.sh runs this where there are NUMA nodes and a DAX device, and no other file.
func TestPlacementsGiveIdenticalOutput(t *testing.T) {
	placements := strings.Fields(os.Getenv("DIVKV_TEST_PLACEMENTS"))
	if len(placements) == 0 {
		placements = []string{"host", "file:" + t.TempDir(), "emulated:300ns:30GB/s"}
	}
	for _, resting := range []kernels.DType{kernels.F16, kernels.Q8_0} {
		o := engine.Options{RestingKV: resting}
		want := essenceOf(pagedTurn(t, o, ""))
		for _, placement := range placements {
			for i, pool := range []string{"l1=", "l2=", "l3="} {
				if resting == kernels.Q8_0 && i < 2 {
					continue
				}
				a := pagedTurn(t, o, pool+placement)
				require.Equal(t, want, essenceOf(a), pool+placement)
				require.Equal(t, strings.HasPrefix(placement, "emulated"), a.Pools[i].Emulated)
				if placement != "host" { // which is reported as its nodes, where there are several
					require.Equal(t, placement, a.Pools[i].Placement)
				}
			}
		}
	}
}

func TestPoolsOffTheGPUGiveIdenticalOutput(t *testing.T) {
	cudatest.Driver(t)
	o, file := engine.Options{Device: "cuda", RestingKV: kernels.Q8_0}, "file:"+t.TempDir()
	want := pagedTurn(t, o, "l1=gpu,l2=gpu,l3=gpu")
	for list, access := range map[string][]string{
		"l1=gpu,l2=gpu,l3=host":              {"", "", ""},
		"l1=host,l2=" + file + ",l3=" + file: {"in place", "staged", ""},
		"l1=" + file + ",l2=host,l3=gpu":     {"staged", "in place", ""},
	} {
		a := pagedTurn(t, o, list)
		require.Equal(t, essenceOf(want), essenceOf(a), list)
		require.Equal(t, access, []string{a.Pools[0].Access, a.Pools[1].Access, a.Pools[2].Access}, list)
	}
}

func TestCancellingEndsAWaitOnAnEmulatedLink(t *testing.T) {
	const slowest = "=emulated:1s:1kB/s" // a page of this model takes over half a minute
	for _, c := range []struct{ pool, prompt string }{{"l1", "a"}, {"l1", "a prompt to prefill"}, {"l2", ""}, {"l3", ""}} {
		o := engine.Options{Model: "random:tiny"}
		require.NoError(t, o.Place.Set(c.pool+slowest))
		e := openSpied(t, o)
		w := e.workspace(request{}.with(attached("a", "The boat is red.")))
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		ended := make(chan error, 1)
		go func() {
			var err error
			if c.prompt != "" {
				_, err = e.Generate(ctx, c.prompt, brief)
			} else {
				_, err = w.Ask(ctx, "boat", brief)
			}
			ended <- err
		}()
		select {
		case err := <-ended:
			assert.ErrorIs(t, err, context.DeadlineExceeded, c)
		case <-time.After(20 * time.Second):
			t.Errorf("%v is still waiting", c)
		}
		cancel()
	}
}

func TestAFullL3LosesNoText(t *testing.T) {
	d := newDice(12)
	r := d.request().with(d.filler(20), attached("last", "The albatross flew south."))
	r.question = "albatross"
	e := openSpied(t, engine.Options{L3: 400 << 10})
	w := e.workspace(r)
	left, err := w.Encode(t.Context())
	require.NoError(t, err)
	require.Positive(t, left)
	a := e.askIn(w, r)
	require.Equal(t, "last", a.Sources[len(a.Sources)-1].Name)
	require.LessOrEqual(t, a.Pools[2].Bytes, int64(400<<10))
	require.Equal(t, essenceOf(openSpied(t, engine.Options{}).ask(r)), essenceOf(a))
}

func TestAListOfPlacesIsRead(t *testing.T) {
	for list, want := range map[string]string{
		"file:/a,b":                   "l1=auto,l2=auto,l3=file:/a,b",
		"l3=file:/a,b, L1=gpu":        "l1=gpu,l2=auto,l3=file:/a,b",
		"l1=host,l2=gpu:1,l3=numa:2":  "l1=host,l2=gpu:1,l3=numa:2",
		"l2=emulated:300ns:30GB/s":    "l1=auto,l2=emulated:300ns:30GB/s,l3=auto",
		"l1=auto,l2=auto,l3=dax:/dev": "l1=auto,l2=auto,l3=dax:/dev",
	} {
		var p engine.Placements
		require.NoError(t, p.Set(list))
		require.Equal(t, want, p.String())
	}
	for _, list := range []string{"", "l4=host", "l1=host,l1=gpu", "host,l1=gpu", "l1=", "l1=moon"} {
		require.Error(t, new(engine.Placements).Set(list), list)
	}
}
