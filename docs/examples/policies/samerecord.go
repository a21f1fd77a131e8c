package main

import "github.com/divkv/divkv/engine/record"

// SameRecord is an isolation policy. A span sees the earlier spans of its own document, so a
// pronoun can find its subject, and no document can change how another is encoded.
type SameRecord struct{}

// Sees implements isolation.Policy.
func (SameRecord) Sees(view []record.Span, span, earlier int) bool {
	return view[span].Record == view[earlier].Record && view[span].Mount == view[earlier].Mount
}
