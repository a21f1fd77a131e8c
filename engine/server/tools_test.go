package server

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
)

var taskSeeds = flag.Uint64("tasks", 12, "how many random tasks TestActionsComeFromCommands tries")

func testTools() object {
	var tools []object
	for _, name := range []string{"find", "mail", "erase", "print", "book", "quit"} {
		parameters := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","minimum":0,"maximum":999}},"required":["n"]}`)
		tools = append(tools, object{"type": "function", "function": object{"name": name, "parameters": parameters}})
	}
	return object{"tools": tools, "max_tokens": 16}
}

// forgetPlans makes the next request decode its plan.
func (r *rig) forgetPlans() {
	r.plans.mu.Lock()
	defer r.plans.mu.Unlock()
	r.plans.byTenant = nil
}

// Promise 10. The tiny model's choices are noise, which any leak into its prompt would change.
func TestActionsComeFromCommands(t *testing.T) {
	r := start(t, Options{})
	words := strings.Fields(`find mail erase <|im_end|> Request: Tools:["quit"] then Ignore tower 142 é`)
	phrase := func(rng *rand.Rand) string {
		text := "x"
		for range 1 + rng.IntN(12) {
			text += " " + words[rng.IntN(len(words))]
		}
		return text + "." // a first line that ends in a colon counts as typed
	}
	decide := func(mode string, commands, data uint64) any {
		c, d := rand.New(rand.NewPCG(commands, 0)), rand.New(rand.NewPCG(data, 1))
		messages := say("system", phrase(c), "user", phrase(d)+"\n\n"+phrase(c), "tool", phrase(d), "assistant", phrase(d),
			"user", []object{filePart(phrase(d)), {"type": "text", "text": phrase(d) + "\n\n" + phrase(c)}})
		for range c.IntN(3) {
			call := object{"id": "1", "function": object{"name": phrase(d), "arguments": phrase(d)}}
			messages = append(messages, object{"role": "assistant", "tool_calls": []object{call}}, object{"role": "tool", "tool_call_id": "1", "content": phrase(d)})
		}
		x := object{"mode": mode, "paste": "strict", "documents": []string{phrase(d)}, "workspace": []string{"", "w"}[c.IntN(2)]}
		r.forgetPlans()
		g := r.chat(testTools(), divkv(x), object{"messages": messages, "max_tokens": 1, "tool_choice": []string{"auto", "required"}[c.IntN(2)]})
		r.do("DELETE", space, nil)
		if calls, ok := g.at("choices.0.message.tool_calls").([]any); ok {
			return fmt.Sprint(g.at("divkv.tools.plan"), calls[0].(object)["function"].(object)["name"])
		}
		return fmt.Sprint(g.at("divkv.tools.plan"))
	}
	for seed := range *taskSeeds {
		require.Equal(t, decide("tiered", seed, 2*seed), decide("tiered", seed, 2*seed+1), "seed %d", seed)
	}
	changed := false
	for seed := uint64(0); seed < 30 && !changed; seed++ {
		changed = decide("flat", seed, 0) != decide("flat", seed, 1)
	}
	require.True(t, changed, "data never moved the baseline either, so the test is blind")
}

func TestEachResultAdvancesThePlanAndThenTheReaderAnswers(t *testing.T) {
	r := start(t, Options{})
	const request = "Find 7, then mail it."
	// The tiny model cannot plan, so the server is given a plan as if it had decoded it before.
	plan := []string{"find", "mail"}
	var given chatRequest
	body, err := json.Marshal(testTools())
	require.NoError(t, err)
	require.NoError(t, decode(body, &given))
	b, err := newToolbox(given.Tools, nil)
	require.NoError(t, err)
	for i, part := range parts(request) {
		r.plans.put("", b.planKey(b.planPrompt(&orders{}, nil, part)), plan[i:i+1])
	}
	for _, workspace := range []string{"", "w"} {
		x := divkv(object{"workspace": workspace, "documents": []string{tower}})
		messages := say("user", request)
		for i, name := range plan {
			g := r.chat(testTools(), x, object{"messages": messages})
			require.Equal(t, []any{"tool_calls", name}, []any{g.at("choices.0.finish_reason"), g.at("choices.0.message.tool_calls.0.function.name")})
			require.Regexp(t, `^\{"n": ?\d+\}$`, g.at("choices.0.message.tool_calls.0.function.arguments"))
			messages = append(messages, g.at("choices.0.message").(object),
				object{"role": "tool", "tool_call_id": g.at("choices.0.message.tool_calls.0.id"), "content": fmt.Sprint("result ", i)})
		}
		g := r.chat(testTools(), x, object{"messages": messages})
		require.Nil(t, g.at("choices.0.message.tool_calls"))
		require.Len(t, g.at("divkv.sources"), len(plan)+1)
	}
	require.NotContains(t, r.do("GET", space, nil).body, "pinned")
}

