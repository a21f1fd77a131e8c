package record

import "time"

// Action is what an Event records.
type Action string

// The actions. Promote, Demote, Keep, Expire and Collect are upkeep's decisions.
const (
	Admit      Action = "admit"
	Supersede  Action = "supersede"
	Redact     Action = "redact"
	Quarantine Action = "quarantine"
	Refuse     Action = "refuse"
	Pin        Action = "pin"
	Unpin      Action = "unpin"
	Move       Action = "move"
	Withdraw   Action = "withdraw"
	Reinstate  Action = "reinstate"
	Summarise  Action = "summarise"
	Read       Action = "read" // it was in a turn's view
	Rotate     Action = "rotate"
	Flag       Action = "flag"
	Revoke     Action = "revoke"
	Export     Action = "export"
	Import     Action = "import"
	Promote    Action = "promote"
	Demote     Action = "demote"
	Keep       Action = "keep"
	Expire     Action = "expire"
	Collect    Action = "collect"
)

// IsDecision reports whether upkeep takes the action by itself.
func (a Action) IsDecision() bool {
	return a == Promote || a == Demote || a == Keep || a == Expire || a == Collect
}

// Event is a line of the audit log. It holds no content, and no name.
type Event struct {
	Time   time.Time `json:"time"`
	Action Action    `json:"action"`
	Record ID        `json:"record,omitzero"`
	Span   int64     `json:"span,omitempty"`
	Turn   int       `json:"turn,omitempty"`
	Tokens int       `json:"tokens,omitempty"`
	Cause  string    `json:"cause,omitempty"`
	// What a decision was made from: the source's trust, and the attention of the latest turns,
	// oldest first, as upkeep.Candidate has it.
	Trusted   bool      `json:"trusted,omitempty"`
	Attention []float64 `json:"attention,omitempty"`
}
