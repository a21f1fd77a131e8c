// Package dataset reads question sets. It knows nothing of models.
package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
)

// Case is a question and the passages to answer it from.
type Case struct {
	Question string
	Answers  []string
	// Passages are the paragraphs of a SQuAD article, which its cases share, or a line's ctxs.
	Passages []Passage
	// Gold indexes the passages that hold the answer. Where the file marks none, they are those that
	// contain one of Answers, and there may be none.
	Gold []int
	// Article counts from 0. Each line of JSONL is one.
	Article int
}

// Passage is a text, and the title of its source if that is known.
type Passage struct{ Title, Text string }

// value is a whole SQuAD file, or one line of JSONL.
type value struct {
	Data []struct {
		Title      string
		Paragraphs []struct {
			Context string
			QAs     []struct {
				Question string
				Answers  []struct{ Text string }
			}
		}
	}

	Question string
	Answers  []string
	Ctxs     []struct {
		Passage
		IsGold bool
	}
}

// Read reads SQuAD JSON, less its unanswerable questions, or JSONL whose lines have question,
// answers, and ctxs of text and optionally title and isgold. A file is at most 256 MiB.
func Read(path string) ([]Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.Decode(path, file)
	if err != nil {
		return nil, err
	}
	var cases []Case
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var v value
		start := int(decoder.InputOffset())
		err := decoder.Decode(&v)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			cases, err = v.appendCases(cases)
		}
		if err != nil {
			before := text[:len(text)-len(strings.TrimLeft(text[start:], " \t\r\n"))]
			return nil, fmt.Errorf("%s, line %d: %w", path, 1+strings.Count(before, "\n"), err)
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s has no question with an answer", path)
	}
	return cases, nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func (v *value) appendCases(cases []Case) ([]Case, error) {
	first := 0
	if len(cases) > 0 {
		first = cases[len(cases)-1].Article + 1
	}
	if v.Data == nil {
		c, err := v.line(first)
		return append(cases, c), err
	}
	for a, article := range v.Data {
		passages := make([]Passage, len(article.Paragraphs))
		for p, paragraph := range article.Paragraphs {
			if blank(paragraph.Context) {
				return nil, fmt.Errorf("paragraph %d of article %d has no context", p+1, a+1)
			}
			passages[p] = Passage{Title: article.Title, Text: paragraph.Context}
			for _, qa := range paragraph.QAs {
				c := Case{Question: qa.Question, Passages: passages, Gold: []int{p}, Article: first + a}
				for _, answer := range qa.Answers {
					if !blank(answer.Text) && !slices.Contains(c.Answers, answer.Text) {
						c.Answers = append(c.Answers, answer.Text)
					}
				}
				if blank(c.Question) {
					return nil, fmt.Errorf("paragraph %d of article %d has an empty question", p+1, a+1)
				}
				if len(c.Answers) > 0 {
					cases = append(cases, c)
				}
			}
		}
	}
	return cases, nil
}

func (v *value) line(article int) (Case, error) {
	c := Case{Question: v.Question, Answers: slices.DeleteFunc(v.Answers, blank), Article: article}
	var containing []int
	for _, ctx := range v.Ctxs {
		if blank(ctx.Text) {
			continue
		}
		if ctx.IsGold {
			c.Gold = append(c.Gold, len(c.Passages))
		}
		text := strings.ToLower(ctx.Text)
		if slices.ContainsFunc(c.Answers, func(a string) bool { return strings.Contains(text, strings.ToLower(a)) }) {
			containing = append(containing, len(c.Passages))
		}
		c.Passages = append(c.Passages, ctx.Passage)
	}
	if blank(c.Question) || len(c.Answers) == 0 || len(c.Passages) == 0 {
		return c, errors.New(`it needs "question", "answers" and "ctxs" with "text", or else SQuAD's "data"`)
	}
	if c.Gold == nil {
		c.Gold = containing
	}
	return c, nil
}
