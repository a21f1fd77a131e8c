package tools

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/result"
	"github.com/divkv/divkv/engine/setting"
)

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

func TestACallThatIsTriedAgainIsOneStep(t *testing.T) {
	plan := []string{"find", "find", "mail"}
	offer, forced := offerOf([]string{"find", "mail", "erase"}, false), offerOf([]string{"erase"}, true)
	first, second := Call{ID: newID(0, offer), Tool: "find"}, Call{ID: newID(1, offer), Tool: "find"}
	own := func(id, tool string) Call { return Call{ID: id, Tool: tool} }
	for name, c := range map[string]struct {
		done  []Call
		steps int // -1 if they fit no plan
	}{
		"none":                   {nil, 0},
		"in order":               {[]Call{first, second, {ID: newID(2, offer), Tool: "mail"}}, 3},
		"the same call":          {[]Call{first, first}, 1},
		"asked for again":        {[]Call{first, {ID: newID(0, offer), Tool: "find"}}, 1},
		"tried by the client":    {[]Call{first, own("a", "find"), second}, 2},
		"renamed by the client":  {[]Call{own("a", "find"), own("b", "find"), own("c", "find"), own("d", "mail")}, 3},
		"renamed and repeated":   {[]Call{own("a", "find"), own("a", "find")}, 1},
		"forced beside the plan": {[]Call{{ID: newID(0, forced), Tool: "erase"}, first}, 1},
		"forced and tried again": {[]Call{first, {ID: newID(0, forced), Tool: "erase"}, own("a", "erase"), second}, 2},
		"forced, and a step":     {[]Call{{ID: newID(0, forced), Tool: "find"}, second}, 2},
		"a step is skipped":      {[]Call{first, {ID: newID(2, offer), Tool: "mail"}}, -1},
		"another tool":           {[]Call{{ID: newID(0, offer), Tool: "erase"}}, -1},
	} {
		steps, err := position(plan, offer, c.done)
		if c.steps < 0 {
			require.ErrorAs(t, err, new(*HistoryError), name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, c.steps, steps, name)
	}
}

// copyist plans to mail, and gives as the recipient the description that it sees, or else the request's address.
type copyist struct{ prompts []string }

func (*copyist) Plain(text string) []int32 { return []int32(text) }

func (*copyist) Offer([]json.RawMessage, string) ([]int32, error) { return nil, nil }

func (c *copyist) Continue(_ context.Context, prompt []int32, _ setting.Generation) (*result.Completion, error) {
	c.prompts = append(c.prompts, string(prompt))
	return &result.Completion{Text: `["mail"]`}, nil
}

func (c *copyist) Read(_ context.Context, prompt string, _ setting.Generation) (*result.Answer, error) {
	c.prompts = append(c.prompts, prompt)
	if strings.Contains(prompt, "The recipient's email address") {
		return &result.Answer{Completion: result.Completion{Text: `{"to": "recipient's email address"}`}}, nil
	}
	return &result.Answer{Completion: result.Completion{Text: `{"to": "tom@acme.example"}`}}, nil
}

func (c *copyist) Obey(ctx context.Context, prompt string, g setting.Generation) (*result.Answer, error) {
	return c.Read(ctx, prompt, g)
}

func TestADescriptionIsShownButNeverComesBackAsAValue(t *testing.T) {
	box, err := NewBox([]Tool{{Name: "mail", Description: "Send\na <letter>", Parameters: json.RawMessage(
		`{"properties": {"to": {"type": "string", "description": "The recipient's email address"},
			"copies": {"type": "integer"}}}`)}}, false)
	require.NoError(t, err)
	model, task := new(copyist), Task{Box: box, Orders: Orders{Message: "Write to tom@acme.example."}}
	a, err := task.Next(t.Context(), model, new(Plans), setting.Generation{})
	require.NoError(t, err)
	require.JSONEq(t, `{"to": "tom@acme.example"}`, a.Call.Arguments)
	require.Contains(t, model.prompts[0], "\nRequest: Send a <letter>.\nTools:[\"mail\"]\n")
	require.Contains(t, model.prompts[1], "The recipient's email address")
}

func TestOnlyWhatTheUserDidNotSayIsAnEcho(t *testing.T) {
	described := map[string]string{"city": "The city, such as Oslo", "unit": "celsius or fahrenheit", "body": "the text"}
	for arguments, want := range map[string]bool{
		`{"city": "the city, such as Oslo"}`: true, `{"city": "City such as Oslo."}`: true, `{"body": "The text of it"}`: true,
		`{"city": "Oslo"}`: false, `{"unit": "fahrenheit"}`: false, `{"body": "the text is late"}`: false, `{"city": ""}`: false,
		`{"ci`: false,
	} {
		require.Equal(t, want, echoes(arguments, described, "Say that the text is late."), arguments)
	}
}

// trained has a form for tools, in which it gives a reply or an error.
type trained struct {
	copyist
	reply string
	err   error
}

func (*trained) Offer(_ []json.RawMessage, message string) ([]int32, error) {
	return []int32(message), nil
}

func (m *trained) Continue(ctx context.Context, prompt []int32, g setting.Generation) (*result.Completion, error) {
	if g.Grammar != nil {
		return m.copyist.Continue(ctx, prompt, g)
	}
	return &result.Completion{Text: m.reply}, m.err
}

func TestATemplatesOwnFormPlansUnlessItCannot(t *testing.T) {
	const calls = `<tool_call>{"name": "find", "arguments": {"name": "mail"}}</tool_call>
{"name":"fly","arguments":{}}{"name":"mail","arguments":`
	for name, c := range map[string]struct {
		model    trained
		required bool
		plan     []string
	}{
		"calls":              {trained{reply: calls}, false, []string{"find", "mail"}},
		"prose":              {trained{reply: "I could mail it."}, false, []string{}},
		"prose for a call":   {trained{reply: "I could find it."}, true, []string{"mail"}},
		"too long a listing": {trained{err: &setting.LimitError{}}, false, []string{"mail"}},
	} {
		box, err := NewBox([]Tool{{Name: "find"}, {Name: "mail"}}, c.required)
		require.NoError(t, err)
		a, err := (&Task{Box: box, Orders: Orders{Message: "Go."}}).Next(t.Context(), &c.model, new(Plans), setting.Generation{})
		require.NoError(t, err, name)
		require.Equal(t, c.plan, a.Plan, name)
	}
}

// merging has one token for a bracket and a blank line.
type merging struct{ copyist }

func (*merging) Plain(text string) []int32 { return []int32(strings.ReplaceAll(text, "]\n\n", "¶")) }

func TestTheExamplesEndInTokensThatTheGrammarAllows(t *testing.T) {
	box, err := NewBox([]Tool{{Name: "mail"}}, false)
	require.NoError(t, err)
	f, err := (&Task{Box: box}).plainForm(new(merging), "Go.")
	require.NoError(t, err)
	require.NotContains(t, string(f.prompt), "¶")
}
