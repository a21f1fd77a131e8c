package store

import (
	"context"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Named returns, in reading order, the spans of the selected files that a message names. Of files that
// share a name, it takes those whose folders the message spells furthest.
func (x Selection) Named(ctx context.Context, message string) ([]record.Span, error) {
	var found names
	err := x.store.use(ctx, "find files by name", func() (err error) {
		found, err = x.names(message)
		return err
	})
	if err != nil || len(found.spelled) == 0 {
		return nil, err
	}
	return x.Of(ctx, found.spelled)
}

// names is the files whose name is in a text.
type names struct {
	// spelled stand in it as file names do. Of worded it only has each word, as "the price list" has of price-list.txt.
	spelled, worded []record.ID
}

func (x Selection) names(text string) (found names, err error) {
	type match struct {
		depth int
		ids   []record.ID
	}
	best, folded, words := map[string]match{}, foldPath(text), map[string]bool{}
	for _, term := range parseQuery(text) {
		words[term] = true
	}
	err = x.store.conn.query(`SELECT r.id, r.name FROM records r WHERE r.name != '' AND `+x.where+`ORDER BY r.id`, func(row *sqlite3.Stmt) {
		id, elements := record.ID(row.ColumnInt64(0)), strings.Split(foldPath(row.ColumnText(1)), "/")
		file := elements[len(elements)-1]
		if !hasWords(words, strings.TrimSuffix(file, path.Ext(file))) {
			return
		}
		switch depth, m := mentioned(folded, elements), best[file]; {
		case depth == 0 && tellsSubject(file):
			found.worded = append(found.worded, id)
		case depth > m.depth:
			best[file] = match{depth, []record.ID{id}}
		case depth == m.depth && depth > 0:
			best[file] = match{depth, append(m.ids, id)}
		}
	}, x.args()...)
	for _, m := range best {
		found.spelled = append(found.spelled, m.ids...)
	}
	return found, err
}

func hasWords(words map[string]bool, name string) bool {
	for _, term := range parseQuery(name) {
		// The last character of a name in an unspaced script may pair with the text's next.
		character := utf8.RuneCountInString(term) == 1 && strings.ContainsFunc(term, isUnspaced)
		if !words[term] && !stopWords[term] && !character {
			return false
		}
	}
	return true
}

// tellsSubject reports whether a file's name has a word that says something, unlike a.txt or 2.md.
func tellsSubject(file string) bool {
	for _, term := range parseQuery(strings.TrimSuffix(file, path.Ext(file))) {
		if !stopWords[term] && len(term) > 2 && strings.ContainsFunc(term, unicode.IsLetter) {
			return true
		}
	}
	return false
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
func mentioned(message string, elements []string) (depth int) {
	for n := 1; n <= len(elements) && standsIn(message, strings.Join(elements[len(elements)-n:], "/")); n++ {
		depth = n
	}
	if depth == 1 && !strings.Contains(elements[len(elements)-1], ".") {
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
