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

// Platform triages a text of so many tokens, trusting the transport's channel:
// commands go to L1, small trusted tool results to L2, and all else to L3.
func Platform(p record.Provenance, text string, tokens int) Decision {
	switch {
	case p.Channel == record.SystemPrompt || p.Channel == record.UserMessage:
		return Decision{Tier: record.L1, Command: Command{text: text, valid: true}}
	case p.Channel == record.ToolResult && p.Trusted && tokens <= maxActiveTokens:
		return Decision{Tier: record.L2}
	default:
		return Decision{Tier: record.L3}
	}
}
