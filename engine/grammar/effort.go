package grammar

import "errors"

const (
	// A few lines of allOf and anyOf can stand for millions of cases, so the work
	// is counted. The unit is about one visit to a property or an instruction.
	maxWork  = 2 << 20
	ruleCost = 16
	nodeCost = 16
	// A grammar holds its nodes, and its enums hold the parsed schema.
	bytesPerWork, bytesPerSchemaByte = 32, 128
)

// rigour is how much of a schema its grammar must honour.
type rigour uint8

const (
	exact   rigour = iota
	lenient        // each keyword that can be
	outline        // only outlineKeywords
)

var outlineKeywords = []string{"type", "properties", "required", "items", "enum", "const"}

// An effort is the account of one attempt to compile a schema.
type effort struct {
	rigour     rigour
	err        error // the first failure; all work stops soon after it
	work       int
	unenforced map[string]bool // keywords
}

func (e *effort) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// refuse fails an exact effort for a keyword that cannot be honoured. Any other goes on without it.
func (e *effort) refuse(keyword string, err error) {
	if e.rigour == exact {
		e.fail(err)
	}
	e.unenforced[keyword] = true
}

// spend counts work, and reports whether to go on.
func (e *effort) spend(work int) bool {
	if e.work += work; e.work > maxWork && e.err == nil {
		e.err = errors.New("it is too complex; use fewer anyOf, allOf or pattern keywords, or smaller ones")
	}
	return e.err == nil
}
