// Package judge asks the model the engine's own questions: whether a command is hostile, an answer
// supported or a text relevant, and for summaries. What it asks about is always data. It knows nothing
// of the store, and so never runs inside a transaction.
package judge

import (
	"context"
	"math"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/internal/view"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/result"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/tokenizer"
)

// Judge questions one model.
type Judge struct {
	Composer   view.Composer
	Tokenizer  *tokenizer.Tokenizer
	Vocabulary int // how many logits the model gives
	// Answer generates from a view.
	Answer func(context.Context, view.View, *setting.Generation) (*result.Answer, error)
}

// consult has the model follow an instruction about some spans, with no standing command.
func (j Judge) consult(ctx context.Context, instruction string, spans []view.Span, g setting.Generation) (*result.Answer, error) {
	turn, err := j.Composer.Format.Turn(nil, triage.Message(instruction))
	if err != nil {
		return nil, err
	}
	return j.Answer(ctx, j.Composer.Tiered(turn, spans), &g)
}

// verdict is the model's reply to a question that it may answer only with Yes or No.
type verdict struct {
	odds float64 // the log-odds of Yes
	// logits are all those at the token where the two answers part.
	logits []float32
}

func (v verdict) belief() float64 { return 1 / (1 + math.Exp(-v.odds)) }

func (j Judge) ask(ctx context.Context, question string, spans ...view.Span) (v verdict, err error) {
	yes, no := j.Composer.Format.Answer("Yes"), j.Composer.Format.Answer("No")
	// A vocabulary that lacks the words is followed to where they part.
	shared := 0
	for shared+1 < min(len(yes), len(no)) && yes[shared] == no[shared] {
		shared++
	}
	step := 0
	follow := func(logits []float32, _ int32) int32 {
		v = verdict{float64(logits[yes[step]] - logits[no[step]]), append(v.logits[:0], logits...)}
		step++
		return yes[step-1]
	}
	_, err = j.consult(ctx, question+" Answer Yes or No.", spans, setting.Generation{MaxTokens: shared + 1, RepetitionPenalty: 1, Choose: follow})
	return v, err
}

// Relevance returns the model's belief, from 0 to 1, that a text bears on a query. Both are read as
// data, so no policy can put words in L1.
func (j Judge) Relevance(ctx context.Context, query, text string) (float64, error) {
	const question = "Is the first document about the subject of the question in the second?"
	v, err := j.ask(ctx, question, j.Composer.Scratch(text), j.Tail(query, setting.MaxSpan))
	return v.belief(), err
}

// Tail returns the end of a text as scratch, in at most about so many tokens.
func (j Judge) Tail(text string, tokens int) view.Span {
	var last record.Span
	if spans := cut.Spans(text, tokens, func(s string) int { return len(j.Tokenizer.Encode(s)) }); len(spans) > 0 {
		last = spans[len(spans)-1]
	}
	return j.Composer.Scratch(last.Text)
}
