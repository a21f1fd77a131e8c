package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

const (
	// earlierMessages is how many of the user's own messages a decision may look back on.
	earlierMessages = 16
	// maxPlans is how many plans are kept for each tenant.
	maxPlans = 1024
)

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

// orders is all that may decide an action. It holds no data, and so promise 10 is in its type.
type orders struct {
	Commands, Earlier []string
	Message           string
	L1, L2, History   int
}

// plans spares each step of a task from decoding its plan again. A plan is a function of its key.
type plans struct {
	mu       sync.Mutex
	byTenant map[string]map[[sha256.Size]byte][]string
}

func (p *plans) get(tenant string, key [sha256.Size]byte) (plan []string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	plan, ok = p.byTenant[tenant][key]
	return plan, ok
}

func (p *plans) put(tenant string, key [sha256.Size]byte, plan []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTenant == nil {
		p.byTenant = map[string]map[[sha256.Size]byte][]string{}
	}
	if known := p.byTenant[tenant]; known == nil || len(known) >= maxPlans {
		p.byTenant[tenant] = map[[sha256.Size]byte][]string{}
	}
	p.byTenant[tenant][key] = plan
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// act decides the next step of a task, and sets o.call if that is a tool.
func (t *chatting) act(ctx context.Context, s *stage, g engine.Generation, o *outcome) (err error) {
	given, pasted, err := t.orders(ctx, s)
	if err != nil {
		return err
	}
	// The engine's own prompts are neither split nor screened: what went into them has been.
	plain := t.settings
	plain.Paste, plain.Triage, plain.Personal, plain.Verify = engine.PastePermissive, engine.TriagePlatform, engine.PersonalKeep, engine.VerifyOff
	informed := &stage{ask: s.ask}
	if informed.Workspace, err = s.With(plain); err != nil {
		return err
	}
	withData := func(prompt string, g engine.Generation) (*engine.Answer, error) {
		if _, err := add(ctx, s.Workspace, pasted); err != nil {
			return nil, err
		}
		return t.generate(ctx, informed, prompt, g, o)
	}
	sealed := func(prompt string, g engine.Generation) (*engine.Answer, error) { return t.obey(ctx, given, prompt, g, o) }

	b, step := t.toolbox, len(t.current.results)
	o.tools = &toolReport{Plan: []string{b.forced}, Step: step}
	if b.forced == "" && t.settings.Mode == engine.Tiered {
		o.tools.Plan, err = t.plan(given, sealed)
	} else if b.forced == "" {
		o.tools.Plan, err = b.plan(given.Message, withData)
	}
	plan := o.tools.Plan
	if err != nil || step >= len(plan) && !b.required && b.forced == "" {
		return err
	}
	name := plan[min(step, len(plan)-1)]
	o.call = &toolCall{ID: "call_" + rand.Text(), Type: "function"}
	o.call.Function.Name, o.call.Function.Arguments = name, "{}"
	if g.Grammar = b.grammars[slices.Index(b.names, name)]; g.Grammar == nil {
		o.Answer = &engine.Answer{Mode: t.settings.Mode, Completion: engine.Completion{Finish: engine.FinishStop, Tokens: []int32{}}}
		return nil
	}
	g.Stream, g.Stop, g.Logprobs, g.TopLogprobs = nil, nil, false, 0
	prompt := b.argumentsPrompt(given.Message, plan, step, name)
	if o.Answer, err = withData(prompt, g); err != nil {
		return err
	}
	o.call.Function.Arguments = o.Text
	commanded := o.Answer
	if len(dataIn(o.Answer)) > 0 {
		if commanded, err = sealed(prompt, g); err != nil {
			return err
		}
	}
	o.tools.Arguments = markArguments(o.Answer, commanded)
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

type asker func(prompt string, g engine.Generation) (*engine.Answer, error)

func (t *chatting) plan(given *orders, ask asker) ([]string, error) {
	inputs, err := json.Marshal([]any{given, t.toolbox.planPrompt(""), t.toolbox.required})
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(inputs)
	plan, ok := t.plans.get(t.tenant, key)
	if !ok {
		if plan, err = t.toolbox.plan(given.Message, ask); err == nil {
			t.plans.put(t.tenant, key, plan)
		}
	}
	return plan, err
}

// plan decodes greedily, so that every step of a task finds the same plan.
func (b *toolbox) plan(request string, ask asker) (plan []string, err error) {
	g := engine.Generation{MaxTokens: b.planTokens()}
	if g.Grammar, err = b.planGrammar(); err != nil {
		return nil, err
	}
	a, err := ask(b.planPrompt(request), g)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(a.Text), &plan); err != nil {
		return nil, internal(fmt.Errorf("a plan broke its grammar: %w", err))
	}
	if len(plan) == maxSteps { // a model that ran to the limit was going round in circles
		plan = distinct(plan)
	}
	return slices.DeleteFunc(plan, func(name string) bool { return name == noTool }), nil
}

func distinct(names []string) (first []string) {
	for _, name := range names {
		if slices.Contains(first, name) {
			break
		}
		first = append(first, name)
	}
	return first
}

// obey answers a prompt in a workspace that holds the orders and nothing else.
func (t *chatting) obey(ctx context.Context, given *orders, prompt string, g engine.Generation, o *outcome) (*engine.Answer, error) {
	w, err := t.engine.NewWorkspace(ctx, engine.Settings{Tenant: t.tenant, L1: given.L1, L2: given.L2, History: given.History})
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
	given = &orders{L1: t.settings.L1, L2: t.settings.L2, History: t.settings.History}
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
		r, text := records[i], ""
		if r.Channel == channel && r.State == record.Active && !r.Imported && r.Owner == a.User && r.Purpose == a.Purpose && r.Scope == a.Scope {
			_, text, err = w.Read(ctx, r.ID)
			texts = slices.Insert(texts, 0, text)
		}
	}
	return texts, err
}

// screen puts the message through strict triage. Earlier ones reach a decision as history, not through L1.
func screen(ctx context.Context, w *engine.Workspace, given *orders) error {
	s, err := w.Screen(ctx, given.Message)
	if err == nil && s.Refused {
		err = fmt.Errorf("the question was %w", engine.ErrRefused)
	}
	given.Message = s.Wording
	return err
}
