package tools

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// HistoryError says that the calls which a task has made are not those of its plan.
type HistoryError struct {
	Plan []string
	// Tool is that of the first call that does not fit, which came after Step steps.
	Tool string
	Step int
}

func (e *HistoryError) Error() string {
	plan := "calls no tool"
	if len(e.Plan) > 0 {
		plan = "calls " + strings.Join(e.Plan, ", then ")
	}
	return fmt.Sprintf("the request's plan %s, and a call of %.80q does not fit it as step %d or as a second try; "+
		"send back the calls that you were given", plan, e.Tool, e.Step+1)
}

const idPrefix = "call_step"

// offerOf is a short digest of the tools that a request offers, and of whether it requires a call.
func offerOf(names []string, required bool) string {
	sum := sha256.Sum256(fmt.Append(nil, names, required))
	return hex.EncodeToString(sum[:3])
}

// newID is at most 40 bytes, which is the most that OpenAI's API takes back.
func newID(step int, offer string) string {
	return fmt.Sprintf("%s%d_%s_%.20s", idPrefix, step+1, offer, rand.Text())
}

// parseID returns what an ID of newID's names.
func parseID(id string) (step int, offer string, ok bool) {
	rest, ours := strings.CutPrefix(id, idPrefix)
	digits, rest, _ := strings.Cut(rest, "_")
	offer, _, whole := strings.Cut(rest, "_")
	n, err := strconv.Atoi(digits)
	return n - 1, offer, ours && whole && err == nil && n > 0
}

// position returns how many steps of a plan the calls have taken. A call that was tried again is one
// step. One that was given under another offer, as when a client forces its first call, had another plan,
// and is passed over unless it fits this one. Only IDs and names count: arguments and results are data.
func position(plan []string, offer string, done []Call) (steps int, err error) {
	numbered := false
	for i, call := range done {
		fits := func(step int) bool { return step >= 0 && step < len(plan) && plan[step] == call.Tool }
		step, given, ours := parseID(call.ID)
		switch {
		case ours && step <= steps && fits(step):
			steps, numbered = max(steps, step+1), true
		case fits(steps-1) && (numbered || !fits(steps) || call.ID != "" && call.ID == done[i-1].ID):
			// The client made a second try itself.
		case fits(steps):
			steps++
		case ours && given != offer, i > 0 && call.Tool == done[i-1].Tool:
			// It is of another plan, or a second try of one that is.
		default:
			return 0, &HistoryError{Plan: plan, Tool: call.Tool, Step: steps}
		}
	}
	return steps, nil
}
