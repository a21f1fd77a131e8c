// Package record holds the types that all of the engine shares: records, their
// spans and their provenance. It knows nothing of KV.
package record

import "strconv"

// Tier is the authority and activity of a record. The zero value is no tier.
type Tier uint8

// The tiers, in falling order of authority.
const (
	L1 Tier = iota + 1 // commands
	L2                 // active data
	L3                 // cold data
)

// String returns "l1", "l2" or "l3".
func (t Tier) String() string {
	if t < L1 || t > L3 {
		return "tier(" + strconv.Itoa(int(t)) + ")"
	}
	return "l" + strconv.Itoa(int(t))
}

// MarshalText returns the tier's String.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Channel is how the transport delivered a text. The zero value has the least
// authority, so a forgotten field cannot make a command.
type Channel uint8

// The channels. Their values are stored, so new ones go last.
const (
	Attachment Channel = iota
	ToolResult
	SystemPrompt
	UserMessage
)

// Provenance is what the transport knows of a text. Nothing in it comes from
// the text itself.
type Provenance struct {
	Channel Channel
	Name    string // a file's path or a tool's name, shown beside answers
	Trusted bool   // the transport vouches for the source; this never makes a command
}

// ID names a record within its workspace.
type ID int64

// String returns the ID as users see it, such as "r7".
func (id ID) String() string { return "r" + strconv.FormatInt(int64(id), 10) }

// MarshalText returns the ID's String.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// Record is one admitted text: a message, file, tool result or summary.
type Record struct {
	ID         ID
	Provenance Provenance
	Tier       Tier
	Tokens     int
}

// Span is a piece of a record, and the unit of recall.
type Span struct {
	ID     int64 // unique in a workspace, ascending in reading order
	Record ID
	Name   string // the Name of the record's provenance
	Text   string // bytes Start to End of the record

	Start, End          int
	FirstLine, LastLine int // counted from 1
	Tokens              int
}
