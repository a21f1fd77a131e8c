package engine_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kernels"
)

func TestTheSecondTurnEncodesNoneOfALongSystemPrompt(t *testing.T) {
	for _, mode := range []engine.Mode{engine.Tiered, engine.RAG} {
		e, prompt := openSpied(t, engine.Options{}), strings.Repeat("Be brief. ", 50)+"#"
		w := e.desk(engine.Storage{}, engine.Settings{Mode: mode})
		command := w.add(systemPrompt(prompt))
		w.chat("Which boat is the keeper's?")
		require.Contains(t, e.Tokenizer().Decode(e.spy.take().inL1), prompt)
		second := w.chat("Why?")
		assert.NotContains(t, e.Tokenizer().Decode(e.spy.take().prefilled), "#", mode)
		assert.Greater(t, second.Usage.Reused, command.Tokens, mode)

		other := e.desk(engine.Storage{}, engine.Settings{Mode: mode, Tenant: "another"})
		theirs := other.add(systemPrompt(prompt))
		assert.Zero(t, other.ask("Why?").Usage.Reused, "commands crossed between tenants")

		must(w.Revoke(t.Context(), command.ID))(t)
		assert.Positive(t, other.ask("Why?").Usage.Reused)
		must(other.Revoke(t.Context(), theirs.ID))(t)
		assert.Zero(t, e.held()[0], "the KV of revoked commands")
	}
}

// Commands that share any prefix with earlier ones, longer or shorter, give the bits of a cold engine.
func TestPromise8CachedCommandsAreInvisible(t *testing.T) {
	forAll(t, func(t *testing.T, o engine.Options, d dice) {
		if strings.HasSuffix(o.Model, "qwen3") {
			o.KV = kernels.Q8_0
		}
		e, words, reused := openSpied(t, o), strings.Fields(d.sentence(40, 40)), 0
		rounds := map[bool]int{true: 8, false: 3}[o.Device == "cpu"]
		for range rounds {
			r := request{question: d.sentence(1, 3), Generation: brief}
			r.Mode = oneOf(d, engine.Tiered, engine.Tiered, engine.Flat)
			r = r.with(systemPrompt(strings.Join(words[:25+d.IntN(15)], " ")+" "+d.sentence(1, 3)), attached("a", "A boat."))
			got := e.ask(r)
			r.Tenant = d.sentence(9, 9)
			cold := e.ask(r)
			require.Zero(t, cold.Usage.Reused)
			require.Equal(t, essenceOf(cold), essenceOf(got))
			reused = max(reused, got.Usage.Reused)
		}
		require.Greater(t, reused, 25)
	})
}

func TestCachedCommandsGiveWayToARequestThatNeedsTheirPages(t *testing.T) {
	e, d := openSpied(t, engine.Options{L1: 512}), newDice(1)
	for range 6 {
		e.ask(request{question: "Why?", Generation: brief}.with(systemPrompt(d.sentence(40, 40))))
	}
	require.Positive(t, e.held()[0])
	assert.Len(t, e.generate(strings.Repeat("#", 500), engine.Generation{MaxTokens: 4}).Tokens, 4)
}

// together runs requests that all arrive while the engine is in the middle of a step.
func (e *spiedEngine) together(requests ...func()) {
	var running sync.WaitGroup
	require.NoError(e.t, e.Probe().WithBackend(e.t.Context(), func(kernels.Backend) error {
		for _, request := range requests {
			running.Go(request)
		}
		require.Eventually(e.t, func() bool { return e.Arrived() == len(requests) }, time.Minute, time.Millisecond)
		return nil
	}))
	running.Wait()
}

func TestRequestsThatArriveTogetherArePrefilledTogether(t *testing.T) {
	e, d := openSpied(t, engine.Options{}), newDice(2)
	var requests []func()
	for range 4 {
		prompt := d.sentence(10, 20)
		want := e.generate(prompt, engine.Generation{MaxTokens: 1}).Tokens
		requests = append(requests, func() { assert.Equal(t, want, e.generate(prompt, engine.Generation{MaxTokens: 1}).Tokens) })
	}
	e.spy.take()
	e.together(requests...)
	assert.Equal(t, 2, e.spy.take().work.Steps, "one to prefill, and one to decode")
}

