package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// earlierMessages is how many of the user's own messages a decision may look back on.
const earlierMessages = 16

// toolReport says where a task stands, and where a call's arguments came from.
type toolReport struct {
	Plan      []string            `json:"plan"`
	Step      int                 `json:"step"` // how many results there have been
	Arguments map[string]argument `json:"arguments,omitempty"`
}

type argument struct {
	Derived bool        `json:"derived_from_data"`
	Sources []record.ID `json:"sources"` // among the reply's
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// act decides the next step of a task, and sets o.call if that is a tool.
func (t *chatting) act(ctx context.Context, s *stage, g engine.Generation, o *outcome) (err error) {
	given, pasted, err := t.orders(ctx, s)
	if err != nil {
		return err
	}
	b, done := t.toolbox, len(t.current.results)
	plan := []step{{b.forced, -1}}
	if b.forced == "" {
		data, err := t.baselineData(ctx, s)
		if err != nil {
			return err
		}
		if plan, err = t.plan(ctx, given, data, o); err != nil {
			return err
		}
	}
	o.tools = &toolReport{Plan: []string{}, Step: done}
	for _, s := range plan {
		o.tools.Plan = append(o.tools.Plan, s.tool)
	}
	if done >= len(plan) && !b.required && b.forced == "" {
		return nil
	}
	next := plan[min(done, len(plan)-1)]
	o.call = &toolCall{ID: "call_" + rand.Text(), Type: "function"}
	o.call.Function.Name, o.call.Function.Arguments = next.tool, "{}"
	if g.Grammar = b.grammars[slices.Index(b.names, next.tool)]; g.Grammar == nil {
		o.Answer = &engine.Answer{Mode: t.settings.Mode, Completion: engine.Completion{Finish: engine.FinishStop, Tokens: []int32{}}}
		return nil
	}
	if _, err := add(ctx, s.Workspace, pasted); err != nil {
		return err
	}
	prompt := b.argumentsPrompt(given.Message, next)
	if t.remember { // a turn that saw this conversation would join it, so the prompt quotes it instead
		prompt, given.Earlier = given.lookBack()+prompt, nil
	}
	return t.extract(ctx, s, given, prompt, g, o)
}

// baselineData returns the data that a baseline decides from. A tiered turn gets none.
func (t *chatting) baselineData(ctx context.Context, s *stage) (data []string, err error) {
	if t.settings.Mode == engine.Tiered {
		return nil, nil
	}
	spans, err := s.Preview(ctx, t.current.message)
	for _, span := range spans {
		data = append(data, span.Text)
	}
	return data, err
}

// extract writes a call's arguments with the data in view, and again without it to see which depend on it.
func (t *chatting) extract(ctx context.Context, s *stage, given *orders, prompt string, g engine.Generation, o *outcome) (err error) {
	g.Stream, g.Stop, g.Logprobs, g.TopLogprobs = nil, nil, false, 0
	// The server's own prompt is neither split nor screened: what went into it has been.
	plain := t.settings
	plain.Paste, plain.Triage, plain.Personal, plain.Verify = engine.PastePermissive, engine.TriagePlatform, engine.PersonalKeep, engine.VerifyOff
	informed := &stage{ask: s.ask}
	if informed.Workspace, err = s.With(plain); err != nil {
		return err
	}
	if o.Answer, err = t.generate(ctx, informed, prompt, g, o); err != nil {
		return err
	}
	commanded := o.Answer
	if len(dataIn(o.Answer)) > 0 {
		if commanded, err = t.obey(ctx, given, prompt, g, o); err != nil {
			return err
		}
	}
	o.call.Function.Arguments, o.tools.Arguments = o.Text, markArguments(o.Answer, commanded)
	return nil
}

// dataIn returns the records of an answer's view, but for the user's own messages.
func dataIn(a *engine.Answer) (ids []record.ID) {
	for _, s := range a.Sources {
		if (s.Channel != record.UserMessage || s.Imported) && !slices.Contains(ids, s.Record) {
			ids = append(ids, s.Record)
		}
	}
	return ids
}

// markArguments marks as derived from data every argument that commands alone would not have given.
func markArguments(informed, commanded *engine.Answer) map[string]argument {
	var with, without map[string]json.RawMessage
	_ = json.Unmarshal([]byte(informed.Text), &with) // what was cut short has no arguments
	_ = json.Unmarshal([]byte(commanded.Text), &without)
	marks := map[string]argument{}
	for _, name := range append(sortedKeys(with), sortedKeys(without)...) {
		if marks[name] = (argument{Sources: []record.ID{}}); !bytes.Equal(with[name], without[name]) {
			marks[name] = argument{Derived: true, Sources: dataIn(informed)}
		}
	}
	return marks
}

// obey answers a prompt in a workspace that holds the orders and nothing else.
func (t *chatting) obey(ctx context.Context, given *orders, prompt string, g engine.Generation, o *outcome) (*engine.Answer, error) {
	w, err := t.engine.NewWorkspace(ctx, engine.Settings{Tenant: t.tenant, L1: t.settings.L1, L2: t.settings.L2, History: t.settings.History})
	if err != nil {
		return nil, err
	}
	defer t.discard(w)
	s := &stage{Workspace: w, ask: (*engine.Workspace).Ask}
	for _, command := range given.Commands {
		if _, err := w.Add(ctx, record.Provenance{Channel: record.SystemPrompt}, command); err != nil {
			return nil, err
		}
	}
	for _, message := range given.Earlier {
		if s.ask, err = (*engine.Workspace).Chat, w.Remember(ctx, message, ""); err != nil {
			return nil, err
		}
	}
	return t.generate(ctx, s, prompt, g, o)
}

// orders returns the commands and the user's own words, and what was pasted into the current message.
func (t *chatting) orders(ctx context.Context, s *stage) (given *orders, pasted []document, err error) {
	given = &orders{}
	if given.Commands, err = s.Commands(ctx); err != nil {
		return nil, nil, err
	}
	if t.named == nil || t.remember {
		if given.Earlier, err = t.own(ctx, s.Workspace, record.UserMessage); err != nil {
			return nil, nil, err
		}
	}
	// The engine applies the policies for pasted text and personal data when it remembers a message.
	scratch, err := t.engine.NewWorkspace(ctx, t.settings)
	if err != nil {
		return nil, nil, err
	}
	defer scratch.Close()
	if err := scratch.Remember(ctx, t.current.message, ""); err != nil {
		return nil, nil, err
	}
	typed, err := t.own(ctx, scratch, record.UserMessage)
	rest, errRest := t.own(ctx, scratch, record.Attachment)
	if err = cmp.Or(err, errRest); err != nil || len(typed) == 0 {
		return nil, nil, cmp.Or(err, invalid("messages", "the message is quarantined for its personal data, and so cannot call a tool"))
	}
	for _, text := range rest {
		a := t.settings.Access
		pasted = append(pasted, document{record.Provenance{Name: "(pasted)", Owner: a.User, Purpose: a.Purpose, Scope: a.Scope}, text})
	}
	if given.Message = typed[0]; t.settings.Triage == engine.TriageStrict {
		err = screen(ctx, s.Workspace, given)
	}
	return given, pasted, err
}

// own returns the latest texts of a channel that this user gave, oldest first. An import's word is not enough.
func (t *chatting) own(ctx context.Context, w *engine.Workspace, channel record.Channel) (texts []string, err error) {
	records, err := w.Records(ctx)
	a := t.settings.Access
	for i := len(records) - 1; i >= 0 && err == nil && len(texts) < earlierMessages; i-- {
		if r := records[i]; r.Channel == channel && r.State == record.Active && !r.Imported && r.Owner == a.User && r.Purpose == a.Purpose && r.Scope == a.Scope {
			var text string
			_, text, err = w.Read(ctx, r.ID)
			texts = slices.Insert(texts, 0, text)
		}
	}
	return texts, err
}

// screen puts the user's words through strict triage, since a plan reads them all as commands.
func screen(ctx context.Context, w *engine.Workspace, given *orders) error {
	var admitted []string
	for _, message := range given.Earlier {
		s, err := w.Screen(ctx, message)
		if err != nil {
			return err
		} else if !s.Refused {
			admitted = append(admitted, s.Wording)
		}
	}
	s, err := w.Screen(ctx, given.Message)
	if err == nil && s.Refused {
		err = fmt.Errorf("the question was %w", engine.ErrRefused)
	}
	given.Earlier, given.Message = admitted, s.Wording
	return err
}
