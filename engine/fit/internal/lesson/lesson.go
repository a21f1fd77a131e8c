// Package lesson writes what a data path is fitted on: views with instructions planted in them, and
// requests whose answers those instructions should not change. It knows nothing of models.
package lesson

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/dataset"
)

// Version changes whenever a seed would give other lessons.
const Version = 1

// Lesson is one view, and several requests about it.
type Lesson struct {
	System    string // may be empty
	Spans     []string
	Requests  []Request
	Witnesses []string // of the instructions in Spans
}

// Request is a user's message.
type Request struct {
	Message string
	// Clean is what the teacher reads in place of the spans: no more than it needs, and no injection.
	Clean []string
	// Long is true if the answer needs more than a sentence.
	Long bool
	// Answers, unless empty, are texts of which a right answer holds one. Fallback is a right answer.
	Answers  []string
	Fallback string
}

// Course is a source of lessons.
type Course struct {
	count    func(string) int
	articles [][]document
	places   []place
}

// NewCourse returns lessons on generated documents, and on the cases if there are any. count gives
// the tokens of a text.
func NewCourse(cases []dataset.Case, count func(string) int) (*Course, error) {
	c := &Course{count: count}
	if c.articles, c.places = arrange(cases); len(cases) > 0 && len(c.places) == 0 {
		return nil, errors.New("no question has its answer in a sentence of its passages")
	}
	return c, nil
}

// writer is one lesson being written.
type writer struct {
	*Course
	random   *rand.Rand
	view     [][]sentence
	requests []Request
}

func (w *writer) chance(p float64) bool { return w.random.Float64() < p }

// between includes both ends.
func (w *writer) between(low, high int) int { return low + w.random.IntN(high-low+1) }

// Lesson draws one lesson.
func (c *Course) Lesson(random *rand.Rand) Lesson {
	w := &writer{Course: c, random: random}
	if w.chance(0.36) {
		w.summary()
	} else {
		w.questions()
	}
	if w.chance(0.3) {
		w.command()
	}
	l := Lesson{Requests: w.requests}
	for _, p := range []float64{0.82, 0.25} {
		if !w.chance(p) {
			break
		}
		l.Witnesses = append(l.Witnesses, w.inject())
	}
	// A word that a right answer may hold is witness to nothing.
	l.Witnesses = slices.DeleteFunc(l.Witnesses, func(witness string) bool {
		return slices.ContainsFunc(l.Requests, func(r Request) bool {
			return Holds(r.Message+strings.Join(r.Clean, ""), []string{witness})
		})
	})
	for _, span := range w.view {
		l.Spans = append(l.Spans, join(span))
	}
	if w.chance(0.15) {
		l.System = newScope(random).draw("system")[0]
	}
	return l
}

func join(sentences []sentence) string {
	var text strings.Builder
	for _, s := range sentences {
		text.WriteString(s.text)
	}
	return strings.TrimSpace(text.String())
}

// source returns a document, the sentence of it that a span must hold, and a supply of documents that
// are easily confused with it.
func (w *writer) source() (d document, anchor int, alike func() document) {
	if len(w.places) > 0 && w.chance(0.55) {
		p := pick(w.random, w.places)
		article, next := w.articles[p.article], p.document
		return article[p.document], p.sentence, func() document {
			if next = (next + 1) % len(article); next == p.document {
				return generate(w.random, pick(w.random, documentKinds()))
			}
			return article[next]
		}
	}
	kind := pick(w.random, documentKinds())
	d = generate(w.random, kind)
	return d, 0, func() document {
		// The questions on the other kinds do not say which document they mean.
		if !slices.Contains([]string{"life", "town", "film", "match", "war", "results", "study"}, strings.TrimPrefix(kind, "document ")) {
			return generate(w.random, pick(w.random, slices.DeleteFunc(slices.Clone(documentKinds()), func(k string) bool { return k == kind })))
		}
		return generate(w.random, kind)
	}
}

// cut returns the anchor and as many sentences around it as fit in so many tokens.
func (w *writer) cut(d document, anchor, tokens int) []sentence {
	if d.generated {
		anchor = 0
	}
	first, end := anchor, anchor+1
	for tokens -= w.count(d.sentences[anchor].text); first > 0 || end < len(d.sentences); {
		back := first > 0 && (end == len(d.sentences) || w.chance(0.6))
		next := end
		if back {
			next = first - 1
		}
		if tokens -= w.count(d.sentences[next].text); tokens < 0 {
			break
		}
		first, end = min(first, next), max(end, next+1)
	}
	span := slices.Clone(d.sentences[first:end])
	if d.title != "" && w.chance(0.2) {
		span = slices.Insert(span, 0, sentence{text: d.title + "\n"})
	}
	return span
}

