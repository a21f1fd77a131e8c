// Package isolation holds the policies that say which earlier spans of a view a span sees when it
// is encoded. It knows nothing of the store or the cache.
package isolation

import "github.com/divkv/divkv/engine/record"

// Policy is asked once for each span of a view. The spans that it names enter that span's cache key,
// so the fewer it names, the more often KV is reused. No policy can show a span a command.
type Policy interface {
	// Sees reports whether view[span] sees view[earlier]. It must depend on its arguments alone.
	Sees(view []record.Span, span, earlier int) bool
}

// Span lets a span see no other, so its KV is cached once and reused at any position.
type Span struct{}

// Sees returns false.
func (Span) Sees([]record.Span, int, int) bool { return false }

// Data lets a span see all that come before it, as in an ordinary prompt.
type Data struct{}

// Sees returns true.
func (Data) Sees([]record.Span, int, int) bool { return true }