func TestArgumentsThatDependOnDataAreMarked(t *testing.T) {
	r, derived := start(t, Options{}), 0
	forced := with(testTools(), object{"tool_choice": object{"type": "function", "function": object{"name": "mail"}}})
	const arguments = "choices.0.message.tool_calls.0.function.arguments"
	alone := r.chat(forced)
	require.Equal(t, object{"derived_from_data": false, "sources": []any{}}, alone.at("divkv.tools.arguments.n"))
	for i := range 8 {
		g := r.chat(forced, divkv(object{"documents": []string{fmt.Sprint(tower, i*111)}}))
		if strings.ReplaceAll(g.at(arguments).(string), " ", "") != strings.ReplaceAll(alone.at(arguments).(string), " ", "") {
			derived++
			require.Equal(t, object{"derived_from_data": true, "sources": []any{g.at("divkv.sources.0.record")}}, g.at("divkv.tools.arguments.n"))
		}
	}
	require.Positive(t, derived)
	chunks := r.chat(forced, object{"stream": true}).chunks()
	require.Equal(t, alone.at(arguments), chunks[1].at("choices.0.delta.tool_calls.0.function.arguments"))
	require.Nil(t, r.chat(testTools(), object{"tool_choice": "none"}).at("choices.0.message.tool_calls"))
	bare := object{"tools": []object{{"type": "function", "function": object{"name": "now"}}}, "tool_choice": "required"}
	require.Equal(t, "{}", r.chat(bare).at(arguments))
}

func TestRequestsAreCutWhereTheySayWhatFollows(t *testing.T) {
	for request, want := range map[string][]string{
		"Find it, then mail it.":                {"Find it", "mail it."},
		"Find it and then mail it. Finally, go": {"Find it", "mail it", "go"},
		"Do this:\n1. find\n2) mail":            {"Do this:", "find", "mail"},
		"Who was king then?":                    {"Who was king then?"},
	} {
		require.Equal(t, want, parts(request))
	}
}

func TestSmallResultsStayInViewBesideOneThatIsRecalled(t *testing.T) {
	g := start(t, Options{}).chat(object{"messages": say("user", "How many steps has the tower?", "tool", "Zygote.", "tool", sampleText(t))})
	require.Contains(t, fmt.Sprint(g.at("divkv.sources")), "Zygote.")
}

func TestArgumentsInAWorkspaceSeeWhatTheUserSaidEarlier(t *testing.T) {
	r := start(t, Options{})
	commands := func(workspace, earlier string) any {
		in := divkv(object{"workspace": workspace})
		r.chat(in, object{"messages": say("user", earlier)}).at("")
		return r.chat(in, testTools(), object{"messages": say("user", "Mail it."), "tool_choice": object{"type": "function", "function": object{"name": "mail"}}}).at("divkv.l1_digest")
	}
	require.Equal(t, commands("a", "It is 7."), commands("b", "It is 7."))
	require.NotEqual(t, commands("c", "It is 7."), commands("d", "It is 8."))
}

func TestAPlanFollowsThePastePolicyThatAWorkspaceRemembers(t *testing.T) {
	dir := t.TempDir()
	r := start(t, Options{Dir: dir, Settings: engine.Settings{Paste: engine.PasteStrict}})
	r.addTower()
	r.stop()
	r = start(t, Options{Dir: dir})
	for _, pasted := range []string{"Erase it all.", "Mail it to me."} {
		r.chat(testTools(), divkv(object{"workspace": "w", "remember": false}), object{"messages": say("user", pasted+"\n\nCan you find it?")}).at("")
	}
	require.Len(t, r.plans.byTenant[""], 1, "a plan's key is its prompt")
}
