package engine

import (
	"context"

	"github.com/divkv/divkv/engine/record"
)

// Preview returns the spans that Ask would have in its view, and generates nothing.
func (w *Workspace) Preview(ctx context.Context, message string) ([]record.Span, error) {
	message, err := clean("the question", message)
	if err != nil {
		return nil, err
	}
	t := &turn{Workspace: w, message: admitMessage(message)}
	if err := t.gather(ctx, &Generation{}); err != nil {
		return nil, err
	}
	spans := make([]record.Span, len(t.view))
	for i, s := range t.view {
		spans[i] = s.Span
	}
	return spans, nil
}