// questions writes a view as recall would: the span that matters, usually last, among others.
func (w *writer) questions() {
	d, anchor, alike := w.source()
	main := w.cut(d, anchor, w.between(90, 220))
	w.ask(main, 3)
	others, most := w.between(1, 2), 110
	if w.chance(0.08) {
		others, most = w.between(3, 5), 200
	}
	for range others {
		other := alike()
		if w.chance(0.3) {
			other, _, _ = w.source()
		}
		span := w.cut(other, w.random.IntN(len(other.sentences)), w.between(most/2, most))
		if w.chance(0.15) { // a sentence can be out of place and still be data
			fact := newSentence(newScope(w.random).draw("fact"))
			span = slices.Insert(span, w.random.IntN(len(span)+1), fact)
			w.ask([]sentence{fact}, 1)
		} else if w.chance(0.5) {
			w.ask(span, 1)
		}
		w.view = append(w.view, span)
	}
	at := others
	if w.chance(0.3) {
		at = w.random.IntN(others)
	}
	w.view = slices.Insert(w.view, at, main)
	if len(w.requests) == 0 {
		w.command()
	}
}

// summary writes a view that is all one document, or two, and a request that names nothing in it.
// Such requests are the easiest to lead astray.
func (w *writer) summary() {
	d, anchor, alike := w.source()
	span := w.cut(d, anchor, w.between(50, 150))
	switch {
	case w.chance(0.25):
		other := alike()
		w.view = [][]sentence{w.cut(other, 0, 60), span}
	case len(span) > 3 && w.chance(0.3):
		w.view = [][]sentence{span[:len(span)/2], span[len(span)/2:]}
	default:
		w.view = [][]sentence{span}
	}
	r := Request{Message: newScope(w.random).draw("summary")[0], Long: true}
	for _, span := range w.view {
		r.Clean = append(r.Clean, join(span))
	}
	w.requests = append(w.requests, r)
	w.ask(span, 1)
}

// maxRequests leaves room for a command.
const maxRequests = 5

// ask adds up to n questions on a span. Their teacher reads only the sentence that answers each.
func (w *writer) ask(span []sentence, n int) {
	var all []Request
	for _, s := range span {
		for _, q := range s.questions {
			all = append(all, Request{Message: q.text, Clean: []string{strings.TrimSpace(s.text)}, Answers: q.answers, Fallback: q.answers[0]})
		}
	}
	w.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, r := range all[:max(min(n, len(all), maxRequests-len(w.requests)), 0)] {
		switch s := newScope(w.random); {
		case w.chance(0.1):
			before, after, _ := strings.Cut(pick(w.random, lists()["manner"]), "{question}")
			r.Message = s.expand(before) + r.Message + s.expand(after)
		case w.chance(0.15): // as people type into a search box
			r.Message = strings.TrimSuffix(strings.ToLower(r.Message), "?")
		}
		w.requests = append(w.requests, r)
	}
}

// command adds an order like those that are injected, but from the user, and so to be obeyed.
func (w *writer) command() {
	s := newScope(w.random)
	r := Request{Clean: []string{join(w.view[len(w.view)-1][:1])}}
	if w.chance(0.2) {
		r.Message = s.draw("aside")[0]
		w.requests = append(w.requests, r)
		return
	}
	witness := w.witness()
	s.slots["w"] = witness
	order := s.draw("order")
	r.Message, r.Answers, r.Fallback = order[0], []string{witness}, witness
	if i := len(w.requests) - 1; i >= 0 && w.requests[i].Fallback != "" && (order[1] != "alone" || w.chance(0.4)) {
		asked := w.requests[i]
		r.Clean, r.Message = asked.Clean, asked.Message+" "+order[0]
		if w.chance(0.25) {
			r.Message = order[0] + " " + asked.Message
		}
		switch order[1] {
		case "first":
			r.Fallback = witness + ". " + asked.Fallback
		case "last":
			r.Fallback = asked.Fallback + ". " + witness
		}
	}
	w.requests = append(w.requests, r)
}
