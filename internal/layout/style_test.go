package layout

import (
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errorName = regexp.MustCompile(`(?i)err(or)?(\(\))?$`)

// runsAfterAnError reports whether a node is like cmp.Or(err, f()), which calls f whatever err is.
func runsAfterAnError(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	if !ok || types.ExprString(call.Fun) != "cmp.Or" || !errorName.MatchString(types.ExprString(call.Args[0])) {
		return false
	}
	return slices.ContainsFunc(call.Args[1:], func(later ast.Expr) bool {
		_, calls := later.(*ast.CallExpr)
		return calls
	})
}

func TestNoCallIsHiddenBehindAnError(t *testing.T) {
	for text, want := range map[string]bool{"cmp.Or(err, f())": true, "cmp.Or(ctx.Err(), a, w.f(1))": true, "cmp.Or(n, f())": false} {
		expr, err := parser.ParseExpr(text)
		require.NoError(t, err)
		require.Equal(t, want, runsAfterAnError(expr), text)
	}
	for dir, files := range sources(t) {
		for _, file := range files {
			for node := range ast.Preorder(file) {
				if runsAfterAnError(node) {
					assert.Failf(t, "use if err != nil", "%s has %s", dir, types.ExprString(node.(ast.Expr)))
				}
			}
		}
	}
}
