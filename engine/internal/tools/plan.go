package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/divkv/divkv/engine/result"
	"github.com/divkv/divkv/engine/setting"
)

const (
	// A request has at most maxParts parts, and each of them at most maxCalls calls.
	maxParts, maxCalls = 8, 4
	// noTool is what a part that needs none gets. No tool can have the name.
	noTool = "no tool"
	// earlierBytes is how much of the user's earlier messages a plan looks back on.
	earlierBytes = 2048
	// wholeRequest is the part of a step that no one part asks for.
	wholeRequest = -1
)

// step is a call in a plan, and the part of the request that asks for it.
type step struct {
	tool string
	part int
}

var sequenceWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:[,.;!?\n]\s*(?:and\s+)?|\sand\s+)(?:then|after that|afterwards|finally)\b[,:]?\s*|\n\s*\d\d?[.)]\s+`)
})

// parts cuts a request where it says that one thing follows another. A small model that reads them
// together seldom names more than the first tool.
func parts(request string) []string {
	all := slices.DeleteFunc(sequenceWords().Split(request, maxParts), func(part string) bool { return strings.TrimSpace(part) == "" })
	if len(all) < 2 {
		return []string{request}
	}
	return all
}

// lookBack quotes the latest of the user's earlier messages.
func (o *Orders) lookBack() (text string) {
	room := earlierBytes
	for _, message := range slices.Backward(o.Earlier) {
		if room -= len(message); room < 0 {
			break
		}
		text = "The user said earlier: " + message + "\n\n" + text
	}
	return text
}

// data returns what a baseline reads before the request.
func (t *Task) data() string {
	if !t.Baseline || len(t.Data) == 0 {
		return ""
	}
	return strings.Join(t.Data, "\n\n") + "\n\n"
}

func (t *Task) plan(ctx context.Context, m Model, plans *Plans, a *Action) (plan []step, err error) {
	if t.Box.required && len(t.Box.names) == 1 {
		return []step{{t.Box.names[0], wholeRequest}}, nil
	}
	for i, part := range parts(t.Orders.Message) {
		names, err := t.choose(ctx, m, plans, part, a)
		if err != nil {
			return nil, fmt.Errorf("choosing a tool: %w", err)
		}
		for j, name := range names {
			if len(names) == maxCalls && slices.Index(names, name) < j {
				break // a model that repeats itself up to the limit is going round in circles
			} else if name != noTool {
				plan = append(plan, step{name, i})
			}
		}
	}
	return plan, nil
}

// form is a way to ask the model which tools a part of a request needs.
type form struct {
	prompt     []int32
	generation setting.Generation
	names      func(reply string) []string
}

// choose asks in the template's own form if it has one. That has no grammar, and so cannot require a call.
// It also shows whole schemas, which may not fit the window.
func (t *Task) choose(ctx context.Context, m Model, plans *Plans, part string, a *Action) ([]string, error) {
	f, err := t.templateForm(m, part)
	if err != nil {
		return nil, err
	}
	if f.prompt != nil {
		names, err := t.ask(ctx, m, plans, f, a)
		if !errors.As(err, new(*setting.LimitError)) && (err != nil || len(names) > 0 || !t.Box.required) {
			return names, err
		}
	}
	if f, err = t.plainForm(m, part); err != nil {
		return nil, err
	}
	names, err := t.ask(ctx, m, plans, f, a)
	if err == nil && len(names) == 0 {
		err = errors.New("the plan was cut short")
	}
	return names, err
}

// ask counts as cached a prompt whose names are known. Every form is greedy, so that each step of a
// task finds the same plan, and has no penalty, since the names stand in the prompt.
func (t *Task) ask(ctx context.Context, m Model, plans *Plans, f form, a *Action) ([]string, error) {
	key, n := sha256.Sum256(fmt.Appendf(nil, "%t %q %d", t.Box.required, t.Box.names, f.prompt)), len(f.prompt)
	if names, known := plans.get(t.Tenant, key); known {
		a.Count(result.Usage{L1: n, Attended: n, Reused: n}, 0)
		return names, nil
	}
	f.generation.RepetitionPenalty, f.generation.Draft = 1, setting.DraftNone
	c, err := m.Continue(ctx, f.prompt, f.generation)
	if err != nil {
		return nil, err
	}
	a.Count(result.Usage{L1: n, Attended: n, Encoded: n}, len(c.Tokens))
	names := f.names(c.Text)
	plans.put(t.Tenant, key, names)
	return names, nil
}
