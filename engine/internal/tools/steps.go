package tools

import (
	"crypto/rand"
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

// newID is at most 40 bytes, which is the most that OpenAI's API takes back.
func newID(step int) string { return fmt.Sprintf("%s%d_%.24s", idPrefix, step+1, rand.Text()) }

// stepOf returns the step that an ID of newID's names.
func stepOf(id string) (step int, ok bool) {
	rest, ours := strings.CutPrefix(id, idPrefix)
	digits, _, _ := strings.Cut(rest, "_")
	n, err := strconv.Atoi(digits)
	return n - 1, ours && err == nil && n > 0
}

// position returns how many steps of a plan the calls have taken. A call that was tried again is one
// step. Only IDs and names count: arguments and results are data.
func position(plan []string, done []Call) (steps int, err error) {
	numbered := false
	for i, call := range done {
		fits := func(step int) bool { return step >= 0 && step < len(plan) && plan[step] == call.Tool }
		step, ours := stepOf(call.ID)
		switch {
		case ours && step <= steps && fits(step):
			steps, numbered = max(steps, step+1), true
		case fits(steps-1) && (numbered || !fits(steps) || call.ID != "" && call.ID == done[i-1].ID):
			// The client made a second try itself.
		case fits(steps):
			steps++
		default:
			return 0, &HistoryError{Plan: plan, Tool: call.Tool, Step: steps}
		}
	}
	return steps, nil
}
