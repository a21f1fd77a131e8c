package engine_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
)

// exact returns an engine whose greedy tokens after the prompt are known.
func exact(t *testing.T, o engine.Options) (*spiedEngine, transformersResult) {
	o.Weights, o.KV = kernels.F32, kernels.F32
	return openSpied(t, o), recordedResult(t, small(o).Model)
}

func (e *spiedEngine) generate(prompt string, g engine.Generation) *engine.Continuation {
	e.t.Helper()
	c, err := e.Generate(e.t.Context(), prompt, g)
	require.NoError(e.t, err)
	return c
}

func TestSamplingSettingsTakeEffect(t *testing.T) {
	e, known := exact(t, engine.Options{})
	tokens := func(g engine.Generation) []int32 {
		g.MaxTokens = 64
		return e.generate(known.Prompt, g).Tokens
	}
	for _, g := range []engine.Generation{{Seed: 5}, {Temperature: 2, TopK: 1}, {Temperature: 2, TopP: 1e-60}, {Temperature: 1e-6}, {RepetitionPenalty: 1}} {
		require.Equal(t, known.Tokens, tokens(g), "%+v is greedy", g)
	}
	sampled := tokens(engine.Generation{Temperature: 1, Seed: 1})
	require.Equal(t, sampled, tokens(engine.Generation{Temperature: 1, Seed: 1, TopK: math.MaxInt, TopP: 1}))
	require.NotEqual(t, sampled, tokens(engine.Generation{Temperature: 1, Seed: 2}))

	seen := slices.Clone(known.PromptTokens)
	for _, token := range tokens(engine.Generation{RepetitionPenalty: 100}) {
		require.NotContains(t, seen, token)
		seen = append(seen, token)
	}
}

func TestTokensAreDrawnAsOftenAsTheirLogprobsSay(t *testing.T) {
	const draws, temperature = 1000, 0.3
	e, counts, weights := openSpied(t, engine.Options{}), map[int32]float64{}, map[int32]float64{}
	for seed := range uint64(draws) {
		c := e.generate("The", engine.Generation{MaxTokens: 1, Temperature: temperature, TopK: 4, Seed: seed, Logprobs: true})
		counts[c.Tokens[0]]++
		weights[c.Tokens[0]] = math.Exp(float64(c.Logprobs[0]) / temperature)
	}
	require.Len(t, counts, 4)
	var total float64
	for _, weight := range weights {
		total += weight
	}
	for token, count := range counts {
		require.InDelta(t, weights[token]/total, count/draws, 0.05)
	}
}

func TestAStopStringEndsTheTextAndNeverReachesTheStream(t *testing.T) {
	e, known := exact(t, engine.Options{})
	whole := e.generate(known.Prompt, engine.Generation{MaxTokens: 64})
	require.Equal(t, engine.FinishLength, whole.Finish)
	characters := []rune(whole.Text)
	for at := 0; at+8 < len(characters); at += 7 {
		stop, streamed := string(characters[at:at+6]), ""
		c := e.generate(known.Prompt, engine.Generation{MaxTokens: 64, Stop: []string{"no such text", stop}, Stream: onWrite(func(text []byte) error {
			require.True(t, utf8.Valid(text))
			streamed += string(text)
			return nil
		})})
		before, _, _ := strings.Cut(whole.Text, stop)
		require.Equal(t, []any{before, before, engine.FinishStop}, []any{c.Text, streamed, c.Finish}, "stop %q", stop)
	}
	unmet := string(characters[len(characters)-3:]) + "no such text"
	require.Equal(t, whole.Text, e.generate(known.Prompt, engine.Generation{MaxTokens: 64, Stop: []string{unmet}}).Text)
}

func TestTheModelEndsItsTurnAndControlTokensAreNotText(t *testing.T) {
	e := openSpied(t, engine.Options{})
	end, _ := e.Tokenizer().Control("<|im_end|>")
	ended := 0
	for seed := range uint64(8) {
		c := e.generate("The", engine.Generation{Temperature: 100, Seed: seed})
		require.NotContains(t, c.Text, "<|")
		if at := slices.Index(c.Tokens, end); at >= 0 {
			require.Len(t, c.Tokens, at+1)
			require.Equal(t, engine.FinishStop, c.Finish)
			ended++
		}
	}
	require.Positive(t, ended)
}

