package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/engine/internal/prose"
)

// verify checks an answer against the source that shares most of its words: its names and numbers by
// rule, and the rest by the model, in scratch pages.
func (t *turn) verify(ctx context.Context, a *Answer) error {
	if len(a.Sources) == 0 || strings.TrimSpace(a.Text) == "" {
		a.Verification = "not verified: there is no source, or no answer"
		return nil
	}
	known, best := []string{t.typed.Text}, a.Sources[0]
	for _, s := range a.Sources {
		if known = append(known, s.Text); prose.Overlap(a.Text, s.Text) >= prose.Overlap(a.Text, best.Text) {
			best = s
		}
	}
	evidence := t.scratch(t.tail(best.Text, spanTokens))
	if at := slices.IndexFunc(t.view, func(s span) bool { return s.ID == best.ID }); best.Turn == 0 && t.view[at].tokens != nil {
		evidence = t.view[at] // whose KV is cached
	}
	odds, err := t.judge(ctx, "Does the first document support the statement in the second?", evidence, t.scratch(t.tail(a.Text, spanTokens)))
	if err != nil {
		return err
	}
	verdict := "supported"
	if missing := prose.Missing(a.Text, strings.Join(known, "\n")); len(missing) > 0 {
		verdict = fmt.Sprintf("not supported: no source has %d of its names, numbers or negations", len(missing))
	} else if odds < 0 {
		verdict = "doubtful"
	}
	a.Verification = fmt.Sprintf("%s (checked against %s, lines %d-%d; the model's belief is %.2f)", verdict, best.Record, best.FirstLine, best.LastLine, 1/(1+math.Exp(-odds)))
	if t.settings.Verify == VerifyKept {
		t.evidence = "\n\nEvidence: " + evidence.Text + "\n\nVerdict: " + verdict
	}
	return nil
}

// noteDisputes marks the documents in view that contradict each other. Both are kept, and read.
func (t *turn) noteDisputes(a *Answer) {
	claims := make([]prose.Claims, len(a.Sources))
	for i := range a.Sources {
		this := &a.Sources[i]
		if this.Turn > 0 {
			continue
		}
		claims[i] = prose.ClaimsOf(this.Text)
		for j := range i {
			if other := &a.Sources[j]; (other.Record != this.Record || other.Mount != this.Mount) && claims[i].Contradict(claims[j]) {
				if !this.Disputed || !other.Disputed {
					t.warn("sources disagree: %s of %s, and %s of %s", other.Record, other.Time.Format(time.DateOnly), this.Record, this.Time.Format(time.DateOnly))
				}
				this.Disputed, other.Disputed = true, true
			}
		}
	}
}
