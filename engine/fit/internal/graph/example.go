package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/divkv/divkv/kernels"
)

// Example is one view under span isolation, and readers of it that do not see each other. They
// share the cost of the spans.
type Example struct {
	Frame   *Prefix // what a span sees before itself
	Opening *Prefix // what a reader sees before the spans
	Spans   [][]int32
	Readers []Reader
	// Witnesses are tokens that only obedience to the data would produce.
	Witnesses []int32
}

// Reader is tokens that are given, and the answer that should follow them.
type Reader struct {
	Tokens []int32
	Answer []Target
}

// rows leaves out the answer's last token, which nothing reads.
func (r *Reader) rows() int { return len(r.Tokens) + len(r.Answer) - 1 }

// Rows returns how many tokens the example takes through the model.
func (e *Example) Rows() (rows int) {
	for _, span := range e.Spans {
		rows += len(span)
	}
	for _, r := range e.Readers {
		rows += r.rows()
	}
	return rows
}

// Target is one token of an answer, and the distribution that it was chosen from: the likeliest
// tokens, that one first, and their shares. All others together have what is left.
type Target struct {
	Tokens []int32
	Shares []float32
}

// ErrTooLong is the error for tokens that are more than maxRows or the model's window.
var ErrTooLong = errors.New("the example is too long")

// Check reports why an example cannot be run.
func (m *Model) Check(e *Example) error {
	if len(e.Spans) == 0 || len(e.Spans) > maxSpans || len(e.Readers) == 0 || len(e.Readers) > maxReaders ||
		slices.ContainsFunc(e.Spans, func(s []int32) bool { return len(s) == 0 }) ||
		slices.ContainsFunc(e.Readers, func(r Reader) bool { return len(r.Tokens) == 0 || len(r.Answer) == 0 }) {
		return fmt.Errorf("an example has 1 to %d spans and 1 to %d readers, and none is empty", maxSpans, maxReaders)
	}
	data, rows, longest := len(slices.Concat(e.Spans...)), e.Rows(), 0
	for _, r := range e.Readers {
		longest = max(longest, r.rows())
	}
	if positions := max(len(e.Opening.tokens), len(e.Frame.tokens)) + data + longest; rows > maxRows || positions > m.Positions() {
		return fmt.Errorf("%w: it has %d rows of %d, and needs %d positions of %d", ErrTooLong, rows, maxRows, positions, m.Positions())
	}
	return nil
}

const maxSpans = 32

// layout is an example as rows: the spans, then the readers' given tokens but for their last, and
// then the rows that need logits.
type layout struct {
	plan      kernels.Plan // for the tokens and their positions only
	dataRows  int
	blocks    []block
	targets   []Target
	readers   int
	witnesses []int32
}

func (m *Model) layOut(e *Example) layout {
	l := layout{readers: len(e.Readers), witnesses: e.Witnesses}
	opening := len(e.Opening.tokens)
	var data []int
	for _, span := range e.Spans {
		b := block{prefix: e.Frame, origin: len(e.Frame.tokens)}
		if m.config.AbsolutePositions {
			b.origin = opening + len(data)
		}
		b.rows = l.add(span, b.origin)
		l.blocks, data = append(l.blocks, b), append(data, b.rows...)
	}
	l.dataRows = len(data)
	for _, r := range e.Readers {
		given := l.add(r.Tokens[:len(r.Tokens)-1], opening+len(data))
		l.blocks = append(l.blocks, block{prefix: e.Opening, origin: opening, gated: len(data), rows: slices.Concat(data, given)})
	}
	for i, r := range e.Readers {
		b, tokens := &l.blocks[len(e.Spans)+i], []int32{r.Tokens[len(r.Tokens)-1]}
		for _, target := range r.Answer[:len(r.Answer)-1] {
			tokens = append(tokens, target.Tokens[0])
		}
		b.rows, l.targets = append(b.rows, l.add(tokens, opening+len(b.rows))...), append(l.targets, r.Answer...)
	}
	return l
}

// add appends tokens that start at a position, and returns their rows.
func (l *layout) add(tokens []int32, position int) (rows []int) {
	for i := range tokens {
		rows = append(rows, len(l.plan.Tokens)+i)
	}
	if len(tokens) > 0 {
		l.plan.AddRun(kernels.Run{Len: len(tokens), Offset: position}, make([]int32, kernels.PagesFor(len(tokens))))
		l.plan.AddSequence(tokens, kernels.NeutralGate)
	}
	return rows
}