func TestRequestsThatArriveTogetherEncodeWhatTheyShareOnce(t *testing.T) {
	e := openSpied(t, engine.Options{})
	w := e.desk(engine.Storage{}, engine.Settings{})
	w.add(systemPrompt("Be @ brief."))
	w.add(document{record.Provenance{}, "The # boat."})
	ask := func() { w.ask("Which?") }
	e.together(ask, ask, ask)
	read := e.Tokenizer().Decode(e.spy.take().prefilled)
	assert.Equal(t, []int{1, 1}, []int{strings.Count(read, "@"), strings.Count(read, "#")})
}

func TestDrawsAreIndependentUnlessASeedIsGiven(t *testing.T) {
	e := openSpied(t, engine.Options{})
	distinct := func(g engine.Generation) int {
		g.Temperature, g.MaxTokens = 1.5, 12
		texts := map[string]bool{}
		for range 4 {
			texts[e.generate("The", g).Text] = true
		}
		return len(texts)
	}
	assert.Greater(t, distinct(engine.Generation{}), 1)
	assert.Equal(t, 1, distinct(engine.Generation{Seed: 7}))
	assert.Equal(t, 1, distinct(engine.Generation{Seeded: true}))
}

func TestCommandsTooLongToKeepEvictNoOthers(t *testing.T) {
	e := openSpied(t, engine.Options{L1: 512})
	short := request{question: "Why?", Generation: brief}.with(systemPrompt("Be brief."))
	e.ask(short)
	long := request{Settings: engine.Settings{Tenant: "another"}, question: "Why?", Generation: brief}
	e.ask(long.with(systemPrompt(strings.Repeat("#", 300))))
	assert.Positive(t, e.ask(short).Usage.Reused)
}

// A step may be any caller's, so a panic in it has left the others' KV half written.
func TestAPanicInAStepFailsTheRequestsThatSharedIt(t *testing.T) {
	e := openSpied(t, engine.Options{})
	want := e.generate("The keeper's boat", brief).Tokens
	e.spy.before = func() error {
		e.spy.before = nil
		panic("a kernel's bug")
	}
	generate := func() {
		defer func() { assert.Nil(t, recover()) }()
		_, err := e.Generate(t.Context(), "The keeper's boat", brief)
		assert.ErrorIs(t, err, engine.ErrFault)
		assert.ErrorContains(t, err, "a kernel's bug")
	}
	e.together(generate, generate)
	assert.Equal(t, want, e.generate("The keeper's boat", brief).Tokens)
}

func TestRequestsThatCrowdSmallPoolsGetTheirOwnTokensAndLeaveNoPages(t *testing.T) {
	o := engine.Options{L1: 512, L2: 448, L3: 64 << 10, Batch: 3, RestingKV: kernels.Q8_0, Model: checkpoints + "qwen3"}
	alone, e, d := openSpied(t, o), openSpied(t, o), newDice(3)
	var workspaces []*engine.Workspace
	var requests []func()
	cancelAt, calls := map[int]func(){}, 0
	for range 6 {
		r := d.request()
		r.Mode, r.MaxTokens = oneOf(d, engine.Tiered, engine.Tiered, engine.RAG), 12
		want, w := essenceOf(alone.ask(r)), e.workspace(r)
		workspaces = append(workspaces, w)
		for i := range 6 {
			ctx, cancel := context.WithCancel(t.Context())
			if i%2 == 0 {
				cancelAt[len(requests)*3+d.IntN(3)] = cancel
			}
			requests = append(requests, func() {
				defer cancel()
				if a, err := w.Ask(ctx, r.question, r.Generation); ctx.Err() == nil && assert.NoError(t, err) {
					assert.Equal(t, want, essenceOf(a))
				}
			})
		}
	}
	e.spy.before = func() error {
		if calls++; cancelAt[calls] != nil {
			cancelAt[calls]()
		}
		return nil
	}
	e.together(requests...)
	for _, w := range workspaces {
		must(w.Clear(t.Context()))(t)
	}
	assert.Equal(t, []int64{0, int64(e.Info().KV.PageBytes()), 0}, e.held(), "all but the frame")
}
