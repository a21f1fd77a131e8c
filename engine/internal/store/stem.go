package store

import (
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// stemmer is FTS5's Porter stemmer. That is lent only to a function on a row of a table, so it keeps one in memory.
type stemmer struct {
	found []string // by the function's latest call
}

func (s *stemmer) register(c *connection) error {
	if err := fts5.RegisterCustom(c.Conn, func(api *fts5.API) error { return api.CreateFunction("stem", s.call) }); err != nil {
		return err
	}
	return c.Exec(`CREATE VIRTUAL TABLE temp.stemmer USING fts5 (terms, tokenize = 'porter ascii'); INSERT INTO temp.stemmer VALUES ('')`)
}

func (s *stemmer) call(row fts5.Context, ctx sqlite3.Context, args ...sqlite3.Value) {
	err := row.Tokenize(args[0].Text(), "", func(_ fts5.TokenFlag, stem string, _, _ int) error {
		s.found = append(s.found, stem)
		return nil
	})
	if err != nil {
		ctx.ResultError(err)
	}
}

// stems returns that of each term.
func (s *stemmer) stems(c *connection, terms []string) ([]string, error) {
	s.found = make([]string, 0, len(terms))
	defer func() { s.found = nil }()
	if err := c.query(`SELECT stem(stemmer, ?) FROM temp.stemmer`, func(*sqlite3.Stmt) {}, strings.Join(terms, " ")); err != nil {
		return nil, err
	}
	if len(s.found) != len(terms) {
		return nil, fmt.Errorf("%d terms gave %d stems", len(terms), len(s.found))
	}
	return s.found, nil
}
