package store

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Named returns, in reading order, the spans of the selected files that a message names. Of files that
// share a name, it takes those whose folders the message spells furthest.
func (x Selection) Named(ctx context.Context, message string) ([]record.Span, error) {
	type match struct {
		depth int
		ids   []record.ID
	}
	best, message := map[string]match{}, foldPath(message)
	err := x.store.use(ctx, "find files by name", func() error {
		return x.store.query(`SELECT r.id, r.name FROM records r WHERE `+x.where+`AND r.name != ''`, func(row *sqlite3.Stmt) {
			path := strings.Split(foldPath(row.ColumnText(1)), "/")
			file := path[len(path)-1]
			switch depth, id, m := mentioned(message, path), record.ID(row.ColumnInt64(0)), best[file]; {
			case depth > m.depth:
				best[file] = match{depth, []record.ID{id}}
			case depth == m.depth && depth > 0:
				best[file] = match{depth, append(m.ids, id)}
			}
		}, x.args()...)
	})
	if err != nil || len(best) == 0 {
		return nil, err
	}
	var ids []record.ID
	for _, m := range best {
		ids = append(ids, m.ids...)
	}
	return x.Of(ctx, ids)
}

func foldPath(text string) string {
	text = strings.ReplaceAll(text, `\`, "/")
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return fold(text)
}

// mentioned returns how many of a path's last elements stand together in a message. A file's name
// counts only if it has an extension or a folder before it, since "notes" may be a mere word.
func mentioned(message string, path []string) (depth int) {
	for n := 1; n <= len(path) && standsIn(message, strings.Join(path[len(path)-n:], "/")); n++ {
		depth = n
	}
	if depth == 1 && !strings.Contains(path[len(path)-1], ".") {
		return 0
	}
	return depth
}

// standsIn reports whether a name is in a message, other than as part of a longer one.
func standsIn(message, name string) bool {
	joins := func(r rune) bool {
		return r == '_' || r == '-' || (unicode.IsLetter(r) || unicode.IsDigit(r)) && !isUnspaced(r)
	}
	for from := 0; name != ""; {
		at := strings.Index(message[from:], name)
		if at < 0 {
			break
		}
		before, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(message[:from+at], "."))
		after, _ := utf8.DecodeRuneInString(strings.TrimPrefix(message[from+at+len(name):], "."))
		if !joins(before) && !joins(after) {
			return true
		}
		from += at + 1
	}
	return false
}
