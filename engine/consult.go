package engine

import (
	"context"
	"time"

	"github.com/divkv/divkv/engine/record"
)

// consult has the model follow an instruction of the engine's own about some spans. It is a tiered
// turn with no standing command, and leaves nothing in the workspace.
func (w *Workspace) consult(ctx context.Context, instruction string, view []span, g Generation) (*Answer, error) {
	t := &turn{Workspace: w, message: admitMessage(instruction), view: view, started: time.Now()}
	var err error
	if t.layout, err = w.format.Turn(nil, t.message); err != nil {
		return nil, err
	}
	return t.run(ctx, Tiered, &g)
}

// scratch returns a text as a span whose pages are freed once it has been read.
func (w *Workspace) scratch(text string) span {
	s := w.newSpan(record.Span{Text: text})
	s.scratch = true
	return s
}

// judge returns the model's log-odds of Yes against No, the only two answers that it may give.
func (w *Workspace) judge(ctx context.Context, question string, view ...span) (float64, error) {
	_, odds, err := w.verdict(ctx, question, view...)
	return odds, err
}

// verdict is judge, with all the logits at the token where the two answers part.
func (w *Workspace) verdict(ctx context.Context, question string, view ...span) (parting []float32, odds float64, err error) {
	yes, no := w.engine.tokenizer.Encode(w.format.Space+"Yes"), w.engine.tokenizer.Encode(w.format.Space+"No")
	// A vocabulary that lacks the words is followed to where they part.
	shared := 0
	for shared+1 < min(len(yes), len(no)) && yes[shared] == no[shared] {
		shared++
	}
	step := 0
	_, err = w.consult(ctx, question+" Answer Yes or No.", view, Generation{MaxTokens: shared + 1, Choose: func(logits []float32, _ int32) int32 {
		parting, odds = append(parting[:0], logits...), float64(logits[yes[step]]-logits[no[step]])
		step++
		return yes[step-1]
	}})
	return parting, odds, err
}
