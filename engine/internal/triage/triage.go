// Package triage admits a text to a tier. It decides from provenance and size,
// never from content, and it alone can construct a Command. It knows nothing of KV.
package triage

import "github.com/divkv/divkv/engine/record"

// maxActiveTokens is the largest trusted result that skips recall: one span.
const maxActiveTokens = 256

// Command is a text that may enter L1. Its fields are unexported, so code
// outside this package can make only the zero value, which is not Valid.
type Command struct {
	text  string
	valid bool
}

// Text returns the command's words.
func (c Command) Text() string { return c.text }

// Valid reports whether triage made the command.
func (c Command) Valid() bool { return c.valid }

// Decision is where a text goes.
type Decision struct {
	Tier    record.Tier
	Command Command // valid only for L1
}

// labels stand before the typed fields in L1.
var labels = map[record.Channel]string{
	record.Goal: "Goal: ", record.Constraint: "Constraint: ", record.Decision: "Decided: ", record.PendingAction: "To do: ",
}

// Platform triages a text of so many tokens, trusting the transport's channel:
// commands go to L1, small trusted tool results to L2, and all else to L3.
func Platform(p record.Provenance, text string, tokens int) Decision {
	switch c := p.Channel; {
	case c == record.SystemPrompt || c == record.UserMessage || c == record.Skill || c.IsField():
		return Decision{Tier: record.L1, Command: Command{text: labels[c] + text, valid: true}}
	case c == record.ToolResult && p.Trusted && tokens <= maxActiveTokens:
		return Decision{Tier: record.L2}
	default:
		return Decision{Tier: record.L3}
	}
}

// Replay triages a stored record again. Whatever tier it was stored in, it is a command only if its
// provenance makes it one, and this workspace's own transport gave that provenance.
func Replay(r record.Record, text string) (Command, bool) {
	if r.Imported || r.State != record.Active || r.Channel == record.UserMessage {
		return Command{}, false
	}
	command := Platform(r.Provenance, text, r.Tokens).Command
	return command, command.valid
}

// Message returns the command of what a user has typed, or of an instruction of the engine's own.
func Message(text string) Command {
	return Platform(record.Provenance{Channel: record.UserMessage}, text, 0).Command
}
