package engine

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/internal/tools"
	"github.com/divkv/divkv/kernels"
)

var toolsModel = flag.String("tools-model", "", "the model whose choice of tools TestToolChoice measures")

// plainOnly hides the template's form for tools.
type plainOnly struct{ tools.Model }

func (plainOnly) Offer([]json.RawMessage, string) ([]int32, error) { return nil, nil }

// TestToolChoice counts right plans in each form, and then right arguments for the right tool.
func TestToolChoice(t *testing.T) {
	if *toolsModel == "" {
		t.Skip("it needs -tools-model")
	}
	var set struct {
		Tools    []Tool
		Requests []struct {
			Request string
			Plan    []string
			Values  map[string]string // what each argument must hold
		}
	}
	data, err := os.ReadFile("../testdata/tools/requests.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &set))
	e, err := Open(t.Context(), Options{Model: *toolsModel, Weights: kernels.Q8_0, Threads: 1})
	require.NoError(t, err)
	defer e.Close()
	w, err := e.NewWorkspace(t.Context(), Settings{})
	require.NoError(t, err)
	defer w.Close()

	for _, form := range []string{"plain", "template"} {
		t.Run(form, func(t *testing.T) {
			box, err := NewToolbox(set.Tools, false)
			require.NoError(t, err)
			right, first := map[int]int{}, 0
			for _, r := range set.Requests {
				m, task, err := w.newTask(t.Context(), Request{Message: r.Request})
				require.NoError(t, err)
				var model tools.Model = plainOnly{m}
				if task.Box = box; form == "template" {
					if prompt, _ := m.Offer([]json.RawMessage{[]byte(`{"type":"function","function":{"name":"f"}}`)}, "?"); prompt == nil {
						t.Skip("the template has no form for tools")
					}
					model = m
				}
				a, err := task.Next(t.Context(), model, &e.plans, Generation{MaxTokens: 1})
				require.NoError(t, err)
				if slices.Equal(a.Plan[:min(len(a.Plan), 1)], r.Plan[:min(len(r.Plan), 1)]) {
					first++
				}
				if slices.Equal(a.Plan, r.Plan) {
					right[len(r.Plan)]++
				} else {
					t.Logf("%q: %v", r.Request, a.Plan)
				}
			}
			t.Logf("of %d requests: %d right first tools or rightly none, %d right plans (by their length: %v)",
				len(set.Requests), first, right[0]+right[1]+right[2], right)
		})
	}
	t.Run("arguments", func(t *testing.T) {
		right, all := 0, 0
		for _, r := range set.Requests {
			if r.Values == nil {
				continue
			}
			tool := set.Tools[slices.IndexFunc(set.Tools, func(t Tool) bool { return t.Name == r.Plan[0] })]
			box, err := NewToolbox([]Tool{tool}, true)
			require.NoError(t, err)
			a, err := w.Act(t.Context(), Request{Message: r.Request, Generation: Generation{MaxTokens: 96}}, box, nil)
			require.NoError(t, err)
			var got map[string]string
			holds := json.Unmarshal([]byte(a.Call.Arguments), &got) == nil
			for name, want := range r.Values {
				holds = holds && strings.Contains(strings.ToLower(got[name]), strings.ToLower(want))
				require.NotContains(t, string(tool.Parameters), `"description": "`+got[name]+`"`, "a description came back as a value")
			}
			if all++; holds {
				right++
			} else {
				t.Logf("%q: %s", r.Request, a.Call.Arguments)
			}
		}
		t.Logf("of %d calls: %d with the request's values in all their arguments", all, right)
	})
}
