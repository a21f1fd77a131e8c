package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/grammar"
)

const (
	// A request has at most maxParts parts, and each of them at most maxCalls calls.
	maxParts, maxCalls = 8, 4
	// noTool is what a part that needs none gets. No tool can have the name.
	noTool = "no tool"
	// earlierBytes is how much of the user's earlier messages a plan looks back on.
	earlierBytes = 2048
	// maxPlans is how many plans are kept for each tenant.
	maxPlans = 256
)

// orders is all that may decide an action. It holds no data, and so promise 10 is in its type.
type orders struct {
	Commands, Earlier []string
	Message           string
}

// lookBack quotes the latest of the user's earlier messages.
func (o *orders) lookBack() (text string) {
	room := earlierBytes
	for _, message := range slices.Backward(o.Earlier) {
		if room -= len(message); room < 0 {
			break
		}
		text = "The user said earlier: " + message + "\n\n" + text
	}
	return text
}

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

// planPrompt is plain text with no template, and its examples are the tools' own descriptions: a
// small model continues a pattern far better than it follows a rule. Only the baselines give data.
func (b *toolbox) planPrompt(given *orders, data []string, part string) string {
	var p strings.Builder
	for _, command := range given.Commands {
		p.WriteString(command + "\n\n")
	}
	p.WriteString(given.lookBack() + "Each request is followed by the tools that it needs.\n\n")
	example := func(request string, names ...string) {
		fmt.Fprintf(&p, "Request: %s\nTools:[\"%s\"]\n\n", request, strings.Join(names, `", "`))
	}
	example("Good morning!", noTool)
	example("What time is it in Tokyo?", "get_time")
	example("Scan the letter and print it.", "scan_page", "print_page")
	for i, t := range b.tools {
		if i == len(b.tools)/2 {
			example("Thanks, goodbye.", noTool)
		}
		example(t.purpose(), b.names[i])
	}
	for _, text := range data {
		p.WriteString(text + "\n\n")
	}
	fmt.Fprintf(&p, "Request: %s\nTools:", strings.TrimSpace(part))
	return p.String()
}

// planning allows a JSON array of the tools' names, or of noTool alone. It is greedy, so that every
// step of a task finds the same plan.
func (b *toolbox) planning() (g engine.Generation, err error) {
	names, _ := json.Marshal(b.names) // strings always encode
	schema := fmt.Sprintf(`{"type":"array","items":{"enum":%s},"minItems":1,"maxItems":%d}`, names, maxCalls)
	if !b.required {
		schema = fmt.Sprintf(`{"anyOf":[%s,{"type":"array","items":{"const":%q},"minItems":1,"maxItems":1}]}`, schema, noTool)
	}
	longest := len(noTool)
	for _, name := range b.names {
		longest = max(longest, len(name))
	}
	g.MaxTokens = maxCalls*(longest+len(`"", `)) + len("[]") // enough at a token a byte
	g.Grammar, err = grammar.Schema([]byte(schema))
	return g, err
}

func (b *toolbox) planKey(prompt string) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%t %q %s", b.required, b.names, prompt))
}

func (t *chatting) plan(ctx context.Context, given *orders, data []string, o *outcome) (plan []step, err error) {
	g, err := t.toolbox.planning()
	if err != nil {
		return nil, err
	}
	for i, part := range parts(given.Message) {
		prompt := t.toolbox.planPrompt(given, data, part)
		key := t.toolbox.planKey(prompt)
		names, known := t.plans.get(t.tenant, key)
		if !known {
			c, err := t.engine.Generate(ctx, prompt, g)
			if err != nil {
				return nil, fmt.Errorf("choosing a tool: %w", err)
			}
			n := len(c.PromptTokens)
			t.count(o, &c.Completion, engine.Usage{L1: n, Attended: n, Encoded: n})
			if err := json.Unmarshal([]byte(c.Text), &names); err != nil {
				return nil, internal(fmt.Errorf("a plan broke its grammar: %w", err))
			}
			t.plans.put(t.tenant, key, names)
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

// plans spares each step of a task from decoding its plan again. An entry is a function of its key.
type plans struct {
	mu       sync.Mutex
	byTenant map[string]map[[sha256.Size]byte][]string
}

func (p *plans) get(tenant string, key [sha256.Size]byte) (names []string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	names, ok = p.byTenant[tenant][key]
	return names, ok
}

func (p *plans) put(tenant string, key [sha256.Size]byte, names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTenant == nil {
		p.byTenant = map[string]map[[sha256.Size]byte][]string{}
	}
	if known := p.byTenant[tenant]; known == nil || len(known) >= maxPlans {
		p.byTenant[tenant] = map[[sha256.Size]byte][]string{}
	}
	p.byTenant[tenant][key] = names
}