func TestDecodingAllocatesNothing(t *testing.T) {
	for _, o := range []engine.Options{{Threads: 2}, {Model: checkpoints + "gpt2", Weights: kernels.Q8_0}, {DataPath: randomAdapter(t, checkpoints+"llama")}} {
		e, r := openSpied(t, o), newDice(1).request()
		w := e.workspace(r)
		r.Generation = engine.Generation{MaxTokens: 150, Temperature: 0.8, TopK: 50, TopP: 0.9, RepetitionPenalty: 1.1, Logprobs: true, Stop: []string{"the end"}}
		var stats runtime.MemStats
		mallocs := make([]uint64, 0, r.MaxTokens+1)
		r.Stream = onWrite(func([]byte) error {
			runtime.ReadMemStats(&stats)
			mallocs = append(mallocs, stats.Mallocs)
			return nil
		})
		// The runtime may allocate by itself, and a turn may end early, so one clean turn is proof.
		fewest := uint64(math.MaxUint64)
		for ; r.Seed < 10 && fewest > 0; r.Seed++ {
			mallocs = mallocs[:0]
			if e.askIn(w, r); len(mallocs) > 100 {
				fewest = min(fewest, mallocs[len(mallocs)-3]-mallocs[3])
			}
		}
		require.Zero(t, fewest, "%+v", o)
	}
}

// More requests come than the batch or the pools can hold, so that some wait.
func TestConcurrentRequestsGetTheTokensTheyWouldGetAlone(t *testing.T) {
	o := engine.Options{Batch: 3, L1: 512, L2: 400, L3: 300 << 10, Threads: 2, DataPath: randomAdapter(t, checkpoints+"llama")}
	alone, together, d := openSpied(t, o), openSpied(t, o), newDice(2)
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range 8 {
		r := d.request()
		r.Mode, r.Isolation, r.MaxTokens = []engine.Mode{engine.Tiered, engine.RAG, engine.Tiered}[i%3], isolations[i%2], 5+d.IntN(30)
		want, w := essenceOf(alone.ask(r)), together.workspace(r)
		for range 2 {
			group.Go(func() {
				<-start
				if a, err := w.Ask(t.Context(), r.question, r.Generation); assert.NoError(t, err) {
					assert.Equal(t, want, essenceOf(a))
				}
			})
		}
	}
	close(start)
	group.Wait()
	require.LessOrEqual(t, together.spy.take().batch, 3)
	together.forgetCommands()
	require.Zero(t, together.held()[0])
}

func TestARequestWaitsForRoomAndASlowReaderHoldsNobodyUp(t *testing.T) {
	for _, o := range []engine.Options{{Batch: 1}, {L1: 256}} {
		e, known := exact(t, o)
		first, err := e.meanwhile(known.Prompt, 40, func() {
			require.Equal(t, known.Tokens[:20], e.generate(known.Prompt, engine.Generation{MaxTokens: 20}).Tokens)
		})
		require.NoError(t, err)
		require.Equal(t, known.Tokens[:40], first.Tokens)
		require.Equal(t, 1, e.spy.take().batch)
	}
}

func TestUsageAddsUp(t *testing.T) {
	e, d := openSpied(t, engine.Options{}), newDice(3)
	r := d.request().with(d.filler(30))
	cold := e.ask(r)
	require.Equal(t, e.spy.take().work.Rows, cold.Usage.Encoded+cold.Usage.Rejected+len(cold.Tokens)-1)
	warm := e.ask(r)
	require.Equal(t, e.spy.take().work.Rows, warm.Usage.Encoded+warm.Usage.Rejected+len(warm.Tokens)-1)
	require.LessOrEqual(t, cold.Usage.L2, r.L2)
	require.Greater(t, cold.Usage.L3, 2*r.L2)
	require.Zero(t, cold.Usage.Reused)
	require.Positive(t, warm.Usage.Reused)
	require.Equal(t, cold.Usage.Attended, warm.Usage.Attended)
	require.LessOrEqual(t, warm.Usage.Encoded+warm.Usage.Reused, cold.Usage.Encoded)
	var attention float64
	for _, s := range cold.Sources {
		require.Positive(t, s.Attention)
		attention += s.Attention
	}
	require.Less(t, attention, 1.0)
}
